import math

from brazo.policies.machinery.base import Policy
lazy from brazo.engine import Arm, Now, Random


class ThompsonT(Policy):
    """Thompson sampling for normal rewards of unknown variance: it draws from Student's t.

    The prior is flat in the mean and in sigma, under which Honda and Takemura (2014) prove it
    optimal; each arm needs three pulls first. An arm whose rewards are all equal looks certain,
    so use `thompson` on zero-heavy rewards.

    Examples
    --------
    >>> policy = bz.policies.ThompsonT()
    >>> (outcome,) = bz.simulate("B", [policy], 200, runs=100).values()
    >>> outcome.mean < 60  # an even split has a regret of 200
    True
    """

    name = "thompson-t"
    use = "Continuous rewards whose spread differs between arms; never mostly zeros."

    def summarise(self, arm: Arm) -> tuple[float, float, float]:
        mean, freedom = arm.mean if arm.pulls >= 3 else math.inf, max(arm.pulls - 2, 1.0)
        return mean, math.sqrt(arm.variance / freedom), freedom

    def score(self, arm: tuple[float, float, float], now: Now, rng: Random) -> float:
        mean, scale, freedom = arm
        return mean + scale * rng.student(freedom)
