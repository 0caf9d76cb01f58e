from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from brazo.policies.machinery.base import Policy, favour_top

if TYPE_CHECKING:
    from brazo.engine import Now, Random, Run


class IMED(Policy):
    """Plays the least pulls * KL(mean, best mean) + ln pulls.

    Honda and Takemura (2015). It meets the Lai-Robbins bound, and solves no equation.

    Examples
    --------
    >>> policy = bz.policies.IMED()
    >>> (outcome,) = bz.simulate("A", [policy], 200, runs=100).values()
    >>> round(outcome.mean)
    8
    """

    name = "imed"
    use = "KL-UCB's guarantee, often with less regret."

    def weigh(self, run: Run, now: Now, rng: Random, weights: np.ndarray) -> None:
        top = -math.inf
        for k in range(run.arms):
            top = max(top, run.arm(k).mean)
        best = self.family.anchor(top)
        for k in range(run.arms):
            arm = run.arm(k)
            evidence = self.family.divergence(self.family.anchor(arm.mean), best)
            weights[k] = -self.family.information(arm) * evidence - math.log(arm.pulls)
        favour_top(weights)
