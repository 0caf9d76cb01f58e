from brazo.engine import Arm
from brazo.policies.machinery.base import Policy


class Greedy(Policy):
    """Tries each arm once, then plays the best mean so far.

    A best arm that starts unluckily may never be played again, so regret grows linearly.

    Examples
    --------
    >>> policy = bz.policies.Greedy()
    >>> (outcome,) = bz.simulate("A", [policy], 200, runs=100).values()
    >>> outcome.mean < 30  # an even split has a regret of 40
    True
    """

    name = "greedy"
    use = "To see what never exploring costs."

    def score(self, arm: Arm) -> float:
        return arm.mean
