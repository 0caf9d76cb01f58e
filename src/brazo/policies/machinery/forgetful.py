from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from brazo._base.checks import number
from brazo._base.errors import InputError
from brazo.policies.machinery.base import Policy, Setting, favour_top

if TYPE_CHECKING:
    from brazo.engine import Run


class Forgetful(Policy):
    """KL-UCB on tallies that forget. Its memory has each arm's remembered `pulls` and `totals`.

    Defaults are tuned for `changes` abrupt changes within the horizon.
    """

    changes: float = 4.0

    def check(self) -> None:
        number("changes", self.changes, 1e-9)

    def rank(self, run: Run, level: float, weights: np.ndarray) -> None:
        for k in range(run.arms):
            arm, pulls, total = run.arm(k), run.memory.pulls[k], run.memory.totals[k]
            weights[k] = math.inf
            if pulls > 1e-12:
                budget = level / pulls * arm.pulls / self.family.information(arm)
                mean = min(max(total / pulls, 0.0), 1.0) if self.family.binary else total / pulls
                weights[k] = self.family.upper(self.family.anchor(mean), budget)
        favour_top(weights)


def known_horizon(setting: Setting, policy: str, parameter: str) -> float:
    if setting.horizon == math.inf:
        raise InputError(f"With no horizon, {policy} needs a value for {parameter}.")
    return max(setting.horizon, 2)
