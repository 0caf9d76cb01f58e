import math

import numpy as np

from brazo._base.checks import number
from brazo.policies.machinery.contextual import Contextual
lazy from brazo.engine import Now, Random, Run


class SquareCB(Contextual):
    """Gives each arm 1 / (K + gamma * its predicted gap), and the predicted best arm the rest.

    Inverse-gap weighting (Abe and Long, 1999; Foster and Rakhlin, 2020) on a linear model, with
    gamma = scale sqrt(K t) and gaps in units of twice the noise. Its regret grows as sqrt(T).

    Parameters
    ----------
    ridge : float
        The precision of the prior on each weight.

    Examples
    --------
    >>> policy = bz.policies.SquareCB()
    >>> (outcome,) = bz.simulate(bz.Linear([[1.0], [-1.0]]), [policy], 200, runs=100).values()
    >>> outcome.mean < 30  # an even split has a regret of about 160
    True
    """

    name = "squarecb"
    use = "With context, when every arm must keep a known chance, for later evaluation."
    scale: float = 10.0

    def check(self) -> None:
        super().check()
        number("scale", self.scale, 0, 1e9)

    def weigh(self, run: Run, now: Now, rng: Random, weights: np.ndarray) -> None:
        means, _ = self.model.predict(run.memory)
        top, arms = -math.inf, 0
        for k in range(run.arms):
            top, arms = (max(top, means[k]), arms + 1) if run.offered(k) else (top, arms)
        gamma = self.scale * math.sqrt(arms * now.t) / max(2 * self.model.noise(run.memory), 1e-150)
        rest, leaders = 1.0, 0
        for k in range(run.arms):
            if run.offered(k):
                weights[k] = 1 / (arms + gamma * (top - means[k]))
                rest, leaders = rest - weights[k], leaders + (means[k] == top)
        for k in range(run.arms):
            if run.offered(k) and means[k] == top:
                weights[k] += max(rest, 0.0) / leaders
