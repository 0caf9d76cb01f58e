from brazo._base.checks import number
from brazo.policies.machinery.base import Policy, Setting
from brazo.theory.gittins import gittins_table
lazy from brazo.engine import Arm

TABLED_PULLS = 200


class Gittins(Policy):
    """Plays the top Gittins index, under uniform priors.

    Gittins (1979): this maximises the expected discounted reward. It stops exploring in the end,
    so plain regret grows linearly. Past 200 pulls, the index's excess over the mean is that of
    the same mean at 200, shrinking as 1 / pulls.

    Parameters
    ----------
    discount : float
        What a reward is worth one round later.

    Examples
    --------
    >>> policy = bz.policies.Gittins(discount=0.9)
    >>> (outcome,) = bz.simulate("A", [policy], 200, runs=100).values()
    >>> outcome.mean < 30  # an even split has a regret of 40
    True
    """

    name = "gittins"
    use = "When later rewards matter less than early ones."
    families = ("bernoulli",)
    tries_each_arm = False
    discount: float = 0.99

    def check(self) -> None:
        number("discount", self.discount, 0, 0.999)

    def bind(self, setting: Setting) -> None:
        self.table = gittins_table(self.discount, TABLED_PULLS)

    def score(self, arm: Arm) -> float:
        pulls = min(arm.pulls, TABLED_PULLS)
        shrink = (pulls + 2) / (arm.pulls + 2)
        wins = round(arm.total * pulls / max(arm.pulls, 1))
        excess = self.table[int(pulls), wins] - (wins + 1) / (pulls + 2)
        return float((arm.total + 1) / (arm.pulls + 2) + excess * shrink)
