"""How fast an idle arm's index can rise, so that the engine need not score it in every round."""

import math
from typing import Any

from brazo.compiler.annotations import Compiled

LONG_RUN = 100_000  # rounds for each arm, from which UCB1's leader seldom changes


class Slope(Compiled):
    """For a policy whose `tick` returns one number that rises with time, whatever the horizon."""

    def __init__(self, policy: Any) -> None:
        self.policy = policy

    def slope(self, arm: Any, now: float, score: float) -> float:
        """The most, and at least 0, that the score gains per unit of `now` until t has doubled."""
        raise NotImplementedError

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
    def slope(self, arm: Any, now: float, score: float) -> float:
        """Of a secant from behind: a log-concave posterior's quantile is concave in ln t."""
        return float(max(score - self.policy.score(arm, now - 0.1), 0.0) / 0.1)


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
    if policy.name == "bayes-ucb" and family.name != "exponential":
        shapes = {"Bernoulli": (family.prior_a, family.prior_b), "Poisson": (family.prior_a,)}
        return BayesUCBSlope(policy) if min(shapes.get(family.name, (1,))) >= 1 else None
    return KLUCBSlope(policy) if policy.name == "kl-ucb" else None
