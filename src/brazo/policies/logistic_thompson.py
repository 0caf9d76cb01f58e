from brazo.policies.linear_thompson import LinearThompson


class LogisticThompson(LinearThompson):
    """Draws each arm's log-odds for this request from a Bayesian logistic model.

    Chapelle and Li (2011), with a full covariance. It assumes that the log-odds of a reward are
    linear in the features. The posterior is a normal approximation, updated once for each reward.

    Parameters
    ----------
    ridge : float
        The precision of the prior on each weight.

    Examples
    --------
    >>> policy = bz.policies.LogisticThompson()
    >>> (outcome,) = bz.simulate(bz.Logistic([[2.0], [-2.0]]), [policy], 200, runs=100).values()
    >>> outcome.mean < 15  # an even split has a regret of about 55
    True
    """

    name = "logistic-thompson"
    use = "With context and 0/1 rewards, when choices must be random."
    families = ("bernoulli",)
    logistic = True
