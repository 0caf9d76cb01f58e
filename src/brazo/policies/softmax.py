import math

from brazo._base.checks import number
from brazo.compiler.annotations import given
from brazo.policies.machinery.base import Policy
lazy from brazo.engine import Arm, Now, Random


class Softmax(Policy):
    """Plays each arm with probability proportional to exp(mean / temperature).

    The default temperature is a fifth of the family's sigma. Like epsilon-greedy, it loses
    linearly (Cesa-Bianchi, Gentile, Lugosi and Neu, 2017, study its limits).

    Examples
    --------
    >>> policy = bz.policies.Softmax(temperature=0.1)
    >>> (outcome,) = bz.simulate("A", [policy], 200, runs=100).values()
    >>> outcome.mean < 20  # an even split has a regret of 40
    True
    """

    name = "softmax"
    use = "A baseline that explores good arms more than bad ones."
    temperature: float | None = None

    def check(self) -> None:
        number("temperature", given(self.temperature, 1), 0)

    def summarise(self, arm: Arm) -> tuple[float, float]:
        return arm.mean, given(self.temperature, self.family.sigma(arm) / 5)

    def score(self, arm: tuple[float, float], now: Now, rng: Random) -> float:
        mean, temperature = arm
        return mean - temperature * math.log(rng.exponential())  # Gumbel noise makes a softmax
