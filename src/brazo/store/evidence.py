"""What an experiment's closed decisions show about one metric."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from brazo._base.checks import LARGEST
from brazo.stats.arrivals import DOUBLINGS, Arrivals
from brazo.stats.statistics import Centres, Statistics
from brazo.stats.sums import Tally, ratio
from brazo.stats.verdict import Late
from brazo.store.rows import Rows
from brazo.store.settings import Settings

# An arm whose rewards have not begun to tail off may only be slow. For this many seconds, it may
# yet earn any amount, or convert at this rate.
GRACE, GRACE_RATE = 86_400, 0.5


@dataclass
class Evidence:
    """It depends on the stored decisions alone, so it can be built again from them."""

    statistics: Statistics
    with_late: Statistics | None  # None until a reward has come late
    centres: Centres
    arrivals: Arrivals
    holdout: Tally
    total_time: np.ndarray  # the sum of the times of each arm's decisions
    last_time: float = 0.0

    @classmethod
    def empty(cls, arms: int) -> Self:
        arrivals = Arrivals(*np.zeros((2, len(DOUBLINGS), arms)))

        return cls(
            Statistics.empty(arms), None, Centres(), arrivals, Tally.empty(arms), np.zeros(arms)
        )

    def close(self, rows: Rows, settings: Settings) -> None:
        """Take in the next decisions, in order."""
        size, rewards = len(self.total_time), counted(rows, settings)
        centres = self.centres.take(rewards, settings.binary)
        added = Statistics.of(rows.arm, rewards, rows.probabilities, centres)
        self.statistics += added
        self.with_late = self.with_late and self.with_late + added
        if (held := (rows.holdout > 0) & ~np.isnan(rewards)).any():
            self.holdout += Tally.of(rows.arm[held], rewards[held], size)
        self.total_time += np.bincount(rows.arm, rows.time, size)
        self.last_time = float(rows.time[-1])
        self.note_arrivals(rows[~np.isnan(rows.delay)], settings)

    def note_arrivals(self, rows: Rows, settings: Settings) -> None:
        """Take in when closed decisions got their rewards, and the rewards that came late."""
        size, delays = len(self.total_time), rows.delay / settings.window
        if len(rows) and not settings.leaves_out_silence:
            self.arrivals += Arrivals.of(rows.arm, delays, rows.reward - settings.silence, size)
        if len(late := rows[rows.delay >= settings.window]):
            came, silent = (
                Statistics.of(late.arm, rewards, late.probabilities, self.centres.current)
                for rewards in (late.reward, counted(late, settings))
            )
            self.with_late = (self.with_late or self.statistics) + came - silent

    def due(self, settings: Settings, now: float) -> np.ndarray:
        """How much each arm's mean may yet gain from rewards that are still on their way."""
        count, youngest = self.statistics.tally.count, now - self.last_time
        # That of evenly spread decisions of the same mean age, so a few early ones hardly matter.
        oldest = np.maximum(2 * (now - ratio(self.total_time, count)) - youngest, youngest)
        due = self.arrivals.still_due(oldest / settings.window, youngest / settings.window)
        settled = self.arrivals.settled(oldest / settings.window)
        in_grace = settled.any() & ~settled & (oldest < max(GRACE, 2 * settings.window))
        return np.where(in_grace, GRACE_RATE if settings.binary else LARGEST, ratio(due, count))

    def late(self, settings: Settings, now: float) -> Late | None:
        due = self.due(settings, now)
        return Late(self.with_late or self.statistics, due) if self.with_late or due.any() else None


def counted(rows: Rows, settings: Settings) -> np.ndarray:
    """Each decision's reward if it came within the window, and else what silence means."""
    silence = np.nan if settings.leaves_out_silence else settings.silence
    return np.where(np.isnan(rows.reward) | (rows.delay >= settings.window), silence, rows.reward)
