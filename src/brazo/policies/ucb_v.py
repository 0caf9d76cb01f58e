import math

from brazo._base.checks import number
from brazo.compiler.annotations import given
from brazo.policies.machinery.base import Policy
lazy from brazo.engine import Arm, Now


class UCBV(Policy):
    """Plays the top mean + sqrt(2 variance L) + 3 c width L, with L = zeta ln t / pulls.

    Audibert, Munos and Szepesvári (2009) prove logarithmic regret for c = 1, zeta above 1, and
    rewards in a range of that width. The default width is twice the family's sigma, which is 1 on
    Bernoulli arms; elsewhere their proof does not apply.

    Examples
    --------
    >>> policy = bz.policies.UCBV(c=0.1)
    >>> (outcome,) = bz.simulate("A", [policy], 200, runs=100).values()
    >>> outcome.mean < 20  # an even split has a regret of 40
    True
    """

    name = "ucb-v"
    use = "A proven bound that uses each arm's variance."
    zeta: float = 1.2
    c: float = 1.0
    width: float | None = None

    def check(self) -> None:
        for key in self.parameters():
            number(key, given(getattr(self, key), 0), 0)

    def summarise(self, arm: Arm) -> tuple[float, float, float]:
        width = given(self.width, 2 * self.family.sigma(arm))
        return arm.mean, math.sqrt(2 * arm.variance / arm.pulls), 3 * self.c * width / arm.pulls

    def tick(self, now: Now) -> tuple[float, float]:
        level = self.zeta * math.log(now.t)
        return math.sqrt(level), level

    def score(self, arm: tuple[float, float, float], now: tuple[float, float]) -> float:
        mean, spread, reach = arm
        return mean + spread * now[0] + reach * now[1]
