"""Thompson sampling's probabilities by quadrature, where a few arms make that cheap."""

from typing import Any

import numpy as np
from scipy import special

from brazo.rewards.family import Family

MOST_ARMS = 24
_EDGES = (1 - np.cos(np.linspace(0, np.pi, 129))) / 2  # finer in the tails
_LEVELS = (_EDGES[1:] + _EDGES[:-1]) / 2
# A posterior with a smaller shape than this piles up at an end, nearer than a float can tell.
SMALL_SHAPE, TINY = 0.5, 1e-30


def probability_best(family: Family, pulls: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """`totals` are oriented. The error is about 1e-5, and under 1e-3 with a very weak prior."""
    own = np.maximum(
        family.sign * (totals - family.offset * pulls), -np.inf if family.name == "Gaussian" else 0
    )
    levels, weights = _LEVELS, np.diff(_EDGES)
    if _least_shape(family, pulls, own) < SMALL_SHAPE:
        levels, weights = (np.arange(2000) + 0.5) / 2000, np.ones(2000)
        points = _log_quantiles(family, levels[:, None], pulls, own)
    else:
        points = family.quantiles(levels[:, None], pulls, own, None)
    points = (family.sign * points.T)[:, :: int(family.sign)]
    below = np.stack([np.interp(points, rival, levels, 0, 1) for rival in points])
    below[np.diag_indices(len(points))] = 1
    probabilities = below.prod(axis=0) @ weights
    return np.asarray(probabilities / probabilities.sum())


def _least_shape(family: Family, pulls: np.ndarray, total: np.ndarray) -> float:
    if family.binary:
        return min(family.prior_a, family.prior_b) + float(np.minimum(total, pulls - total).min())
    events = {"Poisson": total, "exponential": pulls}.get(family.name, np.full(1, np.inf))
    return family.prior_a + float(events.min())


def _log_quantiles(family: Family, levels: np.ndarray, pulls: Any, total: Any) -> Any:
    """Of a mean's logarithm, or of a rate's log-odds."""
    if family.binary:
        a, b = (family.prior_a, family.prior_b)[:: int(family.sign)]
        wins, losses = a + total, b + (pulls - total).clip(0)
        return _log_beta(wins, losses, levels) - _log_beta(losses, wins, 1 - levels)
    if family.name == "Poisson":
        return _log_gamma(family.prior_a + total, levels) - np.log(family.prior_b + pulls)
    return np.log(family.prior_b + total) - _log_gamma(family.prior_a + pulls, 1 - levels)


def _log_beta(a: Any, b: Any, levels: Any) -> Any:
    """Near 0, the distribution function is x^a / (a B(a, b))."""
    near_zero = (np.log(levels * a) + special.betaln(a, b)) / a
    usual = np.log(special.betaincinv(a, b, levels).clip(TINY))
    return np.where(near_zero < np.log(TINY), near_zero, usual)


def _log_gamma(shape: Any, levels: Any) -> Any:
    """Near 0, the distribution function is x^shape / Gamma(shape + 1)."""
    near_zero = (np.log(levels) + special.gammaln(shape + 1)) / shape
    usual = np.log(special.gammaincinv(shape, levels).clip(TINY))
    return np.where(near_zero < np.log(TINY), near_zero, usual)
