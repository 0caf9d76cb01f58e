"""Waiting times, with a Gamma(alpha, rate beta) posterior on 1 / mean.

The default prior is Jeffreys', alpha = beta = 0, which has no scale of its own.
"""

import math
from typing import Any

from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy import special

from brazo.compiler.special import call_special
from brazo.engine import NO_SHAPE, gamma_shape
from brazo.rewards.family import Anchor, Family, Posterior, log_ratio_at
from brazo.theory.divergence import kl_exponential
lazy from brazo.engine import Arm, Random


class ExponentialFamily(Family):
    name = "exponential"
    learns_scale = True

    def __init__(self, minimize: bool = False) -> None:
        super().__init__(minimize)
        self.tail_inverse = "gammainccinv" if minimize else "gammaincinv"

    def kl(self, p: ArrayLike, q: ArrayLike) -> Any:
        return kl_exponential(p, q)

    def reward(self, mean: float, arm: int, rng: Generator) -> float:
        return rng.exponential(mean)

    def quantiles(self, levels: Any, pulls: Any, total: Any, squares: Any) -> Any:
        a, b = self.priors()
        return (b + total) / special.gammainccinv(a + pulls, levels)

    def draw(self, mean: float, rng: Random, problem: int, arm: int) -> float:
        return mean * rng.exponential()

    def sigma(self, arm: Arm) -> float:
        return arm.peers.largest

    def posterior(self, arm: Arm) -> Posterior:
        a, b = self.prior(arm)
        return gamma_shape(a + arm.pulls), self.sign * b + arm.total

    def sample(self, posterior: Posterior, rng: Random) -> float:
        shape, total = posterior
        return float(total / rng.gammas(shape, NO_SHAPE)[0])

    def upper_quantile(self, posterior: Posterior, tail: float, inverse: int) -> float:
        return float(posterior[1] / call_special(inverse, (posterior[0][0], tail)))

    def centre(self, posterior: Posterior) -> tuple[float, float]:
        shape, total = posterior
        return total / shape[0], shape[0]

    def variance_at(self, mean: float) -> tuple[float, float, float]:
        return mean * mean, 2 * mean, 1.0

    def divergence(self, p: Anchor, q: Anchor) -> float:
        return p[0] / q[0] - 1 - (p[1] - q[1])

    def upper(self, p: Anchor, budget: float) -> float:
        return p[0] * math.exp(-log_ratio_at(budget, -self.sign))
