import numpy as np

from brazo._base.checks import number
from brazo.context.probability_best import probability_top
from brazo.policies.machinery.contextual import Contextual
lazy from brazo.engine import Now, Random, Run


class LinearThompson(Contextual):
    """Draws each arm's mean for this request from a Bayesian linear model, and plays the highest.

    Agrawal and Goyal (2013). It assumes that means are linear in the features. `scale` widens the
    posterior; their proof needs it wider than works well.

    Parameters
    ----------
    ridge : float
        The precision of the prior on each weight.

    Examples
    --------
    >>> policy = bz.policies.LinearThompson()
    >>> (outcome,) = bz.simulate(bz.Linear([[1.0], [-1.0]]), [policy], 200, runs=100).values()
    >>> outcome.mean < 30  # an even split has a regret of about 160
    True
    """

    name = "linear-thompson"
    use = "With context, when choices must be random."
    scale: float = 1.0

    def check(self) -> None:
        super().check()
        number("scale", self.scale, 1e-6, 1e6)

    def index(self, mean: float, sd: float, now: Now, rng: Random) -> float:
        return rng.normal(mean, self.scale * sd)

    def odds(self, run: Run, now: Now, rng: Random, weights: np.ndarray) -> None:
        means, sds = self.model.predict(run.memory)
        for k in range(run.arms):
            weights[k] = not sds[k] and run.offered(k)  # every reward so far was the same
        if sds[0]:
            probability_top(run, means, sds, self.scale, weights)
