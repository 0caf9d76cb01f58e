from brazo.policies.machinery.base import Policy


class Oracle(Policy):
    """Plays the arm of maximum expected utility, with the true means known.

    It is the yardstick that regret is measured from, and the only policy that is told the means.

    Examples
    --------
    >>> policy = bz.policies.Oracle()
    >>> (outcome,) = bz.simulate("A", [policy], 200, runs=100).values()
    >>> round(outcome.mean)
    0
    """

    name = "oracle"
    use = "The yardstick: it knows the means and loses nothing."
    clairvoyant = True
