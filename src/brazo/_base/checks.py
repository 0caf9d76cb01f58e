"""Checks on users' numbers, with messages that name the argument."""

import math
from numbers import Real
from typing import Any

import numpy as np

from brazo._base.errors import InputError

LARGEST = 1e100  # squares of rewards, summed over any horizon, must stay finite


def numbers(name: str, values: Any, low: float = -LARGEST, high: float = LARGEST) -> np.ndarray:
    """A new float array whose items all lie between `low` and `high`."""
    try:
        array = np.array(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be numbers, in rows of equal length ({error}).") from None
    outside = ~((array >= low) & (array <= high))
    if outside.any():
        raise InputError(f"{name} must be from {low:g} to {high:g}, not {array[outside][0]:g}.")
    return array


def number(name: str, value: Any, low: float = -LARGEST, high: float = LARGEST) -> float:
    if not isinstance(value, Real):
        raise InputError(f"{name} must be a number, not {value!r}.")
    return float(numbers(name, value, low, high))


def whole(name: str, value: Any, low: int = 1, high: int = 10**15) -> int:
    is_whole = isinstance(value, Real) and value * 0 == 0 and value == math.floor(value)
    if not is_whole or isinstance(value, bool) or not low <= value <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")
    return int(value)


def checked_seed(seed: Any) -> int:
    return whole("seed", seed, 0, 2**64 - 1)


def checked_alpha(alpha: Any) -> float:
    return number("alpha", alpha, 1e-12, 0.5)


def distribution(name: str, values: Any) -> np.ndarray:
    """Probabilities that sum to 1 along the last axis."""
    array = numbers(name, values, 0, 1)
    if array.ndim == 0 or not np.allclose(array.sum(-1), 1, rtol=0, atol=1e-6):
        raise InputError(f"{name} must be a list of probabilities that sum to 1.")
    return array
