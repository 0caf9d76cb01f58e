from __future__ import annotations

import math
from typing import TYPE_CHECKING, ClassVar

from brazo.compiler.special import address_of
from brazo.policies.machinery.base import Setting
from brazo.policies.machinery.rising import Rising
from brazo.policies.thompson import Bayesian

if TYPE_CHECKING:
    from brazo.engine.views import Arm, Now
    from brazo.rewards.family import Posterior


class BayesUCB(Bayesian, Rising):
    """Plays the top posterior quantile of order 1 - 1 / t.

    Kaufmann, Cappé and Garivier (2012). They prove that it meets the Lai-Robbins bound on
    Bernoulli arms with a slightly higher quantile, and advise this one.
    """

    name = "bayes-ucb"
    use = "Thompson sampling's priors, with no randomness."
    rises: ClassVar[bool] = True

    def bind(self, setting: Setting) -> None:
        super().bind(setting)
        self.inverse = address_of(self.family.tail_inverse)
        family = self.family
        shapes = {"Bernoulli": (family.prior_a, family.prior_b), "Poisson": (family.prior_a,)}
        vars(self)["rises"] = (
            family.name != "exponential" and min(shapes.get(family.name, (1,))) >= 1
        )

    def summarise(self, arm: Arm) -> Posterior:
        return self.family.posterior(arm)

    def tick(self, now: Now) -> float:
        return math.log(max(now.t + 1, 2))

    def score(self, posterior: Posterior, log_t: float) -> float:
        return self.family.upper_quantile(posterior, math.exp(-log_t), self.inverse)

    def slope(self, arm: Posterior, now: float, score: float) -> float:
        """Of a secant from behind: a log-concave posterior's quantile is concave in ln t."""
        return max(score - self.score(arm, now - 0.1), 0.0) / 0.1
