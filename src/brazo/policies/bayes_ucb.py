from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from brazo.engine.special import address_of
from brazo.policies.base import Setting
from brazo.policies.thompson import Bayesian

if TYPE_CHECKING:
    from brazo.engine.views import Arm, Now
    from brazo.rewards.family import Anchor


Summary = tuple[Any, "Anchor", float]


class BayesUCB(Bayesian):
    """Plays the top posterior quantile of order 1 - 1 / t.

    Kaufmann, Cappé and Garivier (2012). They prove that it meets the Lai-Robbins bound on
    Bernoulli arms with a slightly higher quantile, and advise this one.
    """

    name = "bayes-ucb"
    use = "Thompson sampling's priors, with no randomness."

    def bind(self, setting: Setting) -> None:
        super().bind(setting)
        self.inverse = address_of(self.family.tail_inverse)

    def summarise(self, arm: Arm) -> Summary:
        posterior = self.family.posterior(arm)
        mean, weight = self.family.centre(posterior)
        return posterior, self.family.anchor(mean), weight

    def tick(self, now: Now) -> tuple[float, float]:
        t = max(now.t + 1, 2)
        return 1 / t, math.log(t)

    def score(self, arm: Summary, now: tuple[float, float]) -> float:
        return self.family.upper_quantile(arm[0], now[0], self.inverse)

    def bar(self, top: float) -> Anchor:
        return self.family.anchor(top - 1e-6 * abs(top))

    def may_reach(self, arm: Summary, now: tuple[float, float], bar: Anchor) -> bool:
        _, mean, weight = arm  # Chernoff's bound on the posterior's tail
        return (mean[0] >= bar[0]) | (weight * self.family.divergence(mean, bar) <= now[1])
