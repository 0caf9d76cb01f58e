import numpy as np

from brazo._base.checks import LARGEST, number
from brazo._base.errors import InputError
from brazo.compiler.annotations import given
from brazo.policies.machinery.base import Policy, Setting
lazy from brazo.engine import Arm, Now, Random
lazy from brazo.rewards.family import Posterior


class Bayesian(Policy):
    """A policy with a conjugate prior: `alpha` and `beta`, or `prior_mean` and `prior_sd`."""

    alpha: float | None = None
    beta: float | None = None
    prior_mean: float | None = None
    prior_sd: float | None = None

    def check(self) -> None:
        for key in Bayesian.parameters():
            values = given(getattr(self, key), 1)
            for value in values if isinstance(values, list | tuple | np.ndarray) else [values]:
                number(key, value, -LARGEST if key == "prior_mean" else 1 / LARGEST)

    def bind(self, setting: Setting) -> None:
        prior = {key: vars(self).pop(key, None) for key in Bayesian.parameters()}
        if listed := {key: len(value) for key, value in prior.items() if np.ndim(value)}:
            for key in (key for key, length in listed.items() if length != len(setting.arms)):
                raise InputError(
                    f"{key} needs one number, or one for each of {len(setting.arms)} arms."
                )
            each = [
                {k: v[arm] if k in listed else v for k, v in prior.items()}
                for arm in range(len(setting.arms))
            ]
            self.family, proper = setting.family.with_priors(each)
        else:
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
        A normal prior on other arms. Each of the four may be a list, with a number for each arm.

    Examples
    --------
    >>> policy = bz.policies.Thompson(alpha=2, beta=2)
    >>> (outcome,) = bz.simulate("A", [policy], 200, runs=100).values()
    >>> outcome.mean < 15  # an even split has a regret of 40
    True
    """

    name = "thompson"
    use = "When choices must be random, as for later analysis, or you have a prior."

    def tick(self, now: Now) -> tuple[()]:
        return ()

    def summarise(self, arm: Arm) -> Posterior:
        return self.family.posterior(arm)

    def score(self, posterior: Posterior, now: object, rng: Random) -> float:
        return self.family.sample(posterior, rng)
