from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from brazo._base.checks import whole
from brazo.compiler.annotations import given
from brazo.policies.machinery.base import Setting
from brazo.policies.machinery.forgetful import Forgetful, known_horizon

if TYPE_CHECKING:
    from brazo.engine.random.draws import Random
    from brazo.engine.run_view import Run
    from brazo.engine.views import Now


class SlidingWindow(Forgetful):
    """KL-UCB on the last `window` rewards, with ln min(t, window) in place of ln t.

    Garivier and Moulines (2011). The default window is 2 sqrt(T ln T / changes).
    """

    name = "sliding-window"
    use = "Means that jump now and then."
    needs_exact_horizon = True
    window: int | None = None

    def check(self) -> None:
        super().check()
        whole("window", given(self.window, 1))

    def bind(self, setting: Setting) -> None:
        if self.window is None:
            horizon = known_horizon(setting, self.name, "window")
            self.window = math.ceil(2 * math.sqrt(horizon * math.log(horizon) / self.changes))
        self.length = int(min(self.window, setting.horizon))
        self.memory = 2 * len(setting.arms) + 2 * self.length + 1  # and last, rewards seen

    def learn(self, run: Run, arm: int, reward: float, probability: float) -> None:
        memory, arms, seen = run.memory, run.arms, int(run.memory[-1])
        slot = 2 * arms + 2 * (seen % self.length)
        if seen >= self.length:
            old = int(memory[slot])
            memory[old] -= 1
            memory[arms + old] = memory[arms + old] - memory[slot + 1] if memory[old] else 0.0
        memory[slot], memory[slot + 1], memory[-1] = arm, reward, seen + 1
        memory[arm] += 1
        memory[arms + arm] += reward

    def weigh(self, run: Run, now: Now, rng: Random, weights: np.ndarray) -> None:
        self.rank(run, math.log(min(now.t, self.length)), weights)
