import math
from typing import Any

from brazo.policies.machinery.armwise import Armwise, Pooled
lazy from brazo.engine import Arm, Now, Run
lazy from brazo.rewards.family import Anchor


class IMED(Armwise):
    """Plays the least pulls * KL(mean, best mean) + ln pulls.

    Honda and Takemura (2015). It meets the Lai-Robbins bound, and solves no equation.

    Examples
    --------
    >>> policy = bz.policies.IMED()
    >>> (outcome,) = bz.simulate("A", [policy], 200, runs=100).values()
    >>> outcome.mean < 15  # an even split has a regret of 40
    True
    """

    name = "imed"
    use = "KL-UCB's guarantee, often with less regret."
    _plays_top = _summarises = True

    def _summary(self, arm: Arm) -> tuple[Anchor, float, float]:
        return self.family.anchor(arm.mean), self.family.information(arm), math.log(arm.pulls)

    def _begin(self, run: Run, now: Now) -> tuple[Pooled, bool]:
        return (-math.inf, 0.0, 0.0, 0.0), True

    def _pool(self, pooled: Pooled, run: Run, k: int, summary: Any) -> Pooled:
        mean = summary[0][0]  # NaN for an untried arm that a request has left out
        return mean if mean > pooled[0] else pooled[0], 0.0, 0.0, 0.0

    def _review(self, pooled: Pooled, run: Run, now: Now) -> tuple[Pooled, bool]:
        return (*self.family.anchor(pooled[0]), 0.0), False

    def _rate(self, pooled: Pooled, run: Run, k: int, summary: Any, now: Now) -> float:
        mean, information, log_pulls = summary
        index = information * self.family.divergence(mean, pooled[:3]) + log_pulls
        return -math.inf if math.isnan(mean[0]) else float(-index)
