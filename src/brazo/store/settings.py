"""What an experiment is declared to be. Only its window can change once it exists."""

import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from brazo._base.checks import checked_alpha, number
from brazo._base.errors import InputError
from brazo.agent.rewards import checked_reward, family_for
from brazo.context.encoder import checked_context
from brazo.stats.verdict import Question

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
class Settings:
    reward: str = "binary"
    window: Any = "1h"
    policy: Any = None  # its text: by default thompson or, with context, auto
    silence: Any = "default"  # what no reward means: a number, "missing" or "ignored"
    minimize: bool = False
    floor: float | None = None  # each eligible arm's least share; None shares out a fifth
    holdout: float = 0.0
    half_life: Any = None
    alpha: float = 0.05
    stop_on_verdict: bool = False
    context: Any = False  # whether to choose by it, or the names of the only features to use

    def __post_init__(self) -> None:
        family_for(self.reward, self.minimize, None, 1)
        if not isinstance(self.context, bool):
            if not isinstance(self.context, list | tuple) or not self.context:
                raise InputError("context must be true, false or a list of the features' names.")
            self.context = list(checked_context(dict.fromkeys(self.context, 0)))
        if self.policy is None:
            self.policy = "auto" if self.context else "thompson"
        self.window = seconds("window", self.window)
        self.half_life = None if self.half_life is None else seconds("half_life", self.half_life)
        self.holdout, self.alpha = (
            number("holdout", self.holdout, 0, 1),
            checked_alpha(self.alpha),
        )
        if self.silence == "default":  # a silent 0 must not pass for the best latency or cost
            measured = self.reward == "duration" or (self.minimize and self.reward == "real")
            self.silence = "missing" if measured else 0
        if self.silence is None:
            self.silence = "missing"
        if not self.leaves_out_silence:
            self.silence = checked_reward(self.reward, self.silence)

    @property
    def binary(self) -> bool:
        return self.reward == "binary"

    @property
    def leaves_out_silence(self) -> bool:
        return self.silence in ("missing", "ignored")

    @property
    def question(self) -> Question:
        return Question(self.binary, self.minimize, self.alpha, self.silence == "ignored")

    @property
    def fit_for_context(self) -> bool:
        return not (self.half_life or self.stop_on_verdict)

    def require_fit_for_context(self) -> None:
        if not self.fit_for_context:
            raise InputError(
                "half_life and stop_on_verdict do not go with a policy that chooses by context."
            )

    def check_floor(self, arms: int) -> None:
        if self.floor is not None:
            number(f"With {arms} arms, floor", self.floor, 0, 1 / arms)
