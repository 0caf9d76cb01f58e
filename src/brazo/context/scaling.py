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


def scale(memory: np.ndarray, raw: int, state: int, size: int, x: int) -> None:
    for j in range(size):
        narrow()
        value, centre = memory[np.uint64(raw + j)], memory[np.uint64(state + j)]
        z = (value - centre) * memory[np.uint64(state + size + j)]
        within = select(z > FARTHEST, FARTHEST, select(z < -FARTHEST, -FARTHEST, z))
        memory[np.uint64(x + j)] = select(z == math.inf, 1.0, select(math.isnan(z), 0.0, within))
    memory[x] = 1.0


def learn_scale(memory: np.ndarray, raw: int, state: int, size: int) -> None:
    for j in range(1, size):
        plain()
        value, at = memory[np.uint64(raw + j)], np.uint64(state + j)
        inverse, count, squares = (
            at + np.uint64(size),
            at + np.uint64(2 * size),
            at + np.uint64(3 * size),
        )
        away = value - memory[at]
        usual = (
            memory[count] >= SETTLED
            and memory[inverse] > 0
            and abs(away) * memory[inverse] <= FARTHEST
        )
        if usual or math.isnan(value):
            continue
        if value == math.inf:
            memory[inverse] = 1.0
            continue
        if abs(away) * memory[inverse] > 2 * FARTHEST:  # or one outlier would flatten the rest
            away = math.copysign(2 * FARTHEST / memory[inverse], away)
        memory[count] += 1
        memory[at] += away / memory[count]
        memory[squares] += away * away * (1 - 1 / memory[count])
        memory[inverse] = math.sqrt(memory[count] / memory[squares]) if memory[squares] else 0.0
