"""A normal belief about one arm's weights, with its covariance kept as U D U'.

U is upper triangular with a unit diagonal, and D is diagonal. Bierman's (1977) update only ever
scales D by positive ratios, so no variance can turn negative, however collinear the features.

A belief is an array: the `size` weights, then D, then U in tiles of four by four, column by column.
A belief about more features extends each of the three.
"""

import numpy as np

from brazo.compiler.loop_hints import plain
from brazo.compiler.simd import (
    Simd,
    each_repeated,
    fused,
    last,
    load_simd,
    repeated,
    store_simd,
    sums_before,
    total,
    totals,
)


def triangle(size: int) -> int:
    return size * (size + 4) // 2


def set_prior(belief: np.ndarray, size: int, feature: int, variance: float) -> None:
    belief[size + feature] = variance
    belief[2 * size + triangle(feature & -4) + 4 * feature + (feature & 3)] = 1.0


def _column_sums(belief: np.ndarray, panel: int, x: np.ndarray, rows: int) -> Simd:
    """Four items of U' x."""
    a = b = c = d = repeated(0.0)
    for i in range(rows >> 2):
        plain()
        tile, part = panel + 16 * i, load_simd(x, 4 * i)
        a, b = fused(part, load_simd(belief, tile), a), fused(part, load_simd(belief, tile + 4), b)
        c, d = (
            fused(part, load_simd(belief, tile + 8), c),
            fused(part, load_simd(belief, tile + 12), d),
        )
    return totals((a, b, c, d))


def _sweep(belief: np.ndarray, at: int, moved: Simd, step: Simd, scaled: Simd) -> Simd:
    column = load_simd(belief, at)
    store_simd(belief, at, fused(moved, step, column))
    return fused(column, scaled, moved)


def forecast(belief: np.ndarray, size: int, x: np.ndarray, f: np.ndarray) -> tuple[float, float]:
    """The mean and variance of weights . x. It leaves U' x in `f`."""
    mean = variance = repeated(0.0)
    panel = 2 * size
    for vector in range(size >> 2):
        plain()
        j = 4 * vector
        sums = _column_sums(belief, panel, x, j + 4)
        store_simd(f, j, sums)
        variance = fused(sums * load_simd(belief, size + j), sums, variance)
        mean = fused(load_simd(belief, j), load_simd(x, j), mean)
        panel += 4 * (j + 4)
    return total(mean), total(variance)


def observe(belief: np.ndarray, size: int, f: np.ndarray, noise: float, gain: float) -> None:
    """After `forecast`, take in an observation of weights . x that has variance `noise`.

    The weights move by gain * covariance x, which is built up in the second half of `f`.
    """
    panel, passed = 2 * size, noise
    for vector in range(size >> 2):
        plain()
        j = 4 * vector
        sums, diagonal = load_simd(f, j), load_simd(belief, size + j)
        scaled = sums * diagonal
        before = repeated(passed) + sums_before(sums * scaled)
        after = fused(sums, scaled, before)
        store_simd(belief, size + j, diagonal * (before / after))
        store_simd(f, size + j, repeated(0.0))
        passed, steps = last(after), each_repeated((repeated(0.0) - sums) / before)
        gains = each_repeated(scaled)
        for i in range((j >> 2) + 1):
            plain()
            tile, moved = panel + 16 * i, load_simd(f, size + 4 * i)
            moved = _sweep(belief, tile, moved, steps[0], gains[0])
            moved = _sweep(belief, tile + 4, moved, steps[1], gains[1])
            moved = _sweep(belief, tile + 8, moved, steps[2], gains[2])
            store_simd(f, size + 4 * i, _sweep(belief, tile + 12, moved, steps[3], gains[3]))
        panel += 4 * (j + 4)
    for vector in range(size >> 2):
        plain()
        j = 4 * vector
        weights = fused(load_simd(f, size + j), repeated(gain), load_simd(belief, j))
        store_simd(belief, j, weights)
