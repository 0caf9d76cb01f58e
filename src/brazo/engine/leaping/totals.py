"""The sum of many rewards in one draw, and how far its running total can stray on the way."""

import math
from typing import Any

from brazo.compiler.annotations import Compiled, apart

RISK = 1e-22  # of one leap's bound for one arm, or of one posterior draw
SURPRISE = -math.log(RISK)
FEW_SUCCESSES = 12


@apart
def binomial(count: float, chance: float, rng: Any) -> float:
    """Split at an order statistic near the mean (Relles, 1972), until few successes are left."""
    found, sign = 0.0, 1.0
    while True:
        if chance > 0.5:  # count the failures instead
            found, sign, chance = found + sign * count, -sign, 1 - chance
        if not count * chance >= FEW_SUCCESSES:
            return found + sign * _few(count, chance, rng)
        rank = float(math.floor(count * chance))
        split = rng.beta(rank, count + 1 - rank)
        if split <= chance:
            found, count, chance = found + sign * rank, count - rank, (chance - split) / (1 - split)
        else:
            count, chance = rank - 1, chance / split


def _few(count: float, chance: float, rng: Any) -> float:
    if count == 1:
        return 1.0 if rng.uniform() < chance else 0.0
    found, tried = 0.0, wait(chance, rng) + 1
    while tried <= count:
        found, tried = found + 1, tried + wait(chance, rng) + 1
    return found


def wait(chance: float, rng: Any) -> float:
    """How many tries fail before the first success."""
    tries = rng.exponential() / -math.log1p(-chance) if chance > 0 else math.inf
    return float(math.floor(tries)) if tries < 1e18 else math.inf


class Totals(Compiled):
    """For normal rewards. Means and sums are in the user's own sign."""

    def __init__(self, family: Any) -> None:
        self.family = family

    def spread(self, mean: float, arm: int) -> tuple[float, float]:
        """A reward's variance, and the scale of its tail in Bernstein's inequality."""
        return self.family.sigmas[arm] ** 2, 0.0

    def limit(self, mean: float, upward: bool) -> float:
        """The furthest that one reward can be from its mean, on that side."""
        return math.inf

    def draw(self, mean: float, arm: int, count: float, rng: Any) -> float:
        return float(rng.normal(count * mean, self.family.sigmas[arm] * math.sqrt(count)))

    def stray(self, mean: float, arm: int, count: float, upward: bool) -> float:
        """Within `count` rewards, the running total keeps this near its mean, on that side."""
        variance, scale = self.spread(mean, arm)
        bernstein = math.sqrt(2 * count * variance * SURPRISE) + scale * SURPRISE
        return min(bernstein, count * self.limit(mean, upward))


class BernoulliTotals(Totals):
    def spread(self, mean: float, arm: int) -> tuple[float, float]:
        return mean * (1 - mean), 1 / 3

    def limit(self, mean: float, upward: bool) -> float:
        return (1 - mean if upward else mean) * (0 < mean < 1)

    def draw(self, mean: float, arm: int, count: float, rng: Any) -> float:
        return binomial(count, mean, rng)


class PoissonTotals(Totals):
    def spread(self, mean: float, arm: int) -> tuple[float, float]:
        return mean, (mean > 0) / 3

    def limit(self, mean: float, upward: bool) -> float:
        return math.inf if upward else mean

    def draw(self, mean: float, arm: int, count: float, rng: Any) -> float:
        return float(rng.poisson(count * mean))


class ExponentialTotals(PoissonTotals):
    def spread(self, mean: float, arm: int) -> tuple[float, float]:
        return mean * mean, mean

    def draw(self, mean: float, arm: int, count: float, rng: Any) -> float:
        return float(mean * rng.gamma(count))


TOTALS: dict[str, type[Totals]] = {
    "Bernoulli": BernoulliTotals,
    "Gaussian": Totals,
    "Poisson": PoissonTotals,
    "exponential": ExponentialTotals,
}
