from __future__ import annotations

from typing import TYPE_CHECKING

from brazo._base.checks import LARGEST, number
from brazo.compiler.annotations import given
from brazo.policies.machinery.base import Policy, Setting

if TYPE_CHECKING:
    from brazo.engine import Arm, Now, Random
    from brazo.rewards.family import Posterior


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

    Parameters
    ----------
    alpha, beta : float, optional
        A Beta prior on Bernoulli arms, or a Gamma prior on Poisson and exponential ones.
    prior_mean, prior_sd : float, optional
        A normal prior on other arms.

    Examples
    --------
    >>> policy = bz.policies.Thompson(alpha=2, beta=2)
    >>> (outcome,) = bz.simulate("A", [policy], 200, runs=100).values()
    >>> round(outcome.mean)
    8
    """

    name = "thompson"
    use = "When choices must be random, as for later analysis, or you have a prior."

    def tick(self, now: Now) -> tuple[()]:
        return ()

    def summarise(self, arm: Arm) -> Posterior:
        return self.family.posterior(arm)

    def score(self, posterior: Posterior, now: object, rng: Random) -> float:
        return self.family.sample(posterior, rng)
