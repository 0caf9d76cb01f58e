"""Normal rewards with a known standard deviation, and a normal posterior."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy import special

from brazo._base.errors import InputError
from brazo.compiler.special import call_special
from brazo.rewards.family import Anchor, Family, Posterior
from brazo.theory.divergence import kl_gaussian
lazy from brazo.engine import Arm, Random


class NormalModel(Family):
    """Treats an arm's mean as normally distributed. The prior is flat unless one is set."""

    prior_names = ("prior_mean", "prior_sd")
    tail_inverse, is_normal = "ndtri", True

    def _set_prior(self, a: float | None, b: float | None) -> bool:
        if (a is None) != (b is None):
            raise InputError("A normal prior needs both prior_mean and prior_sd.")
        if a is not None and b is not None:
            self.prior_a, self.prior_b = self.sign * a, b**-2.0
        return self.prior_b > 0 and not self.learns_scale

    def noise(self, arm: Arm) -> float:
        """The variance of one reward."""
        return self.sigma(arm) ** 2

    def posterior(self, arm: Arm) -> Posterior:
        noise, (centre, precision) = self.noise(arm), self.prior(arm)
        prior_pulls = precision * noise
        weight = 1 / (prior_pulls + arm.pulls)
        return (prior_pulls * centre + arm.total) * weight, math.sqrt(noise * weight)

    def sample(self, posterior: Posterior, rng: Random) -> float:
        return rng.normal(posterior[0], posterior[1])

    def upper_quantile(self, posterior: Posterior, tail: float, inverse: int) -> float:
        return float(posterior[0] - posterior[1] * call_special(inverse, (tail,)))

    def centre(self, posterior: Posterior) -> tuple[float, float]:
        return posterior[0], 1 / max(posterior[1] ** 2, 1e-280)

    def information(self, arm: Arm) -> float:
        return arm.pulls / max(self.noise(arm), 1e-280)

    def anchor(self, mean: float) -> Anchor:
        return mean, 0.0, 0.0

    def divergence(self, p: Anchor, q: Anchor) -> float:
        return (p[0] - q[0]) ** 2 / 2

    def upper(self, p: Anchor, budget: float) -> float:
        return p[0] + math.sqrt(2 * budget)


class GaussianFamily(NormalModel):
    name = "Gaussian"
    pays_normals = True

    def __init__(self, sigmas: np.ndarray, minimize: bool = False) -> None:
        super().__init__(minimize)
        self.sigmas = sigmas  # one for each arm
        self.common, self.varied = float(sigmas[0]), bool(np.ptp(sigmas))  # a lookup slows loops

    def kl(self, p: ArrayLike, q: ArrayLike) -> Any:
        return kl_gaussian(p, q, self.sigmas)

    def reward(self, mean: float, arm: int, rng: Generator) -> float:
        return rng.normal(mean, float(self.sigmas[arm]))

    def quantiles(self, levels: Any, pulls: Any, total: Any, squares: Any) -> Any:
        a, b = self.priors()
        precision = b + pulls / self.sigmas**2
        mean = (b * self.sign * a + total / self.sigmas**2) / precision
        return mean + special.ndtri(levels) / np.sqrt(precision)

    def draw(self, mean: float, rng: Random, problem: int, arm: int) -> float:
        return rng.normal(mean, self.sigmas[arm] if self.varied else self.common)

    def sigma(self, arm: Arm) -> float:
        return float(self.sigmas[arm.number]) if self.varied else self.common
