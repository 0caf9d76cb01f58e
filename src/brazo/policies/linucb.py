from brazo._base.checks import number
from brazo.policies.machinery.contextual import Contextual
from brazo.presentation.text import Text
lazy from brazo.engine import Now, Random
lazy from brazo.rewards.family import Family


class LinUCB(Contextual):
    """Plays the top theta . x + alpha sqrt(x' A^-1 x), from a ridge regression for each arm.

    Li, Chu, Langford and Schapire (2010). It assumes that means are linear in the features. As in
    UCB1, the bonus is in units of twice the noise, which it learns from the rewards.

    Parameters
    ----------
    ridge : float
        The precision of the prior on each weight.

    Examples
    --------
    >>> policy = bz.policies.LinUCB()
    >>> (outcome,) = bz.simulate(bz.Linear([[1.0], [-1.0]]), [policy], 200, runs=100).values()
    >>> outcome.mean < 30  # an even split has a regret of about 160
    True
    """

    name = "linucb"
    use = "With context: the textbook baseline."
    alpha: float = 1.0

    def check(self) -> None:
        super().check()
        number("alpha", self.alpha, 0, 1e6)

    def _departure(self, family: Family) -> str:
        return Text("linucb multiplies alpha by twice the noise, which it learns from the rewards.")

    def index(self, mean: float, sd: float, now: Now, rng: Random) -> float:
        return mean + 2 * self.alpha * sd
