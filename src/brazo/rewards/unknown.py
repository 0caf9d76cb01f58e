"""Rewards of any shape and scale, modelled as normal with a variance learned as they come."""

import math
from typing import Any

from scipy import special

from brazo.rewards.gaussian import NormalModel
lazy from brazo.engine import Arm

CONSTANT = 1e-14  # of the mean; a spread below this is only rounding


class UnknownFamily(NormalModel):
    """An arm's own variance is too small just when it has been unlucky, so it gets two floors.

    It is never below the variance pooled over arms. And it is taken around the best mean, where
    the arm's mean would be if it were the best after all. An arm that has only ever paid one
    value, as zero-heavy revenue does for long, hides its spread: its distance from the best
    counts sqrt(pulls) times over, which keeps it in play for some ln(T)^2 pulls.
    """

    name = "unknown"
    learns_scale = True

    def quantiles(self, levels: Any, pulls: Any, total: Any, squares: Any) -> Any:
        return (
            total / pulls
            + special.stdtrit(pulls - 1, levels) * (squares / (pulls - 1) / pulls) ** 0.5
        )

    def sigma(self, arm: Arm) -> float:
        return math.sqrt(self._variance(arm, 1.0))

    def noise(self, arm: Arm) -> float:
        constant = arm.variance <= (CONSTANT * arm.mean) ** 2
        return self._variance(arm, math.sqrt(arm.pulls) if constant else 1.0)

    def _variance(self, arm: Arm, doubt: float) -> float:
        behind = max(arm.peers.best - arm.mean, 0.0)
        return max(arm.variance, arm.peers.variance) + doubt * behind**2
