from brazo.engine import Arm, Now
from brazo.policies.machinery.base import Policy


class Uniform(Policy):
    """Plays any arm at random: a classic A/B test, which loses the mean gap every round.

    Examples
    --------
    >>> policy = bz.policies.Uniform()
    >>> (outcome,) = bz.simulate("A", [policy], 200, runs=100).values()
    >>> round(outcome.mean, -1)  # 200 rounds at a mean gap of 0.2
    40.0
    """

    name = "uniform"
    use = "A classic randomised A/B test."
    tries_each_arm = False

    def explore(self, now: Now) -> float:
        return 1.0

    def score(self, arm: Arm) -> float:
        return 0.0
