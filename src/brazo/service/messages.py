"""The bodies of requests and replies. They also make the OpenAPI description."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from brazo.agent.names import LONGEST_NAME
from brazo.context.encoder import MOST_FEATURES
from brazo.store.settings import MOST_ARMS

MOST_IN_BATCH = 1000
Name = Annotated[str, Meta(min_length=1, max_length=LONGEST_NAME)]
Arms = Annotated[list[Name], Meta(min_length=1, max_length=MOST_ARMS)]
Shares = dict[Name, float] | list[float]
Features = Annotated[
    dict[Name, str | float | bool | list[float] | None], Meta(max_length=MOST_FEATURES)
]


class Body(Struct, forbid_unknown_fields=True):
    """A misspelt field is refused, and not passed over."""


class NewExperiment(Body):
    """What is left out gets the default of `Store.create`."""

    name: Name
    arms: Arms | None = None
    design: dict[str, Any] | None = None  # the contents of a saved design
    goal: Literal["learn", "earn"] | None = None
    control: Name | None = None
    margin: float | None = None
    horizon: int | None = None
    reward: Literal["binary", "count", "duration", "real"] | None = None
    window: Name | float | None = None
    confirm: Name | float | None = None
    policy: Name | None = None
    silence: Literal["default", "missing", "ignored"] | float | UnsetType | None = UNSET
    minimize: bool | None = None
    floor: float | None = None
    holdout: float | None = None
    half_life: Name | float | None = None
    alpha: float | None = None
    stop_on_verdict: bool | None = None
    context: bool | list[Name] | None = None
    arm_features: dict[Name, Features] | None = None
    outcome: Name | None = None
    repeats: Literal["add", "first"] | None = None
    metrics: dict[Name, dict[str, bool | str | float]] | None = None
    split: Shares | None = None
    exposure: float | None = None
    cap: float | None = None
    softening: float | None = None
    protect_control: bool | None = None
    burn_in: int | None = None
    batch: int | None = None
    drop: bool | None = None


class Ask(Body):
    unit: Name | int | None = None
    eligible: Arms | None = None
    force: Name | None = None
    context: Features | None = None


class AskMany(Body):
    units: Annotated[list[Name | int | None], Meta(max_length=MOST_IN_BATCH)]
    eligible: Arms | None = None
    contexts: list[Features | None] | None = None


class Reward(Body):
    value: float | bool
    decision: Name | None = None
    unit: Name | int | None = None
    event: Name | int | None = None
    metric: Name | None = None
    time: Name | float | None = None


class Rewards(Body):
    rewards: Annotated[list[Reward], Meta(max_length=MOST_IN_BATCH)]


class ArmName(Body):
    arm: Name


class NewArm(ArmName):
    features: Features | None = None


class Conclusion(Body):
    winner: Name | None = None
    override: bool = False


class BadPeriod(Body):
    before: Name | float | None = None
    since: Name | float | None = None


class Window(Body):
    window: Name | float


class Pause(Body):
    arm: Name | None = None
    everyone: bool = False


class Exposure(Body):
    exposure: float


class HeldSplit(Body):
    split: Shares | None = None


class Archiving(Body):
    archived: bool = True


class Forgetting(Body):
    units: Annotated[list[Name | int], Meta(max_length=10 * MOST_IN_BATCH)]


class Limits(Body):
    experiments: Annotated[list[Name], Meta(min_length=1, max_length=100)]
    metrics: Annotated[list[Name], Meta(max_length=100)] | None = None  # with [], it only decides


class Flag(Struct):
    context: dict[str, Any] = {}
    shown: Name | None = None


class Decided(Struct, gc=False):
    id: str
    arm: str
    probability: float
    probabilities: dict[str, float]
    reason: str


class DecidedMany(Struct):
    decisions: list[Decided]


class Answered(Struct):
    status: Literal["accepted", "duplicate", "late", "unknown", "ignored", "early", "full"]
