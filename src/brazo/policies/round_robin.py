from brazo.engine import Now
from brazo.policies.machinery.base import Policy


class RoundRobin(Policy):
    """Plays the arms in turn: an exactly even split, which loses the mean gap every round.

    Examples
    --------
    >>> policy = bz.policies.RoundRobin()
    >>> (outcome,) = bz.simulate("A", [policy], 200, runs=100).values()
    >>> round(outcome.mean)
    40
    """

    name = "round-robin"
    use = "An exactly even split."

    def schedule(self, now: Now) -> int:
        return now.t % now.arms
