"""How fast an idle arm's index can rise, so that the engine need not score it in every round."""

import math
from typing import Any

import numpy as np

from brazo.compiler.annotations import Compiled
from brazo.compiler.special import address_of, call_special
from brazo.engine.shortcuts.densities import density_for

LONG_RUN = 100_000  # rounds for each arm, from which UCB1's leader seldom changes
MANY_ARMS, LN2 = 32, math.log(2)


class Slope(Compiled):
    """For a policy whose `tick` returns one number that rises with time, whatever the horizon."""

    def __init__(self, policy: Any) -> None:
        self.policy = policy

    def slope(self, arm: Any, now: float, score: float) -> float:
        """The most, and at least 0, that the score gains per unit of `now` until t has doubled."""
        raise NotImplementedError

    def level(self, now: float) -> float:
        """What `exceeds` needs to know of the round."""
        return now

    def bar(self, score: float) -> Any:
        """What `exceeds` needs to know of a rival's score."""
        return score

    def exceeds(self, arm: Any, now: float, bar: Any) -> bool:
        """Whether the score is surely above the bar. A cheap test is best."""
        return bool(self.policy.score(arm, now) > bar)


class UCB1Slope(Slope):
    def slope(self, arm: tuple[float, float], now: float, score: float) -> float:
        return arm[1]


class BayesUCBSlope(Slope):
    """Where the posterior is log-concave, a quantile is concave in ln t, and so under its tangent.

    Its tails are a binomial's or a Poisson's, which are at least those of a normal with the same KL
    divergence (Zubkov and Serov, 2013). So most leads are shown with no quantile worked out.
    """

    def __init__(self, policy: Any) -> None:
        super().__init__(policy)
        self.family, self.ndtri = policy.family, address_of("ndtri")
        self.density: Any = density_for(policy.family)

    def growth(self, arm: Any, now: float, natural: float) -> float:
        """The quantile's slope on the natural scale, which is its tail over its density."""
        mode, _, height = self.density.peak(arm)
        return float(1.001 * math.exp(self.density.fall(arm, natural - mode)[0] - now) / height)

    def level(self, now: float) -> float:
        """The normal's KL divergence at that tail, and a little less."""
        return 0.4999 * call_special(self.ndtri, (math.exp(-now),)) ** 2


class BetaSlope(BayesUCBSlope):
    def slope(self, arm: Any, now: float, score: float) -> float:
        return score * (1 - score) * self.growth(arm, now, math.log(score / (1 - score)))

    def bar(self, score: float) -> Any:
        return self.family.anchor(score + 1e-9 if score < 1 - 1e-9 else math.nan)

    def exceeds(self, arm: Any, level: float, bar: Any) -> bool:
        wins, losses = np.floor(arm[0][0]) - 1, np.ceil(arm[1][0])
        mean = self.family.anchor(wins / (wins + losses))
        within = (wins + losses) * self.family.divergence(mean, bar) < level
        return bool((mean[0] > bar[0]) | ((mean[0] <= bar[0]) & within))


class GammaSlope(BayesUCBSlope):
    """For a score that is a Gamma variable's quantile times a factor, as with counts."""

    def __init__(self, policy: Any) -> None:
        super().__init__(policy)
        self.side = policy.family.sign  # 1 if a higher Gamma variable is a higher score

    def variable(self, arm: Any, score: float) -> float:
        return float(score / arm[1])

    def slope(self, arm: Any, now: float, score: float) -> float:
        return abs(score) * self.growth(arm, now, self.density.natural(score))

    def exceeds(self, arm: Any, level: float, bar: float) -> bool:
        x = self.variable(arm, bar + 1e-9 * abs(bar))
        count = np.floor(arm[0][0]) - 1 if self.side > 0 else np.ceil(arm[0][0])
        within = count * math.log(max(count, 1e-300) / x) + x - count < level
        return bool((x > 0) & ((self.side * (count - x) > 0) | within))


class InverseGammaSlope(GammaSlope):
    """For waiting times, whose mean is a total over a Gamma variable."""

    def __init__(self, policy: Any) -> None:
        super().__init__(policy)
        self.side = -self.side

    def variable(self, arm: Any, score: float) -> float:
        return float(arm[1] / score)

    def slope(self, arm: Any, now: float, score: float) -> float:
        """A positive score may grow as an exponential does, so that takes a chord."""
        growth = self.growth(arm, now, self.density.natural(score))
        return abs(score) * (math.expm1(growth * LN2) / LN2 if score > 0 else growth)


class KLUCBSlope(Slope):
    def __init__(self, policy: Any) -> None:
        self.family = policy.family
        self.growth = math.expm1(math.log(2) * (1 + policy.c))  # at most, for an arm with one pull

    def slope(self, arm: Any, now: float, score: float) -> float:
        """The index is concave in the level, but on exponential arms its slope can grow."""
        mean, share = arm
        variance, _, curvature = self.family.variance_at(score)
        growth = 1.001 + max(curvature, 0.0) * self.growth * share
        return float(growth * share * variance / (score - mean[0])) if variance > 0 else 0.0

    def bar(self, score: float) -> Any:
        level = score + 1e-6 * abs(score)  # a little high, so that a tie is never taken for a lead
        reachable = self.family.variance_at(level)[0] > 0
        return self.family.anchor(level if reachable else math.nan)

    def exceeds(self, arm: Any, now: float, bar: Any) -> bool:
        mean, share = arm
        within = self.family.divergence(mean, bar) < now * share
        return bool((mean[0] > bar[0]) | ((mean[0] <= bar[0]) & within))


def slope_for(policy: Any, arms: int, horizon: float) -> Slope | None:
    """For a built-in policy, if bounding its index is both valid and worth the trouble."""
    family = policy.family
    if policy.name == "ucb1" and LONG_RUN * arms <= horizon < math.inf:
        return UCB1Slope(policy)
    normal = family.is_normal  # then both indexes are so cheap that a scan is quicker
    if policy.name == "bayes-ucb" and not normal:
        if family.binary:
            return BetaSlope(policy) if min(family.prior_a, family.prior_b) >= 1 else None
        if family.name == "Poisson":
            return GammaSlope(policy) if family.prior_a >= 1 else None
        return InverseGammaSlope(policy) if policy.tries_each_arm or family.prior_a >= 1 else None
    if policy.name == "kl-ucb" and not (normal and arms < MANY_ARMS):
        return KLUCBSlope(policy)
    return None
