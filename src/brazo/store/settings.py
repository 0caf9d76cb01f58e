"""What an experiment is declared to be. Only its window can change once it exists."""

import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from brazo._base.checks import number
from brazo._base.errors import InputError
from brazo.agent.rewards import checked_reward, family_for
from brazo.context.encoder import checked_context
from brazo.stats.design import EARN, LEARN, Design

MOST_ARMS = 100
UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
LONGEST = 10 * 365 * UNITS["d"]

Duration = str | float | timedelta


def seconds(name: str, duration: Duration) -> float:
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
    return number(f"{name}, in seconds,", duration, 0.001, LONGEST)


@dataclass
class Settings(Design):
    """A design, and what only a store needs."""

    window: Any = "1h"
    holdout: float = 0.0
    half_life: Any = None
    context: Any = False  # whether to choose by it, or the names of the only features to use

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
        self.half_life = None if self.half_life is None else seconds("half_life", self.half_life)
        self.holdout = number("holdout", self.holdout, 0, 1)
        if not self.leaves_out_silence:
            self.silence = checked_reward(self.reward, self.silence)
        if self.looks and (self.holdout or self.half_life):
            raise InputError("holdout and half_life do not go with a trial's calibrated looks.")

    @property
    def batched(self) -> bool:
        return self.batch > 1 or self.burn_in > 0

    @property
    def policy_text(self) -> str | None:
        """The policy that it needs the engine for, if any."""
        return {EARN: "auto", LEARN: None}[self.goal] if self.goal else self.policy

    @property
    def fit_for_context(self) -> bool:
        return not (self.half_life or self.stop_on_verdict or self.looks or self.batched)

    def require_fit_for_context(self) -> None:
        if not self.fit_for_context:
            raise InputError(
                "half_life, stop_on_verdict, looks and batches do not go with choosing by context."
            )
