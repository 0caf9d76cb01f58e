"""Kullback-Leibler divergences, in nats. Arguments broadcast, as in NumPy."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from brazo._base.checks import LARGEST, distribution, numbers
from brazo._base.errors import InputError


def _excess(p: np.ndarray, q: np.ndarray, difference: np.ndarray) -> np.ndarray:
    """p ln(p / q) + q - p, given q - p. Near p = q a series avoids the cancellation."""
    with np.errstate(all="ignore"):
        x = difference / p
        series = p * x * x * np.polyval([1 / 6, -1 / 5, 1 / 4, -1 / 3, 1 / 2], x)
        near = np.where(abs(x) < 1e-3, series, p * (x - np.log1p(x)))
        far = p * (np.log(p) - np.log(q)) + difference
        return np.where(p == 0, q, np.where(abs(x) < 0.5, near, far))


def _plain(array: np.ndarray) -> Any:
    return float(array) if array.ndim == 0 else array


def kl_discrete(p: ArrayLike, q: ArrayLike) -> Any:
    """Return KL(p, q), in nats, for two lists of probabilities.

    It is infinite if q rules out something that p allows.

    Examples
    --------
    >>> round(float(bz.theory.kl_discrete([1, 0], [0.5, 0.5])), 3)
    0.693
    """
    p, q = distribution("p", p), distribution("q", q)
    if p.shape[-1] != q.shape[-1]:
        raise InputError(f"p has {p.shape[-1]} outcomes and q has {q.shape[-1]}; they must match.")
    return _plain(_excess(p, q, q - p).sum(-1))


def kl_bernoulli(p: ArrayLike, q: ArrayLike) -> Any:
    """Return KL(p, q), in nats, between Bernoulli distributions with means p and q.

    Examples
    --------
    >>> round(float(bz.theory.kl_bernoulli(0.3, 0.7)), 3)
    0.339
    """
    p, q = numbers("p", p, 0, 1), numbers("q", q, 0, 1)
    return _plain(_excess(p, q, q - p) + _excess(1 - p, 1 - q, p - q))


def kl_gaussian(p: ArrayLike, q: ArrayLike, sigma: ArrayLike = 1.0) -> Any:
    """Return KL(p, q), in nats, between normal distributions with means p and q and one `sigma`.

    Examples
    --------
    >>> float(bz.theory.kl_gaussian(0, 2, sigma=2))
    0.5
    """
    gap = (numbers("p", p) - numbers("q", q)) / numbers("sigma", sigma, 1 / LARGEST)
    with np.errstate(over="ignore"):
        return _plain(gap**2 / 2)


def kl_poisson(p: ArrayLike, q: ArrayLike) -> Any:
    """Return KL(p, q), in nats, between Poisson distributions with means p and q.

    Examples
    --------
    >>> round(float(bz.theory.kl_poisson(1, 2)), 3)
    0.307
    """
    p, q = numbers("p", p, 0), numbers("q", q, 0)
    return _plain(_excess(p, q, q - p))


def kl_exponential(p: ArrayLike, q: ArrayLike) -> Any:
    """Return KL(p, q), in nats, between exponential distributions with means (not rates) p and q.

    Examples
    --------
    >>> round(float(bz.theory.kl_exponential(1, 2)), 3)
    0.193
    """
    p, q = numbers("p", p, math.ulp(0)), numbers("q", q, math.ulp(0))
    return _plain(_excess(q, p, p - q) / q)
