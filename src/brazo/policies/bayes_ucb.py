import math

from brazo.compiler.special import address_of
from brazo.policies.machinery.base import Setting
from brazo.policies.thompson import Bayesian
lazy from brazo.engine import Arm, Now
lazy from brazo.rewards.family import Posterior


class BayesUCB(Bayesian):
    """Plays the top posterior quantile of order 1 - 1 / t.

    Kaufmann, Cappé and Garivier (2012). They prove that it meets the Lai-Robbins bound on
    Bernoulli arms with a slightly higher quantile, and advise this one.

    Parameters
    ----------
    alpha, beta, prior_mean, prior_sd : float, optional
        The prior, as for `Thompson`.

    Examples
    --------
    >>> policy = bz.policies.BayesUCB()
    >>> (outcome,) = bz.simulate("A", [policy], 200, runs=100).values()
    >>> outcome.mean < 15  # an even split has a regret of 40
    True
    """

    name = "bayes-ucb"
    use = "Thompson sampling's priors, with no randomness."

    def bind(self, setting: Setting) -> None:
        super().bind(setting)
        self.inverse = address_of(self.family.tail_inverse)

    def summarise(self, arm: Arm) -> Posterior:
        return self.family.posterior(arm)

    def tick(self, now: Now) -> float:
        return math.log(max(now.t + 1, 2))

    def score(self, posterior: Posterior, log_t: float) -> float:
        return self.family.upper_quantile(posterior, math.exp(-log_t), self.inverse)
