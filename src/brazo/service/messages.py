"""The bodies of requests and replies. They also make the OpenAPI description."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from brazo.agent.rewards import LONGEST_NAME
from brazo.context.encoder import MOST_FEATURES
from brazo.store.settings import MOST_ARMS

MOST_IN_BATCH = 1000
Name = Annotated[str, Meta(min_length=1, max_length=LONGEST_NAME)]
Arms = Annotated[list[Name], Meta(min_length=1, max_length=MOST_ARMS)]
Features = Annotated[dict[Name, str | float | bool | None], Meta(max_length=MOST_FEATURES)]


class Body(Struct, forbid_unknown_fields=True):
    """A misspelt field is refused, and not passed over."""


class NewExperiment(Body):
    name: Name
    arms: Arms
    reward: Literal["binary", "count", "duration", "real"] = "binary"
    window: Name | float = "1h"
    policy: Name | None = None
    silence: Literal["default", "missing", "ignored"] | float | None = "default"
    minimize: bool = False
    floor: float | None = None
    holdout: float = 0.0
    half_life: Name | float | None = None
    alpha: float = 0.05
    stop_on_verdict: bool = False
    context: bool | list[Name] = False
    arm_features: dict[Name, Features] | None = None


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


class Rewards(Body):
    rewards: Annotated[list[Reward], Meta(max_length=MOST_IN_BATCH)]


class ArmName(Body):
    arm: Name


class NewArm(ArmName):
    features: Features | None = None


class Conclusion(Body):
    winner: Name | None = None


class Window(Body):
    window: Name | float


class Flag(Struct):
    context: dict[str, Any] = {}


class Decided(Struct, gc=False):
    id: str
    arm: str
    probability: float
    probabilities: dict[str, float]
    reason: str


class DecidedMany(Struct):
    decisions: list[Decided]


class Answered(Struct):
    status: Literal["accepted", "duplicate", "late", "unknown", "ignored"]
