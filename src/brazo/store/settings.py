"""What an experiment is declared to be. Of these, only the window changes once it exists."""

import re
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import Any

from brazo._base.checks import number
from brazo._base.errors import InputError, choices
from brazo.agent.names import checked_name
from brazo.context.encoder import checked_context
from brazo.rewards.kinds import checked_reward, family_for
from brazo.stats.design import EARN, LEARN, Design
from brazo.stats.guardrails import guardrail_alpha
from brazo.stats.inquiry import MAIN

MOST_ARMS, MOST_ARMS_EVER, MOST_METRICS = 100, 500, 20
USUAL_CONFIRM = "7d"
ADD, FIRST = "add", "first"
GUARDED_FLOOR = 0.4  # harm can only be seen while a winner's rivals still get traffic
METRIC_KEYS = ("reward", "minimize", "guardrail", "silence", "repeats", "margin", "window")
# An export has a column for each metric, beside these.
TAKEN = re.compile(
    r"(?i)time|unit|arm|reward|probability|holdout|retired|lower_is_better|by_context|"
    r"missing_matters|late_reward|reward_(due|without_repeats)|"
    r"brazo_(question|position|seconds|discarded|(counted|with_late|without_repeats)_.*)|"
    r"(p|prob|probability|propensity|context|guardrail)_.*"
)
UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
LONGEST = 10 * 365 * UNITS["d"]

Duration = str | float | timedelta


def seconds(name: str, duration: Duration, least: float = 0.001) -> float:
    if isinstance(duration, timedelta):
        duration = duration.total_seconds()
    if isinstance(duration, str):
        if not (
            parts := re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]+)?) ?(ms|[smhdw])?", duration.strip())
        ):
            raise InputError(
                f"{name} must be a time such as 30s, 15m, 1h or 7d, not {duration!r:.40}."
            )
        duration = float(parts[1]) * UNITS[parts[2] or "s"]
    return number(f"{name}, in seconds,", duration, least, LONGEST)


