"""Each arm's chance of the highest draw from independent normal beliefs."""

import math

import numpy as np

lazy from brazo.engine import Run

REACH, STEP = 5.0, 0.3  # in standard deviations


def probability_top(
    run: Run, means: np.ndarray, sds: np.ndarray, scale: float, probabilities: np.ndarray
) -> None:
    """Fill `chances` for the arms on offer, up to a factor, with each sd times `scale`.

    It is the midpoint rule, in steps that suit the narrowest belief still in reach.
    """
    level = end = -math.inf
    for arm in range(run.arms):
        if run.offered(arm):
            level = max(level, means[arm] - REACH * scale * sds[arm])
            end = max(end, means[arm] + REACH * scale * sds[arm])
    while level < end:
        step = end - level
        for arm in range(run.arms):
            if run.offered(arm) and means[arm] + REACH * scale * sds[arm] > level:
                step = min(step, STEP * scale * sds[arm])
        step = max(step, 1e-15 * abs(level), 1e-300)
        middle, all_below = level + step / 2, step
        for arm in range(run.arms):
            z = (middle - means[arm]) / (scale * sds[arm])
            if run.offered(arm) and z < REACH:
                all_below *= _below(z)
        for arm in range(run.arms):
            z = (middle - means[arm]) / (scale * sds[arm])
            if run.offered(arm) and z < REACH:
                probabilities[arm] += all_below * math.exp(-z * z / 2) / (_below(z) * sds[arm])
        level += step


def _below(z: float) -> float:
    return 0.5 * math.erfc(-z / math.sqrt(2))
