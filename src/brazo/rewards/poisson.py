"""Counts, with a Gamma(alpha, rate beta) posterior on the mean; the default prior is flat."""

import math
from typing import Any

from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy import special

from brazo.compiler.special import call_special
from brazo.engine import NO_SHAPE, gamma_shape
from brazo.rewards.family import Anchor, Family, Posterior, log_ratio_at
from brazo.theory.divergence import kl_poisson
lazy from brazo.engine import Arm, Random


class PoissonFamily(Family):
    name = "Poisson"
    learns_scale = pays_counts = True

    def __init__(self, minimize: bool = False) -> None:
        super().__init__(minimize)
        self.prior_a = 1.0
        self.tail_inverse = "gammaincinv" if minimize else "gammainccinv"

    def kl(self, p: ArrayLike, q: ArrayLike) -> Any:
        return kl_poisson(p, q)

    def reward(self, mean: float, arm: int, rng: Generator) -> float:
        return rng.poisson(mean)

    def quantiles(self, levels: Any, pulls: Any, total: Any, squares: Any) -> Any:
        a, b = self.priors()
        rate = b + pulls
        return special.gammaincinv(a + total, levels) / rate * (rate / rate)

    def draw(self, mean: float, rng: Random, problem: int, arm: int) -> float:
        return rng.poisson(mean)

    def sigma(self, arm: Arm) -> float:
        return math.sqrt(arm.peers.largest)

    def posterior(self, arm: Arm) -> Posterior:
        a, b = self.prior(arm)
        return gamma_shape(a + abs(arm.total)), self.sign / (b + arm.pulls)

    def sample(self, posterior: Posterior, rng: Random) -> float:
        shape, scale = posterior
        return float(rng.gammas(shape, NO_SHAPE)[0] * scale)

    def upper_quantile(self, posterior: Posterior, tail: float, inverse: int) -> float:
        return float(call_special(inverse, (posterior[0][0], tail)) * posterior[1])

    def centre(self, posterior: Posterior) -> tuple[float, float]:
        shape, scale = posterior
        return shape[0] * scale, 1 / abs(scale)

    def variance_at(self, mean: float) -> tuple[float, float, float]:
        return self.sign * mean, self.sign, 0.0

    def divergence(self, p: Anchor, q: Anchor) -> float:
        x = q[0] / p[0] - 1
        near = abs(p[0]) * x * x * (1 / 2 - x * (1 / 3 - x / 4))  # where the logarithms cancel
        return near if abs(x) < 1e-4 else abs(p[0]) * (p[1] - q[1]) + abs(q[0]) - abs(p[0])

    def upper(self, p: Anchor, budget: float) -> float:
        usual = p[0] * math.exp(log_ratio_at(budget / abs(p[0]), self.sign))
        return usual if p[0] != 0 else max(self.sign * budget, 0.0)
