"""Differences as fractions of one arm's mean, with Fieller's intervals."""

import numpy as np

from brazo.stats.intervals import Intervals
from brazo.stats.sums import Tally, ratio


def lifts(gaps: Intervals, level: np.ndarray, tally: Tally, base: int) -> Intervals:
    """`gaps` is each arm's mean less the base's, and `level` is the base's mean beside each arm.

    A lift L is ruled out when gap - L level is further from 0 than its own interval allows, which
    is the gap's with the base's part of the variance multiplied by (1 + L)^2. So the lift's
    interval excludes 0 exactly when the gap's does. It is open where the level may be 0.
    """
    errors = ratio(tally.variance, tally.count)
    share = ratio(errors[base], errors + errors[base])
    with np.errstate(all="ignore"):
        lift = np.where(level > 0, gaps.estimate / level, np.nan)
        ends = []
        for side, end in ((-1, gaps.low), (1, gaps.high)):
            squared = ((end - gaps.estimate) / level) ** 2
            doubt = squared * share  # of the level, relative to itself
            root = np.sqrt(doubt * (1 + lift) ** 2 + (squared - doubt) * (1 - doubt))
            ends.append(np.where(doubt < 1, (lift + doubt + side * root) / (1 - doubt), np.nan))
    return Intervals(lift, *ends)
