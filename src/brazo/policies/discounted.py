from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from brazo._base.checks import number
from brazo.compiler.annotations import given
from brazo.policies.machinery.base import Setting
from brazo.policies.machinery.forgetful import Forgetful, known_horizon

if TYPE_CHECKING:
    from brazo.engine.random.draws import Random
    from brazo.engine.run_view import Run
    from brazo.engine.views import Now


class Discounted(Forgetful):
    """KL-UCB on rewards that fade by `discount` each round, with ln of the faded count for ln t.

    Garivier and Moulines (2011). The default discount is 1 - sqrt(changes / T) / 4.
    """

    name = "discounted"
    use = "Means that drift."
    needs_exact_horizon = True
    discount: float | None = None

    def check(self) -> None:
        super().check()
        number("discount", given(self.discount, 1), 0, 1)

    def bind(self, setting: Setting) -> None:
        if self.discount is None:
            horizon = known_horizon(setting, self.name, "discount")
            self.discount = max(0.5, 1 - math.sqrt(self.changes / horizon) / 4)
        self.memory = 2 * len(setting.arms)

    def learn(self, run: Run, arm: int, reward: float, probability: float) -> None:
        for i in range(len(run.memory)):
            run.memory[i] *= self.discount
        run.memory[arm] += 1
        run.memory[run.arms + arm] += reward

    def weigh(self, run: Run, now: Now, rng: Random, weights: np.ndarray) -> None:
        self.rank(run, math.log(run.memory[: run.arms].sum()), weights)
