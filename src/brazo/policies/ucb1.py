import math

from brazo._base.checks import number
from brazo.compiler.annotations import given
from brazo.compiler.unchecked import inverse_root
from brazo.engine import Arm, Now
from brazo.policies.machinery.base import Policy
from brazo.presentation.text import Text
from brazo.rewards.family import Family


class UCB1(Policy):
    """Plays the top mean + scale * sqrt(2 ln t / pulls).

    Auer, Cesa-Bianchi and Fischer (2002) prove logarithmic regret for rewards in [0, 1] and a
    scale of 1. The default scale is twice the family's sigma: 1 on Bernoulli arms, 2 sigma on
    Gaussian ones, and learned from the rewards elsewhere, where their proof does not apply.

    Examples
    --------
    >>> policy = bz.policies.UCB1(scale=0.5)
    >>> (outcome,) = bz.simulate("A", [policy], 200, runs=100).values()
    >>> outcome.mean < 15  # an even split has a regret of 40
    True
    """

    name = "ucb1"
    use = "The textbook baseline; it explores too much."
    scale: float | None = None

    def check(self) -> None:
        number("scale", given(self.scale, 0), 0)

    def _departure(self, family: Family) -> str:
        if self.scale is not None or family.binary:
            return ""
        return Text(
            "ucb1 multiplies its bonus by twice the rewards' standard deviation. The textbook's "
            "formula, for rewards from 0 to 1, is ucb1:scale=1."
        )

    def summarise(self, arm: Arm) -> tuple[float, float]:
        return arm.mean, given(self.scale, 2 * self.family.sigma(arm)) * inverse_root(arm.pulls)

    def tick(self, now: Now) -> float:
        return math.sqrt(2 * math.log(now.t))

    def score(self, arm: tuple[float, float], confidence: float) -> float:
        mean, width = arm
        return mean + width * confidence
