from brazo._base.checks import number
from brazo._base.errors import InputError
from brazo.compiler.annotations import given
from brazo.engine import Now
from brazo.policies.greedy import Greedy


class EpsilonGreedy(Greedy):
    """Greedy, but with probability `epsilon` (default 0.1) it plays any arm.

    A constant epsilon loses linearly. With `decay` = c in its place, the probability is
    min(1, c K / t) on K arms, and regret is logarithmic if c is large enough for the smallest
    gap (Auer, Cesa-Bianchi and Fischer, 2002, Theorem 3, for rewards in [0, 1]).

    Examples
    --------
    >>> policy = bz.policies.EpsilonGreedy(epsilon=0.05)
    >>> (outcome,) = bz.simulate("A", [policy], 200, runs=100).values()
    >>> round(outcome.mean)
    10
    """

    name = "epsilon-greedy"
    use = "The simplest baseline that learns."
    epsilon: float | None = None
    decay: float | None = None

    def check(self) -> None:
        number("epsilon", given(self.epsilon, 0), 0, 1)
        number("decay", given(self.decay, 0), 0)
        if self.epsilon is not None and self.decay is not None:
            raise InputError("epsilon-greedy takes epsilon (constant) or decay, not both.")

    def explore(self, now: Now) -> float:
        if self.decay is None:
            return given(self.epsilon, 0.1)
        return min(1.0, given(self.decay, 0.0) * now.arms / now.t)
