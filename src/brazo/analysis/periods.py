"""The lift in each period by itself, and a lead that has fallen from one period to another."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np
from scipy import special

from brazo.analysis.gaps import Gap
from brazo.presentation.document import plain
from brazo.stats.blocks import Blocks
from brazo.stats.changes import FEWEST
from brazo.stats.contrasts import Contrast
from brazo.stats.intervals import Intervals
from brazo.stats.lift import independent_shares, lifts
from brazo.stats.looks import DAY, Looks
from brazo.stats.statistics import Pairs
from brazo.stats.sums import Tally, ratio
from brazo.stats.verdict import Question

MOST_PERIODS = 31


@dataclass
class Period:
    start: str
    n: int
    differences: list[Gap]  # each interval is for this period alone, and one look

    def facts(self) -> dict[str, Any]:
        return {"start": self.start, "n": self.n, "differences": list(map(plain, self.differences))}


@dataclass
class Change:
    arm: str  # whose lead fell
    versus: str
    start: str  # of the period after the fall
    restarted: bool  # whether the figures and the claims are of the data since then


def time_label(time: float, by_hour: bool = True) -> str:
    return format(datetime.fromtimestamp(time, UTC), "%Y-%m-%d %H:%M" if by_hour else "%Y-%m-%d")


def periods_of(
    starts: Sequence[str],
    names: Sequence[str],
    base: int,
    contrast: Contrast,
    levels: np.ndarray,
    counts: np.ndarray,
    question: Question,
) -> list[Period]:
    """Each array has a row for each period. `levels` has the base's mean beside each arm."""
    if len(starts) < 2:
        return []
    met = contrast.weight > 1e-9
    estimate = np.where(met, ratio(-contrast.total, contrast.weight), np.nan)
    reach = -special.ndtri(question.alpha / 2) * ratio(
        np.sqrt(contrast.squares.clip(0)), contrast.weight
    )
    reach = np.where((contrast.weight >= FEWEST) & (reach > 0), reach, math.inf)
    periods = []
    for k, start in enumerate(starts):
        gaps = Intervals(estimate[k], estimate[k] - reach[k], estimate[k] + reach[k])
        alike = Tally(counts[k], counts[k], counts[k])  # equal variances, so only sizes matter
        relative = np.array(lifts(gaps, levels[k], independent_shares(alike, base)))
        if question.binary:
            relative = relative.clip(-1)
        rows = np.stack([*gaps, *relative, levels[k]], axis=1).tolist()
        others = [arm for arm in np.flatnonzero(met[k]).tolist() if arm != base]
        differences = [Gap(names[arm], names[base], *rows[arm]) for arm in others]
        periods.append(Period(start, round(counts[k].sum()), differences))
    return periods


def live_periods(
    blocks: Blocks,
    running: Pairs,
    counts: np.ndarray,
    looks: Looks,
    names: Sequence[str],
    base: int,
    question: Question,
) -> list[Period]:
    """By hours while the experiment is young, then by days, and then by whole weeks."""
    times = looks.periods(blocks.first_time)
    by_hour = bool(looks.hourly(blocks.last_time).all())
    if not by_hour:
        times = times // DAY * DAY
    length = 3600 if by_hour else DAY
    if (needed := ((times[-1] - times[0]) // length + 1) / MOST_PERIODS) > 1:
        length *= math.ceil(needed) if by_hour else 7 * math.ceil(needed / 7)
    times = times[0] + (times - times[0]) // length * length
    lasts = np.flatnonzero(np.diff(times, append=np.inf) > 0)

    def each(cumulative: np.ndarray) -> np.ndarray:
        return np.diff(cumulative[lasts], axis=0, prepend=0)

    sums = running.against(np.full(len(times), base), False)
    contrast = Contrast(each(sums.total), each(sums.weight), each(sums.squares))
    levels = ratio(each(running.paid[:, base]), each(running.present[:, base]))
    starts = [time_label(time, by_hour) for time in times[lasts]]
    return periods_of(starts, names, base, contrast, levels, each(counts), question)