@dataclass
class Settings(Design):
    """A design, and what only a store needs."""

    window: Any = "1h"
    confirm: Any = None  # for how long a win is provisional
    holdout: float = 0.0
    half_life: Any = None
    context: Any = False  # whether to choose by it, or the names of the only features to use
    outcome: str = MAIN  # what a reward counts, for sentences
    repeats: str | None = None  # whether a unit's rewards ADD up, or the FIRST counts
    metrics: dict[str, dict[str, Any]] = field(default_factory=dict)  # beside the main one
    split: dict[str, float] | None = None  # to start with, in place of the policy's
    exposure: float = 1.0  # the share of units that enter the experiment, to start with

    def __post_init__(self) -> None:
        family_for(self.reward, self.minimize, None, 1)
        if not isinstance(self.context, bool):
            if not isinstance(self.context, list | tuple) or not self.context:
                raise InputError("context must be true, false or a list of the features' names.")
            self.context = list(checked_context(dict.fromkeys(self.context, 0)))
        if self.context and self.policy is None:
            if self.goal == LEARN:
                raise InputError('Choosing by context names no winner, so its goal is "earn".')
            self.policy = "auto"
        super().__post_init__()
        self.window = seconds("window", self.window)
        if self.confirm is None:
            self.confirm = 0 if self.looks else USUAL_CONFIRM
        self.confirm = seconds("confirm", self.confirm, 0)
        if self.looks and self.confirm:
            raise InputError("A trial's verdict is due at its looks, so it takes no confirm.")
        self.half_life = None if self.half_life is None else seconds("half_life", self.half_life)
        self.holdout = number("holdout", self.holdout, 0, 1)
        self.exposure = number("exposure", self.exposure, 0, 1)
        if not self.leaves_out_silence:
            self.silence = checked_reward(self.reward, self.silence)
        if self.looks and (self.holdout or self.half_life):
            raise InputError("holdout and half_life do not go with a trial's calibrated looks.")
        self.repeats = self.repeats or self._usual_repeats()
        if self.repeats not in (ADD, FIRST) or (self.repeats == ADD and self.looks):
            raise InputError(
                f'repeats must be "add" or, as in any trial, "first": not {self.repeats!r:.40}.'
            )
        checked_name("The outcome", self.outcome)
        if not isinstance(self.metrics, dict) or len(self.metrics) > MOST_METRICS:
            raise InputError(f"metrics must be a dict of at most {MOST_METRICS}, by name.")
        self.metrics = {
            name: self._checked_metric(name, given) for name, given in self.metrics.items()
        }
        self.by_metric  # noqa: B018 (it checks each metric's settings)

    def checked_split(self, split: Any, arms: list[str]) -> dict[str, float] | None:
        """From a share or a weight for each arm, as a dict or in the order of `arms`."""
        if split is None:
            return None
        if self.looks:
            raise InputError("A trial's error rate was calibrated without a chosen split.")
        if isinstance(split, list | tuple) and len(split) == len(arms):
            split = dict(zip(arms, split, strict=True))
        if not isinstance(split, dict) or split.keys() != set(arms):
            raise InputError(f"A split needs a share for each arm: {choices('', arms)}")
        weights = {arm: number(f"The share of {arm!r}", split[arm], 0) for arm in arms}
        if min(weights.values()) <= 0:
            raise InputError("Each arm's share must be above 0. To give it none, retire it.")
        return {arm: weight / sum(weights.values()) for arm, weight in weights.items()}

    def _usual_repeats(self) -> str:
        """A duration is a measurement, and so is a 0 or 1 that is sent for every decision."""
        measured = self.reward == "duration" or (self.binary and self.leaves_out_silence)
        return FIRST if measured or self.looks else ADD

    def _checked_metric(self, name: str, given: Any) -> dict[str, Any]:
        twins = [
            other
            for other in (self.outcome, *self.metrics)
            if str(other).lower() == str(name).lower()
        ]
        if TAKEN.fullmatch(checked_name("A metric's name", name)) or twins[1:]:
            raise InputError(f"A metric cannot be named {name!r}, which an export has a use for.")
        if not isinstance(given, dict):
            raise InputError(
                f"The metric {name!r} needs a dict of settings, such as {{'reward': 'real'}}."
            )
        for key in given.keys() - METRIC_KEYS:
            raise InputError(
                f"A metric has no setting {key!r}. They are: {choices(str(key), METRIC_KEYS)}"
            )
        if "margin" in given and not given.get("guardrail"):
            raise InputError(f"Only a guardrail takes a margin, and {name!r} is none.")
        if "window" in given:
            return {**given, "window": seconds(f"The window of {name!r}", given["window"])}
        return dict(given)

    @cached_property
    def guardrails(self) -> list[str]:
        return [name for name, given in self.metrics.items() if given.get("guardrail")]

    def spread_evenly(self, arms: Any) -> Any:
        return (
            GUARDED_FLOOR if self.guardrails and self.floor is None else super().spread_evenly(arms)
        )

    @cached_property
    def by_metric(self) -> dict[str, Settings]:
        """What each metric is judged by. The main one comes first."""
        found = {MAIN: self}
        for name, given in self.metrics.items():
            own = {key: value for key, value in given.items() if key != "guardrail"}
            shared = (
                guardrail_alpha(self.alpha, len(self.guardrails))
                if name in self.guardrails
                else self.alpha
            )
            own.setdefault("window", self.window)
            found[name] = Settings(**own, control=self.control, alpha=shared, outcome=name)
            if "silence" not in own and found[name].silence == "missing":
                # Otherwise a metric that few units have could never show harm.
                found[name].silence = "ignored"
        return found

    def of(self, metric: str) -> Settings:
        if not isinstance(metric, str) or metric not in self.by_metric:
            raise InputError(
                f"There is no metric {metric!r:.80}. They are: "
                f"{choices(str(metric)[:200], self.by_metric)}"
            )
        return self.by_metric[metric]

    @property
    def batched(self) -> bool:
        return self.batch > 1 or self.burn_in > 0

    @property
    def policy_text(self) -> str | None:
        """The policy that it needs the engine for, if any."""
        return {EARN: "auto", LEARN: None}[self.goal] if self.goal else self.policy

    @property
    def fit_for_context(self) -> bool:
        return not (self.stop_on_verdict or self.looks or self.batched)

    def require_fit_for_context(self) -> None:
        if not self.fit_for_context:
            raise InputError(
                "stop_on_verdict, looks and batches do not go with choosing by context."
            )
