"""Functions that compile to faster code than `math`'s by trusting their argument's range."""

import math


def log_positive(x: float) -> float:
    """ln x, for a finite x of at least 1e-307."""
    return math.log(x)


def expm1_moderate(x: float) -> float:
    """e^x - 1, for |x| below 700."""
    return math.expm1(x)


def polynomial(x: float, coefficients: tuple[float, ...]) -> float:
    """c0 + c1 x + c2 x^2 + ..."""
    return sum(c * x**k for k, c in enumerate(coefficients))


def inverse_root(x: float) -> float:
    """1 / sqrt(x), for a finite x of at least 1e-307."""
    return 1 / math.sqrt(x)


def add_in_any_order(total: float, term: float) -> float:
    """For a long sum whose last digits do not matter, so that its loop can vectorise."""
    return total + term
