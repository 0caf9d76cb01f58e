"""A verdict's differences, by name and as lifts. A file and a live experiment show the same."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from brazo._base.rounding import ROUNDING, SUMMING, denoised
from brazo.presentation.document import finite
from brazo.stats.intervals import Intervals
from brazo.stats.lift import independent_shares, lifts
from brazo.stats.paired import Paired
from brazo.stats.statistics import Statistics
from brazo.stats.verdict import Question, Verdict


@dataclass
class Gap:
    """`arm`'s mean less that of `versus`, and the same as a fraction of the latter."""

    arm: str
    versus: str
    estimate: float
    low: float
    high: float
    relative: float
    relative_low: float
    relative_high: float
    versus_mean: float  # over the times when the two ran side by side
    p_value: float = math.nan

    def denoise(self, size: float, varies: bool) -> None:
        """`size` is that of the two means."""
        width = self.high - self.low
        self.estimate = denoised(self.estimate, ROUNDING * size + SUMMING * (finite(width) or 0))
        self.versus_mean = denoised(self.versus_mean, SUMMING * size)
        self.relative = denoised(self.relative, SUMMING) if self.estimate else 0 * self.relative
        if not varies and math.isfinite(width):  # the interval's width only allows for rounding
            self.low = self.high = self.estimate
            self.relative_low = self.relative_high = self.relative
        if self.versus_mean == 0:
            self.relative = self.relative_low = self.relative_high = math.nan


def gaps_of(
    statistics: Statistics,
    verdict: Verdict,
    question: Question,
    names: Sequence[str],
    fixed: bool = False,
) -> list[Gap]:
    """Every other arm against the control or, if there is none, against the leader."""
    base = int(verdict.leader if question.control is None else question.control)
    tally, gaps = statistics.tally, (verdict.from_control or verdict.differences).oriented(-1)
    level = np.full(len(names), tally.mean[base]) if fixed else statistics.comparisons.level(base)
    shares = independent_shares(tally, base)
    if isinstance(paired := statistics.comparisons, Paired):
        level, shares = paired.level(base), paired.variance_shares(base)
    level = level if tally.total[base] else 0 * level
    relative = lifts(gaps, level, shares)
    if question.binary:
        relative = Intervals(*(part.clip(-1) for part in relative))
    rows = np.stack([*gaps, *relative, level], axis=1).tolist()
    sizes, varies = (
        abs(tally.mean) + abs(tally.mean[base]),
        tally.deviations + tally.deviations[base] > 0,
    )
    found = [Gap(name, names[base], *row) for name, row in zip(names, rows, strict=True)]
    for gap, size, noisy in zip(found, sizes, varies, strict=True):
        gap.denoise(size, noisy or question.binary or not fixed)
    return found[:base] + found[base + 1 :]
