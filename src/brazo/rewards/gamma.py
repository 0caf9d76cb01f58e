"""What the families with a Gamma posterior share. Their natural scale is the logarithm."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from brazo.rewards.family import Family, Posterior, stirling_error

if TYPE_CHECKING:
    from brazo.engine.random.draws import Random


class GammaFamily(Family):
    def natural_sample(self, posterior: Posterior, rng: Random) -> float:
        return signed_log(self.sign, self.sample(posterior, rng))

    def peak(self, posterior: Posterior) -> tuple[float, float, float]:
        sd, height = log_gamma_peak(posterior[0][0])
        return signed_log(self.sign, self.centre(posterior)[0]), sd, height


def signed_log(sign: float, mean: float) -> float:
    return sign * math.log(abs(mean))


def log_gamma_peak(shape: float) -> tuple[float, float]:
    """The sd and height that `peak` wants, for the logarithm of a Gamma variable."""
    height = math.sqrt(shape / (2 * math.pi)) * math.exp(-stirling_error(shape))
    return 1 / math.sqrt(shape), height if shape >= 1 else 0.0


def log_gamma_fall(shape: float, sign: float, y: float) -> tuple[float, float]:
    """`fall` for sign * ln(a Gamma variable)."""
    grown = math.expm1(sign * y)
    return shape * (grown - sign * y), sign * shape * grown
