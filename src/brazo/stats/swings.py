"""Periods whose differences swing far beyond chance, as those of two ad campaigns often do.

The rows of a period then share some luck, so the periods are the sample and not the rows.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from brazo.stats.contrasts import in_period
from brazo.stats.intervals import Intervals
from brazo.stats.statistics import Statistics
from brazo.stats.sums import ratio
from brazo.stats.verdict import Test

ALARM, SUSPICION, FEWEST_PERIODS = 1e-3, 0.25, 3
PEEKING = 8  # a t interval that is looked at after every period gets this fraction of the risk


class Swings(NamedTuple):
    """One arm against each arm."""

    found: np.ndarray
    error: np.ndarray  # of the difference, with periods as the sample
    freedom: np.ndarray
    widening: np.ndarray  # that error over the one from the rows


def swings(periods: np.ndarray, arm: int, binary: bool) -> Swings:
    """`periods` has sums of the shape (3, periods, arms)."""
    each = in_period(periods[:, :, [arm]], periods, binary)
    used, weight = each.weight > 1e-9, each.weight.sum(axis=0)
    away = used * (each.total - ratio(each.total.sum(axis=0), weight) * each.weight)
    squares, freedom = each.squares.sum(axis=0), used.sum(axis=0) - 1
    expected = np.maximum(each.squares, ratio(squares, weight) * each.weight)
    chance = special.chdtrc(freedom.clip(1), ratio(away**2, expected).sum(axis=0))
    between = ratio(away**2, 1 - ratio(each.weight, weight)).sum(axis=0)
    # A few swinging periods often agree by luck, so less is asked where the means themselves move.
    moving = _moving(periods) & (freedom >= FEWEST_PERIODS)
    found = (freedom + 1 >= FEWEST_PERIODS) & (chance < np.where(moving, SUSPICION, ALARM))
    widening = np.where(found, np.sqrt(ratio(between, squares)).clip(1), 1.0)
    return Swings(found, ratio(np.sqrt(between), weight), freedom.clip(1), widening)


def _moving(periods: np.ndarray) -> bool:
    """Whether the arms' own means differ between periods, by an analysis of variance."""
    counts, totals, squares = periods
    means = ratio(totals.sum(axis=0), counts.sum(axis=0))
    variances = ratio(squares.sum(axis=0), counts.sum(axis=0)) - means**2
    statistic = ratio((totals - counts * means) ** 2, counts * variances).sum()
    return bool(special.chdtrc(max((counts > 0).sum() - len(means), 1), statistic) < ALARM)


def allowing_for_swings(test: Test, periods: np.ndarray, once: bool) -> Test:
    """Where periods swing, the interval also covers Student's for the periods' differences."""

    def widened(statistics: Statistics, arm: Any, binary: bool, risk: float) -> Intervals:
        estimate, low, high = usual = test(statistics, arm, binary, risk)
        if not (seen := swings(periods, arm, binary)).found.any():
            return usual
        level = special.stdtrit(seen.freedom, risk if once else risk / PEEKING)
        reach = -level * seen.error * seen.found
        return Intervals(estimate, np.fmin(low, estimate - reach), np.fmax(high, estimate + reach))

    return widened
