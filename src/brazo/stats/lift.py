"""Differences as fractions of one arm's mean, with Fieller's intervals."""

import numpy as np

from brazo.stats.intervals import Intervals
from brazo.stats.sums import Tally, ratio


def independent_shares(tally: Tally, base: int) -> tuple[np.ndarray, np.ndarray]:
    """The `shares` of `lifts`, for arms that have units of their own."""
    errors = ratio(tally.variance, tally.count)
    share = ratio(errors[base], errors + errors[base])
    return share, -share


def lifts(gaps: Intervals, level: np.ndarray, shares: tuple[np.ndarray, np.ndarray]) -> Intervals:
    """`gaps` is each arm's mean less the base's, and `level` is the base's mean beside each arm.
    `shares` are the level's variance b and its covariance c with the gap, over the gap's variance.

    A lift L is ruled out when gap - L level is further from 0 than its own interval allows, which
    is the gap's with the variance multiplied by 1 - 2 c L + b L^2. So the lift's interval excludes
    0 exactly when the gap's does. It is open where the level may be 0.
    """
    b, c = shares
    with np.errstate(all="ignore"):
        lift = np.where(level > 0, gaps.estimate / level, np.nan)
        ends = []
        for side, end in ((-1, gaps.low), (1, gaps.high)):
            squared = ((end - gaps.estimate) / level) ** 2
            doubt = squared * b  # of the level, relative to itself
            root = np.sqrt(squared * (1 - 2 * c * lift + b * lift**2 - squared * (b - c * c)))
            found = (lift - squared * c + side * root) / (1 - doubt)
            ends.append(np.where(doubt < 1, found, np.nan))
    return Intervals(lift, *ends)
