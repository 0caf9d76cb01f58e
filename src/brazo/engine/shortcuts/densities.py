"""Each family's posterior on its natural scale, which rises with the mean and makes the density
log-concave. That lets Thompson sampling skip most of its draws.
"""

import math
from typing import Any

from brazo.compiler.annotations import Compiled
from brazo.compiler.unchecked import expm1_moderate, log_positive, polynomial

# x (ln Gamma(x) - Stirling's formula) as a polynomial in 1 / x: a Chebyshev fit for x >= 1.
STIRLING = (
    0.083333333333382,
    -2.49807282119729e-11,
    -0.0027777756284889845,
    -7.377564873444893e-08,
    0.0007949913954632044,
    -1.4816347803822423e-05,
    -0.0004876049499599624,
    -0.0005361168398894123,
    0.002697288307944722,
    -0.004352903071961931,
    0.004251427645758193,
    -0.002739898220411069,
    0.0011392724149242057,
    -0.0002711728807961754,
    2.3793488552787314e-05,
    1.7219492526871776e-06,
)


def stirling_error(x: float) -> float:
    return polynomial(1 / x, STIRLING) / x


class Density(Compiled):
    """That of a normal posterior, given as its mean and standard deviation."""

    def __init__(self, family: Any) -> None:
        self.family = family

    def sample(self, posterior: Any, rng: Any) -> float:
        return float(self.family.sample(posterior, rng))

    def peak(self, posterior: Any) -> tuple[float, float, float]:
        """The mode, a rough standard deviation, and the density at the mode, or 0 if unknown."""
        return posterior[0], posterior[1], (2 * math.pi) ** -0.5 / posterior[1]

    def fall(self, posterior: Any, y: float) -> tuple[float, float]:
        """How far the log density at the mode plus y is below the peak's, and that fall's slope."""
        z = y / posterior[1]
        return z * z / 2, z / posterior[1]


class BetaDensity(Density):
    """The natural scale is the log-odds."""

    def sample(self, posterior: Any, rng: Any) -> float:
        win, lose = rng.gammas(*posterior)
        return log_positive(min(max(win / lose, 1e-300), 1e300))

    def peak(self, posterior: Any) -> tuple[float, float, float]:
        (a, _), (b, _) = posterior
        error = stirling_error(a + b) - stirling_error(a) - stirling_error(b)
        sharpness = math.sqrt(a * b / (a + b))
        height = sharpness * (1 + expm1_moderate(error)) * (2 * math.pi) ** -0.5
        return log_positive(a / b), 1 / sharpness, height if min(a, b) >= 1 else 0.0

    def fall(self, posterior: Any, y: float) -> tuple[float, float]:
        (a, _), (b, _) = posterior
        grown = a / (a + b) * expm1_moderate(min(y, 600.0))
        return (a + b) * log_positive(1 + grown) - a * y, b * grown / (1 + grown)


class GammaDensity(Density):
    """The natural scale is the logarithm. An exponential arm's Gamma variable is 1 / mean."""

    def __init__(self, family: Any) -> None:
        self.family = family
        self.direction = -family.sign if family.name == "exponential" else family.sign

    def natural(self, mean: float) -> float:
        return float(self.family.sign * math.log(abs(mean)))

    def sample(self, posterior: Any, rng: Any) -> float:
        return self.natural(self.family.sample(posterior, rng))

    def peak(self, posterior: Any) -> tuple[float, float, float]:
        shape, mode = posterior[0][0], self.natural(self.family.centre(posterior)[0])
        height = math.sqrt(shape / (2 * math.pi)) * math.exp(-stirling_error(shape))
        return mode, 1 / math.sqrt(shape), height if shape >= 1 else 0.0

    def fall(self, posterior: Any, y: float) -> tuple[float, float]:
        shape, grown = posterior[0][0], math.expm1(self.direction * y)
        return shape * (grown - self.direction * y), self.direction * shape * grown


def density_for(family: Any) -> Density:
    kinds = {"Bernoulli": BetaDensity, "Poisson": GammaDensity, "exponential": GammaDensity}
    return kinds.get(family.name, Density)(family)
