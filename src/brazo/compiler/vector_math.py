"""log, exp and friends as short series, good to a few units in the last place.

A call to the C library stops a loop from vectorising; these inline instead.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from brazo.compiler import special, unchecked
from brazo.compiler.primitives import call_cython, fma, from_bits, loose_add, polynomial, to_bits

ONE = np.uint64(0x3FF0000000000000)
ROOT_HALF = np.uint64(0x3FE6A09E667F3BCD)
TWO_TO_52 = np.uint64(0x4330000000000000)
ROOT_START = np.uint64(0x5FE6EB50C7B537A9)
MANTISSA = np.uint64(2**52 - 1)
SMALLEST_NORMAL = 2.0**-1022
ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
LN2 = math.log(2)
LN2_REST = 2.3190468138462996e-17

ATANH = tuple(2 / (2 * k + 3) for k in range(9))
EXP = tuple(1 / math.factorial(k + 2) for k in range(12))
SIN = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(8))
COS = tuple((-1) ** k / math.factorial(2 * k) for k in range(9))


def log_positive(x: float) -> float:
    """ln x for a finite x of at least 2^-1022, from ln m = 2 atanh((m - 1) / (m + 1))."""
    shifted = to_bits(x) + (ONE - ROOT_HALF)
    exponent = from_bits((shifted >> 52) | TWO_TO_52) - (2.0**52 + 1023)
    m = from_bits((shifted & MANTISSA) + ROOT_HALF)
    s = (m - 1) / (m + 1)
    return fma(exponent, LN2, fma(s * s * s, polynomial(s * s, ATANH), s + s))


def log(x: float) -> float:
    x = float(x)
    tiny = x < SMALLEST_NORMAL
    usual = log_positive(x * 2.0**54 if tiny else x) - (54 * LN2 if tiny else 0.0)
    edge = -math.inf if x == 0 else (x if x > 0 else math.nan)
    return usual if (x > 0) & (x < math.inf) else edge


def log1p(x: float) -> float:
    y = 1.0 + x
    return log(y) + ((x - (y - 1)) / y if (y > 0) & (y < math.inf) else 0.0)


def _exp_parts(x: float) -> tuple[float, float]:
    """(2^(k - 1), e^r - 1), where x = k ln 2 + r. Half of 2^k cannot overflow."""
    rounded = fma(x, 1 / LN2, ROUNDER)
    k = rounded - ROUNDER
    r = fma(k, -LN2_REST, fma(k, -LN2, x))
    half_scale = from_bits((to_bits(rounded) + np.uint64(1022)) << 52)
    return half_scale, fma(r * r, polynomial(r, EXP), r)


def exp(x: float) -> float:
    """e^x, where results below 1e-307 are 0."""
    half_scale, rest = _exp_parts(x)
    return 0.0 if x < -707 else (math.inf if x > 710 else 2 * fma(half_scale, rest, half_scale))


def expm1_moderate(x: float) -> float:
    half_scale, rest = _exp_parts(x)
    return 2 * fma(half_scale, rest, half_scale - 0.5)


def expm1(x: float) -> float:
    return -1.0 if x < -707 else (math.inf if x > 710 else expm1_moderate(x))


def inverse_root(x: float) -> float:
    """Newton's method from a start good to 4%, which leaves the slow divider free."""
    y, half = from_bits(ROOT_START - (to_bits(float(x)) >> 1)), -0.5 * x
    y *= fma(half * y, y, 1.5)
    y *= fma(half * y, y, 1.5)
    y *= fma(half * y, y, 1.5)
    return fma(y, fma(half * y, y, 0.5), y)


def sin_cos(x: float) -> tuple[float, float]:
    """(sin x, cos x) for |x| <= pi / 4."""
    return x * polynomial(x * x, SIN), polynomial(x * x, COS)


REPLACEMENTS: dict[Any, Callable[..., float]] = {
    math.log: log,
    math.log1p: log1p,
    math.exp: exp,
    math.expm1: expm1,
    special.call_special: call_cython,
    unchecked.add_in_any_order: loose_add,
    unchecked.inverse_root: inverse_root,
    unchecked.polynomial: polynomial,
    unchecked.log_positive: log_positive,
    unchecked.expm1_moderate: expm1_moderate,
}
