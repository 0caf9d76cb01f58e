"""A normal belief about one arm's weights, with its covariance kept as U D U'.

U is upper triangular with a unit diagonal, and D is diagonal. Bierman's (1977) update only ever
scales D by positive ratios, so no variance can turn negative, however collinear the features.

In memory: the `size` weights, then D, then U in panels of four columns, row by row. A belief
about more features extends each of the three. Every argument but `memory` is a place in it.
"""

import numpy as np

from brazo.engine.quads import (
    Quad,
    fused,
    last,
    put_quad,
    quad_at,
    repeated,
    repeated_at,
    sums_before,
    total,
)


def triangle(size: int) -> int:
    return size * (size + 4) // 2


def set_prior(memory: np.ndarray, belief: int, size: int, feature: int, variance: float) -> None:
    memory[belief + size + feature] = variance
    memory[belief + 2 * size + triangle(feature & -4) + 4 * feature + (feature & 3)] = 1.0


def _column_sums(memory: np.ndarray, panel: int, x: int, rows: int) -> Quad:
    """Four items of U' x."""
    a = b = c = d = repeated(0.0)
    for i in range(0, rows, 4):
        at = panel + 4 * i
        a = fused(repeated_at(memory, x + i), quad_at(memory, at), a)
        b = fused(repeated_at(memory, x + i + 1), quad_at(memory, at + 4), b)
        c = fused(repeated_at(memory, x + i + 2), quad_at(memory, at + 8), c)
        d = fused(repeated_at(memory, x + i + 3), quad_at(memory, at + 12), d)
    return (a + b) + (c + d)


def forecast(memory: np.ndarray, belief: int, size: int, x: int, f: int) -> tuple[float, float]:
    """The mean and variance of weights . x. It leaves U' x at `f`."""
    mean = variance = repeated(0.0)
    panel = belief + 2 * size
    for j in range(0, size, 4):
        sums = _column_sums(memory, panel, x, j + 4)
        put_quad(memory, f + j, sums)
        variance = fused(sums * quad_at(memory, belief + size + j), sums, variance)
        mean = fused(quad_at(memory, belief + j), quad_at(memory, x + j), mean)
        panel += 4 * (j + 4)
    return total(mean), total(variance)


def observe(memory: np.ndarray, belief: int, size: int, f: int, noise: float, gain: float) -> None:
    """After `forecast`, take in an observation of weights . x that has variance `noise`.

    The weights move by gain * covariance x, which is built up in the `size` words after `f`.
    """
    move, panel, passed = f + size, belief + 2 * size, noise
    for j in range(0, size, 4):
        sums, diagonal = quad_at(memory, f + j), quad_at(memory, belief + size + j)
        scaled = sums * diagonal
        before = repeated(passed) + sums_before(sums * scaled)
        after = fused(sums, scaled, before)
        put_quad(memory, belief + size + j, diagonal * (before / after))
        put_quad(memory, move + j, repeated(0.0))
        passed, step = last(after), sums / before
        for i in range(j + 4):
            row = quad_at(memory, panel + 4 * i)
            moved = repeated_at(memory, move + i) + sums_before(row * scaled)
            put_quad(memory, panel + 4 * i, row - moved * step)
            memory[np.uint64(move + i)] = last(fused(row, scaled, moved))
        panel += 4 * (j + 4)
    for j in range(0, size, 4):
        weights = fused(quad_at(memory, move + j), repeated(gain), quad_at(memory, belief + j))
        put_quad(memory, belief + j, weights)
