import math

from brazo._base.checks import number
from brazo.engine import Arm, Now
from brazo.policies.machinery.base import Policy
from brazo.rewards.family import Anchor


class KLUCB(Policy):
    """Plays the top q with pulls * KL(mean, q) <= ln t + c ln ln t.

    Its regret meets the Lai-Robbins bound in one-parameter exponential families (Cappé,
    Garivier, Maillard, Munos and Stoltz, 2013). They prove it for c = 3 and advise c = 0.

    Examples
    --------
    >>> policy = bz.policies.KLUCB(c=3)
    >>> (outcome,) = bz.simulate("A", [policy], 200, runs=100).values()
    >>> outcome.mean < 20  # an even split has a regret of 40
    True
    """

    name = "kl-ucb"
    use = "A proven optimal rate, with no randomness or prior."
    c: float = 0.0

    def check(self) -> None:
        number("c", self.c, 0, 1000)

    def summarise(self, arm: Arm) -> tuple[Anchor, float]:
        return self.family.anchor(arm.mean), 1 / self.family.information(arm)

    def tick(self, now: Now) -> float:
        log_t = math.log(now.t)
        return log_t + self.c * math.log(max(log_t, 1.0))

    def score(self, arm: tuple[Anchor, float], level: float) -> float:
        mean, share = arm
        return self.family.upper(mean, level * share)
