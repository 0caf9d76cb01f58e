"""A normal belief about one arm's weights, with its covariance kept as U D U'.

U is upper triangular with a unit diagonal, and D is diagonal. Bierman's (1977) update only ever
scales D by positive ratios, so no variance can turn negative, however collinear the features.

In memory: the `size` weights, then D, then U in tiles of four by four, column by column. A belief
about more features extends each of the three. Every argument but `memory` is a place in it.
"""

import numpy as np

from brazo.compiler.loop_hints import plain
from brazo.compiler.simd import (
    Quad,
    each_repeated,
    fused,
    last,
    put_quad,
    quad_at,
    repeated,
    sums_before,
    total,
    totals,
)


def triangle(size: int) -> int:
    return size * (size + 4) // 2


def set_prior(memory: np.ndarray, belief: int, size: int, feature: int, variance: float) -> None:
    memory[belief + size + feature] = variance
    memory[belief + 2 * size + triangle(feature & -4) + 4 * feature + (feature & 3)] = 1.0


def _column_sums(memory: np.ndarray, panel: int, x: int, rows: int) -> Quad:
    """Four items of U' x."""
    a = b = c = d = repeated(0.0)
    for i in range(rows >> 2):
        plain()
        tile, part = panel + 16 * i, quad_at(memory, x + 4 * i)
        a, b = fused(part, quad_at(memory, tile), a), fused(part, quad_at(memory, tile + 4), b)
        c, d = fused(part, quad_at(memory, tile + 8), c), fused(part, quad_at(memory, tile + 12), d)
    return totals((a, b, c, d))


def _sweep(memory: np.ndarray, at: int, moved: Quad, step: Quad, scaled: Quad) -> Quad:
    column = quad_at(memory, at)
    put_quad(memory, at, fused(moved, step, column))
    return fused(column, scaled, moved)


def forecast(memory: np.ndarray, belief: int, size: int, x: int, f: int) -> tuple[float, float]:
    """The mean and variance of weights . x. It leaves U' x at `f`."""
    mean = variance = repeated(0.0)
    panel = belief + 2 * size
    for quad in range(size >> 2):
        plain()
        j = 4 * quad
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
    for quad in range(size >> 2):
        plain()
        j = 4 * quad
        sums, diagonal = quad_at(memory, f + j), quad_at(memory, belief + size + j)
        scaled = sums * diagonal
        before = repeated(passed) + sums_before(sums * scaled)
        after = fused(sums, scaled, before)
        put_quad(memory, belief + size + j, diagonal * (before / after))
        put_quad(memory, move + j, repeated(0.0))
        passed, steps = last(after), each_repeated((repeated(0.0) - sums) / before)
        gains = each_repeated(scaled)
        for i in range((j >> 2) + 1):
            plain()
            tile, moved = panel + 16 * i, quad_at(memory, move + 4 * i)
            moved = _sweep(memory, tile, moved, steps[0], gains[0])
            moved = _sweep(memory, tile + 4, moved, steps[1], gains[1])
            moved = _sweep(memory, tile + 8, moved, steps[2], gains[2])
            put_quad(memory, move + 4 * i, _sweep(memory, tile + 12, moved, steps[3], gains[3]))
        panel += 4 * (j + 4)
    for quad in range(size >> 2):
        plain()
        j = 4 * quad
        weights = fused(quad_at(memory, move + j), repeated(gain), quad_at(memory, belief + j))
        put_quad(memory, belief + j, weights)
