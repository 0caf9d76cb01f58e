"""Rewards of 0 or 1, with a Beta posterior. Minimising swaps the two outcomes."""

import math
from typing import Any

from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy import special

from brazo.compiler.special import call_special
from brazo.compiler.unchecked import expm1_moderate, log_positive
from brazo.engine import gamma_shape
from brazo.rewards.family import Anchor, Family, Posterior, halley_step
from brazo.theory.divergence import kl_bernoulli
lazy from brazo.engine import Arm, Random


class BernoulliFamily(Family):
    name = "Bernoulli"
    tail_inverse = "betainccinv"
    binary = is_coin = True

    def __init__(self, minimize: bool = False) -> None:
        super().__init__(minimize)
        self.offset = float(minimize)
        self.prior_a = self.prior_b = 1.0

    def kl(self, p: ArrayLike, q: ArrayLike) -> Any:
        return kl_bernoulli(p, q)

    def _set_prior(self, a: float | None, b: float | None) -> bool:
        return super()._set_prior(*((a, b) if self.sign > 0 else (b, a)))

    def reward(self, mean: float, arm: int, rng: Generator) -> float:
        return float(rng.random() < mean)

    def quantiles(self, levels: Any, pulls: Any, total: Any, squares: Any) -> Any:
        a, b = self.priors()[:: int(self.sign)]
        return special.betaincinv(a + total, b + pulls - total, levels)

    def sigma(self, arm: Arm) -> float:
        return 0.5

    def posterior(self, arm: Arm) -> Posterior:
        (a, b), wins, losses = self.prior(arm), arm.total, arm.pulls - arm.total
        return gamma_shape(a + wins), gamma_shape(b + losses)

    def sample(self, posterior: Posterior, rng: Random) -> float:
        win, lose = rng.gammas(*posterior)
        return win / (win + lose)

    def upper_quantile(self, posterior: Posterior, tail: float, inverse: int) -> float:
        return call_special(inverse, (posterior[0][0], posterior[1][0], tail))

    def centre(self, posterior: Posterior) -> tuple[float, float]:
        (a, _), (b, _) = posterior
        return a / (a + b), a + b

    def variance_at(self, mean: float) -> tuple[float, float, float]:
        return mean * (1 - mean), 1 - 2 * mean, -1.0

    def anchor(self, mean: float) -> Anchor:
        return mean, log_positive(max(mean, 1e-300)), log_positive(max(1 - mean, 1e-300))

    def divergence(self, p: Anchor, q: Anchor) -> float:
        return p[0] * (p[1] - q[1]) + (1 - p[0]) * (p[2] - q[2])

    def rough_upper(self, mean: float, budget: float) -> float:
        return mean - (1 - mean) * expm1_moderate(-min(_first_guess(mean, budget), 100.0))

    def upper(self, p: Anchor, budget: float) -> float:
        mean, rest = p[0], 1 - p[0]
        y = _first_guess(mean, budget) - p[2]
        y -= _step(y, p, budget)[0]
        step, q = _step(y, p, budget)
        q -= (1 - q) * step * (1 + step * (1 / 2 + step * (1 / 6)))  # the last step is tiny
        return q if (rest > 0) & (budget > 0) else mean


def _first_guess(mean: float, budget: float) -> float:
    """Of how far y = -ln(1 - q) rises, in which the divergence is nearly linear.

    It is right to second order for small budgets, and to first order for large ones.
    """
    rest, tail = 1 - mean, (1 + mean) / 3 * budget
    return (budget - tail + math.sqrt(tail * tail + 2 * budget * mean * rest)) / rest


def _step(y: float, p: Anchor, budget: float) -> tuple[float, float]:
    """Halley's step down from y, and the q at y."""
    mean, log_mean, log_rest = p
    q = -expm1_moderate(-min(y, 100.0))
    excess = mean * (log_mean - log_positive(q)) + (1 - mean) * (log_rest + y) - budget
    return halley_step(excess * q * q, (q - mean) * q, mean * (1 - q)), q
