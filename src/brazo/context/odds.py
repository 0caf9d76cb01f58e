"""Each arm's chance of the highest draw from independent normal beliefs."""

import math

import numpy as np

REACH, STEP = 5.0, 0.3  # in standard deviations


def chance_of_top(means: np.ndarray, sds: np.ndarray, chances: np.ndarray) -> None:
    """Fill `chances`, up to a factor, to about 0.001. An arm with a mean of -inf takes no part.

    It is the midpoint rule, in steps that suit the narrowest belief still in reach.
    """
    level = end = -math.inf
    for arm in range(len(means)):
        level = max(level, means[arm] - REACH * sds[arm])
        end = max(end, means[arm] + REACH * sds[arm])
    while level < end:
        step = math.inf
        for arm in range(len(means)):
            if means[arm] + REACH * sds[arm] > level:
                step = min(step, STEP * sds[arm])
        step = max(step, 1e-15 * abs(level))
        middle, all_below = level + step / 2, step
        for arm in range(len(means)):
            if (z := (middle - means[arm]) / sds[arm]) < REACH:
                all_below *= _below(z)
        for arm in range(len(means)):
            if (z := (middle - means[arm]) / sds[arm]) < REACH:
                chances[arm] += all_below * math.exp(-z * z / 2) / (_below(z) * sds[arm])
        level += step


def _below(z: float) -> float:
    return 0.5 * math.erfc(-z / math.sqrt(2))
