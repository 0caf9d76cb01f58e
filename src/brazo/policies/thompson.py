from __future__ import annotations

import math
from typing import TYPE_CHECKING

from brazo.checks import LARGEST, number
from brazo.engine.marks import given
from brazo.policies.base import Policy, Setting

if TYPE_CHECKING:
    from brazo.engine.random import Random
    from brazo.engine.views import Arm, Now
    from brazo.rewards.family import Anchor, Posterior

    Summary = tuple[Posterior, Anchor, float]

MANY_ARMS = 8


class Bayesian(Policy):
    """A policy with a conjugate prior: `alpha` and `beta`, or `prior_mean` and `prior_sd`."""

    alpha: float | None = None
    beta: float | None = None
    prior_mean: float | None = None
    prior_sd: float | None = None

    def check(self) -> None:
        number("prior_mean", given(self.prior_mean, 0))
        for key in ("alpha", "beta", "prior_sd"):
            number(key, given(getattr(self, key), 1), 1 / LARGEST)

    def bind(self, setting: Setting) -> None:
        prior = {key: vars(self).pop(key, None) for key in Bayesian.parameters()}
        self.family, proper = setting.family.with_prior(**prior)
        self.tries_each_arm = not proper


class Thompson(Bayesian):
    """Draws a mean from each arm's posterior and plays the highest.

    Thompson (1933). Its regret meets the Lai-Robbins bound on Bernoulli arms (Kaufmann, Korda
    and Munos, 2012), and under Jeffreys' prior in one-parameter exponential families (Korda,
    Kaufmann and Munos, 2013).
    """

    name = "thompson"
    use = "When choices must be random, as for later analysis, or you have a prior."

    def bind(self, setting: Setting) -> None:
        super().bind(setting)
        if type(self) is Thompson and len(setting.arms) >= MANY_ARMS:
            self.__class__ = LazyThompson

    def tick(self, now: Now) -> tuple[()]:
        return ()

    def summarise(self, arm: Arm) -> Posterior:
        return self.family.posterior(arm)

    def score(self, posterior: Posterior, now: object, rng: Random) -> float:
        return self.family.sample(posterior, rng)


class LazyThompson(Thompson):
    """The same choices in distribution, without drawing from most arms.

    Only draws above the last leader's draw matter. An arm gets a try with the probability in
    Chernoff's bound on that event; the try comes from the tilted posterior behind the bound, and
    is kept with the probability that makes the two steps together exact.
    """

    name = "thompson"

    def summarise(self, arm: Arm) -> Summary:
        posterior = self.family.posterior(arm)
        mean, weight = self.family.centre(posterior)
        return posterior, self.family.anchor(mean), weight

    def score(self, arm: Summary, now: object, rng: Random) -> float:
        return self.family.sample(arm[0], rng)

    def bar(self, top: float) -> Anchor:
        return self.family.anchor(top)

    def surprise(self, arm: Summary, bar: Anchor) -> float:
        _, mean, weight = arm
        return (mean[0] < bar[0]) * weight * self.family.divergence(mean, bar)

    def may_reach(self, arm: Summary, now: object, bar: Anchor, rng: Random) -> bool:
        return not self.surprise(arm, bar) > rng.exponential_ceiling()

    def score_above(self, arm: Summary, now: object, bar: Anchor, rng: Random) -> float:
        luck = rng.exponential()
        draw, cost = self.family.sample_near(arm[0], bar[0], rng)
        return -math.inf if (draw < bar[0]) | (self.surprise(arm, bar) + cost > luck) else draw
