"""Roughly how much longer an experiment with no fixed size has to run."""

import math
from typing import NamedTuple

import numpy as np

from brazo.stats.statistics import Statistics
from brazo.stats.verdict import Question, Verdict

NEGLIGIBLE = 0.02  # of the leader's mean, where no margin is given
FARTHEST = 100  # times the decisions so far, beyond which a guess means nothing


class Outlook(NamedTuple):
    more_needed: int | None = None  # decisions, if the differences stay as they are
    futile: bool = False  # whether every open difference is known to be too small to matter


def outlook(statistics: Statistics, verdict: Verdict, question: Question) -> Outlook:
    estimate, low, high = (
        part[verdict.rivals & ~verdict.beaten]
        for part in verdict.differences.oriented(question.sign)
    )
    if verdict.obstacle or not len(estimate) or not np.isfinite([estimate, low]).all():
        return Outlook()
    margin, closed = question.margin, statistics.tally.count.sum() + statistics.missing.sum()
    small = margin or NEGLIGIBLE * abs(statistics.tally.mean[verdict.leader])
    with np.errstate(all="ignore"):  # an interval narrows with the root of the size
        growth = (((estimate - low) / (estimate + (margin or 0)).clip(0)) ** 2).max()
    more = closed * (growth - 1) if 1 < growth < FARTHEST else None
    rounded = more and math.ceil(float(f"{more:.2g}"))
    return Outlook(rounded, bool(np.maximum(high, -low).max() < small))
