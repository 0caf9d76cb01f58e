from brazo.policies.base import Policy


class Oracle(Policy):
    """Plays the arm of maximum expected utility, with the true means known.

    It is the yardstick that regret is measured from, and the only policy that is told the means.
    """

    name = "oracle"
    clairvoyant = True
