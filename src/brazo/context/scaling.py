"""Puts each number on a common scale, learned from its own first values as they come.

Slot 0 is the intercept. Of the others, one that a request lacks holds NaN, and counts as 0; a
category that it has holds infinity, and counts as 1. State is four rows of `size` words.
"""

import math

import numpy as np

from brazo.compiler.loop_hints import narrow, plain
from brazo.compiler.primitives import select

ROWS = 4  # centre, 1 / standard deviation, count, sum of squared deviations
SETTLED = 1000  # values; after them only outliers move a scale, so that weights keep their meaning
FARTHEST = 5.0  # standard deviations; beyond it a value is an outlier and is pulled in


def scale(raw: np.ndarray, scales: np.ndarray, x: np.ndarray) -> None:
    centres, inverses = scales[0], scales[1]
    for j in range(len(x)):
        narrow()
        z = (raw[np.uint64(j)] - centres[np.uint64(j)]) * inverses[np.uint64(j)]
        within = select(z > FARTHEST, FARTHEST, select(z < -FARTHEST, -FARTHEST, z))
        x[np.uint64(j)] = select(z == math.inf, 1.0, select(math.isnan(z), 0.0, within))
    x[0] = 1.0


def learn_scale(raw: np.ndarray, scales: np.ndarray) -> None:
    centres, inverses, counts, squares = scales[0], scales[1], scales[2], scales[3]
    for slot in range(1, len(centres)):
        plain()
        j = np.uint64(slot)
        away = raw[j] - centres[j]
        usual = counts[j] >= SETTLED and inverses[j] > 0 and abs(away) * inverses[j] <= FARTHEST
        if usual or math.isnan(raw[j]):
            continue
        if raw[j] == math.inf:
            inverses[j] = 1.0
            continue
        if abs(away) * inverses[j] > 2 * FARTHEST:  # or one outlier would flatten the rest
            away = math.copysign(2 * FARTHEST / inverses[j], away)
        counts[j] += 1
        centres[j] += away / counts[j]
        squares[j] += away * away * (1 - 1 / counts[j])
        inverses[j] = math.sqrt(counts[j] / squares[j]) if squares[j] else 0.0
