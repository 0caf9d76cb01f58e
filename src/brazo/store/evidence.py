"""What an experiment's closed decisions show about one metric."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from brazo._base.checks import LARGEST
from brazo.stats.arrivals import DOUBLINGS, Arrivals
from brazo.stats.gains import Gains
from brazo.stats.statistics import Centres, Statistics
from brazo.stats.sums import Tally, ratio
from brazo.stats.verdict import Doubts
from brazo.store.rows import Rows
from brazo.store.settings import Settings

# An arm whose rewards have not begun to tail off may only be slow. For this many seconds, it may
# yet earn any amount, or convert at this rate.
GRACE, GRACE_RATE = 86_400, 0.5
READINGS = ("with_late", "without_repeats")


@dataclass
class Evidence:
    """It depends on the stored decisions alone, so it can be built again from them."""

    statistics: Statistics
    with_late: Statistics | None  # each of these two is None until it differs
    without_repeats: Statistics | None
    centres: Centres
    arrivals: Arrivals
    holdout: Tally
    gains: Gains  # only where arms are chosen by context
    total_time: np.ndarray  # the sum of the times of each arm's decisions
    last_time: float = 0.0
    watched_from: Statistics | None = None  # as they stood when a winner was last confirmed

    @classmethod
    def empty(cls, arms: int) -> Self:
        arrivals = Arrivals(*np.zeros((2, len(DOUBLINGS), arms)))
        return cls(
            Statistics.empty(arms),
            None,
            None,
            Centres(),
            arrivals,
            Tally.empty(arms),
            Gains.empty(arms),
            np.zeros(arms),
        )

    def close(self, rows: Rows, settings: Settings, by_context: bool) -> None:
        """Take in the next decisions, in order."""
        rewards = counted(rows.reward, settings)
        centres = self.centres.take(rewards, settings.binary)
        added = Statistics.of(rows.arm, rewards, rows.probabilities, centres)
        self.statistics += added
        for name in READINGS:
            setattr(self, name, (reading := getattr(self, name)) and reading + added)
        self.holdout += self._held_out(rows, rewards)
        if by_context:
            self._add_gains(rows, centres, settings)
        self.total_time += np.bincount(rows.arm, rows.time, len(self.total_time))
        self.last_time = float(rows.time[-1])
        self._revise_readings(
            replace(rows, with_late=rows.reward, without_repeats=rows.reward), rows, settings
        )

    def revise(self, before: Rows, after: Rows, settings: Settings) -> None:
        """Take in rewards that have come for closed decisions."""
        self._revise_readings(before, after, settings)
        if change := self._change(after, before.reward, after.reward, settings):
            self.statistics += change
            self.centres.total += change.tally.total.sum()
            new, old = (self._held_out(after, counted(r.reward, settings)) for r in (after, before))
            self.holdout = self.holdout + new - old
            if self.gains.tally.count.any():
                self._add_gains(after, self.centres.current, settings)
                self._add_gains(before, self.centres.current, settings, -1)

    def _add_gains(self, rows: Rows, centres: Any, settings: Settings, sign: int = 1) -> None:
        centred = np.where(rows.holdout, np.nan, counted(rows.reward, settings) - centres)
        self.gains.add(rows.arm, centred, rows.probabilities, sign)

    def _revise_readings(self, before: Rows, after: Rows, settings: Settings) -> None:
        for name in READINGS:
            old, new, reading = getattr(before, name), getattr(after, name), getattr(self, name)
            if reading or not np.array_equal(new, after.reward, equal_nan=True):
                change, reading = (
                    self._change(after, old, new, settings),
                    reading or self.statistics,
                )
                setattr(self, name, reading + change if change else reading)

    def _change(self, rows: Rows, old: Any, new: Any, settings: Settings) -> Statistics | None:
        if not (differ := (old != new) & ~(np.isnan(old) & np.isnan(new))).any():
            return None
        arms, probabilities = rows.arm[differ], rows.probabilities[differ]
        came, went = (
            Statistics.of(
                arms, counted(rewards[differ], settings), probabilities, self.centres.current
            )
            for rewards in (new, old)
        )
        return came - went

    def _held_out(self, rows: Rows, rewards: np.ndarray) -> Tally:
        held = (rows.holdout > 0) & ~np.isnan(rewards)
        return Tally.of(rows.arm[held], rewards[held], len(self.total_time))

    def note_arrivals(self, arrived: list[tuple[int, float, float]], settings: Settings) -> None:
        """Each is a closed decision's arm, a reward's delay, and what it added."""
        if arrived and not settings.leaves_out_silence:
            arms, delays, gains = map(np.array, zip(*arrived, strict=True))
            self.arrivals += Arrivals.of(
                arms, delays / settings.window, gains, len(self.total_time)
            )

    def due(self, settings: Settings, now: float) -> np.ndarray:
        """How much each arm's mean may yet gain from rewards that are still on their way."""
        count, youngest = self.statistics.tally.count, now - self.last_time
        # That of evenly spread decisions of the same mean age, so a few early ones hardly matter.
        oldest = np.maximum(2 * (now - ratio(self.total_time, count)) - youngest, youngest)
        due = self.arrivals.still_due(oldest / settings.window, youngest / settings.window)
        settled = self.arrivals.settled(oldest / settings.window)
        in_grace = settled.any() & ~settled & (oldest < max(GRACE, 2 * settings.window))
        return np.where(in_grace, GRACE_RATE if settings.binary else LARGEST, ratio(due, count))

    def doubts(self, settings: Settings, now: float) -> Doubts:
        due = self.due(settings, now)
        with_late = self.with_late or (self.statistics if due.any() else None)
        return Doubts(with_late, due, self.without_repeats)


def counted(rewards: np.ndarray, settings: Settings) -> np.ndarray:
    """With what silence means in place of NaN."""
    return (
        rewards
        if settings.leaves_out_silence
        else np.where(np.isnan(rewards), settings.silence, rewards)
    )
