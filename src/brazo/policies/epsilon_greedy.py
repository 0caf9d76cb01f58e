import math

from brazo._base.checks import LARGEST, number
from brazo._base.errors import InputError
from brazo.compiler.annotations import given
from brazo.engine import Now
from brazo.policies.greedy import Greedy


class EpsilonGreedy(Greedy):
    """Greedy, but with probability `epsilon` (default 0.1) it plays any arm.

    A constant epsilon loses linearly. With `decay` = c in its place, the probability is
    min(1, c K / t) on K arms, and regret is logarithmic if c is large enough for the smallest
    gap (Auer, Cesa-Bianchi and Fischer, 2002, Theorem 3, for rewards in [0, 1]). With `power`,
    the probability is min(1, epsilon / t^power): a power of 1 gives c / t, and 0.5 gives c /
    sqrt(t).

    Examples
    --------
    >>> policy = bz.policies.EpsilonGreedy(epsilon=0.05)
    >>> (outcome,) = bz.simulate("A", [policy], 200, runs=100).values()
    >>> outcome.mean < 30  # an even split has a regret of 40
    True
    """

    name = "epsilon-greedy"
    use = "The simplest baseline that learns."
    epsilon: float | None = None
    decay: float | None = None
    power: float | None = None

    def check(self) -> None:
        number("epsilon", given(self.epsilon, 0), 0, LARGEST if self.power else 1)
        number("power", given(self.power, 0), 0, 10)
        number("decay", given(self.decay, 0), 0)
        if self.decay is not None and (self.epsilon, self.power) != (None, None):
            raise InputError("epsilon-greedy takes epsilon and power, or decay, but not both.")

    def explore(self, now: Now) -> float:
        if self.power is not None:
            return min(1.0, given(self.epsilon, 1.0) * math.pow(now.t, -given(self.power, 0.0)))
        if self.decay is None:
            return given(self.epsilon, 0.1)
        return min(1.0, given(self.decay, 0.0) * now.arms / now.t)
