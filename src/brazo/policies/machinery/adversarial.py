from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from brazo._base.checks import number
from brazo._base.errors import InputError
from brazo.compiler.annotations import given
from brazo.policies.machinery.base import Policy, Setting

if TYPE_CHECKING:
    from brazo.engine import Run


class Adversarial(Policy):
    """Keeps each arm's importance-weighted losses.

    A loss is how far a reward falls below `high`, as a share of high - low. These are 1 and 0 on
    Bernoulli arms; elsewhere, unless given, the extremes seen so far, and then no proof applies.
    A late reward is weighted by the probability that its arm had when it was chosen.
    """

    tries_each_arm = False
    low: float | None = None
    high: float | None = None

    def check(self) -> None:
        if (self.low is None) != (self.high is None):
            raise InputError(f"{self.name} needs both low and high, or neither.")
        if number("low", given(self.low, 0)) >= number("high", given(self.high, 1)):
            raise InputError("low must be below high.")

    def bind(self, setting: Setting) -> None:
        self.memory = {"losses": len(setting.arms), "started": (), "lowest": (), "highest": ()}
        family = setting.family
        self.watches = self.low is None and not family.binary
        ends = (
            family.offset + family.sign * end
            for end in (given(self.low, 0.0), given(self.high, 1.0))
        )
        self.low, self.high = sorted(ends)

    def learn(self, run: Run, arm: int, reward: float, probability: float) -> None:
        memory, low, high = run.memory, given(self.low, 0.0), given(self.high, 1.0)
        if self.watches:
            low = memory.lowest = min(memory.lowest, reward) if memory.started else reward
            high = memory.highest = max(memory.highest, reward) if memory.started else reward
            memory.started = 1.0
        if high > low:
            self.charge(run, arm, min(max((high - reward) / (high - low), 0.0), 1.0), probability)

    def charge(self, run: Run, arm: int, loss: float, probability: float) -> None:
        run.memory.losses[arm] += loss / probability


def exponential_weights(losses: np.ndarray, rate: float, weights: np.ndarray) -> float:
    """Fills in each exp(-rate * loss), up to a common factor. Returns their sum."""
    least, total = min(losses), 0.0
    for k in range(len(losses)):
        weights[k] = math.exp(-rate * (losses[k] - least))
        total += weights[k]
    return total
