"""Means and other figures without the noise that binary arithmetic leaves in their last digits."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from brazo._base.chunking import chunks, each_of

ROUNDING = 2 * math.ulp(1.0)  # the relative error of a few operations on decimals
SUMMING = 1e-12  # and of a long running sum


def denoised(value: float, error: float) -> float:
    """A much shorter decimal that is within `error` of the value, if there is one."""
    if not (math.isfinite(value) and math.isfinite(error) and error > 0):
        return float(value)
    short = round(float(value), -math.ceil(math.log10(error)) - 2) + 0.0
    return short if abs(short - value) <= error else float(value)


def all_denoised(values: ArrayLike, errors: ArrayLike) -> np.ndarray:
    return np.asarray(np.vectorize(denoised, otypes=[float])(values, errors))


def group_means(groups: np.ndarray, values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Equal means come out equal, whatever the groups' sizes and the order of their values."""
    size, parts = len(counts), chunks(len(values))
    sizes: Any = sum(
        each_of(lambda rows: np.bincount(groups[rows], abs(values[rows]), size), parts)
    )

    def in_two_parts(rows: slice) -> Any:
        some = groups[rows].astype(np.intp)
        coarse = _coarse(values[rows], sizes[some])
        return [np.bincount(some, part, size) for part in (coarse, values[rows] - coarse)]

    exact, rest = np.sum(each_of(in_two_parts, parts), axis=0)
    return all_denoised((exact + rest) / counts, ROUNDING * sizes / counts)


def mean(values: np.ndarray) -> Any:
    """Over the first axis, with the same care as `group_means`."""
    sizes = np.abs(values).sum(axis=0)
    coarse = _coarse(values, sizes)
    totals = coarse.sum(axis=0) + (values - coarse).sum(axis=0)
    return all_denoised(totals / len(values), ROUNDING * sizes / len(values))[()]


def _coarse(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The values cut to so few bits that sums up to `sizes` are exact. What is cut off is tiny."""
    shift = 4 * sizes
    return np.asarray((values + shift) - shift)
