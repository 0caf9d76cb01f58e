"""Thresholds for a trial's looks, from an alpha-spending function (Lan and DeMets, 1983).

The z statistics of successive looks are those of a Brownian motion. The density of the paths that
have not yet crossed is carried from look to look by numerical integration.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special

HIGHEST, POINTS = 8.0, 601


def obrien_fleming(fractions: np.ndarray, risk: float) -> np.ndarray:
    return np.asarray(2 * special.ndtr(special.ndtri(risk / 2) / np.sqrt(fractions)))


def pocock(fractions: np.ndarray, risk: float) -> np.ndarray:
    return np.asarray(risk * np.log1p((np.e - 1) * fractions))


SPENDING = {"obrien-fleming": obrien_fleming, "pocock": pocock}


def thresholds(spending: str, fractions: Sequence[float], risk: float) -> np.ndarray:
    """The z that each look must pass. `fractions` of the trial's size rise to 1, and `risk` is the
    chance of ever passing on one side when there is no difference.
    """
    spent = np.diff(SPENDING[spending](np.asarray(fractions), risk), prepend=0)
    places, masses, found = np.zeros(1), np.ones(1), []
    for fraction, step, allowed in zip(
        fractions, np.diff(fractions, prepend=0), spent, strict=True
    ):
        low, high = 0.0, HIGHEST * fraction**0.5
        for _ in range(40):
            middle = (low + high) / 2
            too_low = masses @ special.ndtr((places - middle) / step**0.5) > allowed
            low, high = (middle, high) if too_low else (low, middle)
        found.append(high / fraction**0.5)
        edges = np.linspace(-HIGHEST * fraction**0.5, high, POINTS)
        masses = np.diff(special.ndtr((edges[:, None] - places) / step**0.5) @ masses)
        places = (edges[1:] + edges[:-1]) / 2
    return np.array(found)
