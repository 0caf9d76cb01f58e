"""What an experiment's policy has learned. Unlike the verdict, it may forget, and it takes no
single reward at face value.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from brazo.stats.gains import Gains
from brazo.stats.overlap import Overlap
from brazo.stats.statistics import Centres
from brazo.stats.sums import Tally, ratio
from brazo.store.rows import Rows

SET_ASIDE = 5  # of the highest rewards, and of the lowest
LEAP = 10.0  # an outlier is more than this many times as far out as the next reward
STAND_IN = 0  # in place of a decision's number


@dataclass
class Learning:
    """The most extreme rewards stay out of the sums, since only later ones can show whether they
    are outliers. As soon as `SET_ASIDE` rewards are as extreme, they count in full.
    """

    tally: Tally
    overlap: Overlap
    extremes: Rows
    warm: Tally
    gains: Gains  # these two only where arms are chosen by context
    centres: Centres
    warm_time: float = 0.0
    faded_to: float = 0.0  # the time at which a reward has its full weight

    @classmethod
    def empty(cls, arms: int) -> Self:
        tally, gains = Tally.empty(arms), Gains.empty(arms)
        return cls(tally, Overlap.empty(arms), Rows.empty(arms), tally, gains, Centres())

    def add(self, rows: Rows, binary: bool, half_life: float | None, now: float) -> None:
        if half_life and len(rows):
            newest = min(max(rows.time.max(), self.faded_to), now)
            fading = 2 ** (min(self.faded_to - newest, 0) / half_life)
            self.tally, self.overlap = self.tally * fading, self.overlap * fading
            self.faded_to = newest
        if not binary:
            rows = self.extremes + rows
            order = rows.reward.argsort(kind="stable")
            middle = np.s_[SET_ASIDE:-SET_ASIDE]
            self.extremes, rows = rows[np.delete(order, middle)], rows[order[middle]]
        self.tally, self.overlap = self._with(rows, half_life)

    def remove(self, rows: Rows, half_life: float | None) -> None:
        """Take back rewards that have been added."""
        set_aside = np.isin(rows.number, self.extremes.number)
        self.tally, self.overlap = self._with(rows[~set_aside], half_life, -1)
        extremes, gone = self.extremes, np.isin(self.extremes.number, rows.number)
        if len(extremes) < 2 * SET_ASIDE or gone.all():
            self.extremes = extremes[~gone]
            return
        # With a gap on one side, the limits would take ordinary rewards for outliers. So the
        # innermost reward of that side stands in, with no weight.
        rewards, order = extremes.reward.copy(), extremes.reward.argsort(kind="stable")
        for side in (order[:SET_ASIDE][::-1], order[SET_ASIDE:]):
            kept = side[~gone[side]]
            usual = ratio(self.tally.total.sum(), self.tally.count.sum())
            rewards[side[gone[side]]] = rewards[kept[0]] if len(kept) else usual
        self.extremes = replace(
            extremes,
            number=np.where(gone, STAND_IN, extremes.number),
            reward=rewards,
            with_late=rewards,
            without_repeats=rewards,
        )

    def add_gains(self, rows: Rows, binary: bool, sign: int = 1) -> None:
        """A `sign` of -1 takes them back."""
        centres = self.centres.take(rows.reward, binary) if sign > 0 else self.centres.current
        self.gains.add(rows.arm, rows.reward - centres, rows.probabilities, sign)

    def warm_start(self, tally: Tally, now: float) -> None:
        self.warm, self.warm_time = tally, now
        self.forget()

    def forget(self) -> None:
        """Go back to the warm start, if there was one."""
        arms = len(self.tally.count)
        self.tally, self.faded_to = self.warm, self.warm_time
        self.overlap = Overlap.of_batch(self.warm, np.ones(arms))
        self.extremes, self.gains, self.centres = Rows.empty(arms), Gains.empty(arms), Centres()

    def _with(self, rows: Rows, half_life: float | None, sign: int = 1) -> tuple[Tally, Overlap]:
        if not len(rows := rows[rows.number != STAND_IN]):
            return self.tally, self.overlap
        weights = sign * 2 ** ((rows.time - self.faded_to).clip(None, 0) / (half_life or np.inf))
        return (
            self.tally + Tally.of(rows.arm, rows.reward, len(self.tally.count), weights),
            self.overlap + Overlap.of(rows.arm, rows.reward, rows.probabilities, weights),
        )

    def limits(self) -> tuple[float, float]:
        """The lowest and highest that a reward counts for."""
        values = np.sort(self.extremes.reward)
        if not len(values):
            return -np.inf, np.inf
        return -_ceiling(-values[::-1]), _ceiling(values)

    def outliers(self) -> Rows:
        low, high = self.limits()
        real = self.extremes[self.extremes.number != STAND_IN]
        return real[(real.reward < low) | (real.reward > high)]

    def sums(self, half_life: float | None) -> tuple[Tally, Overlap]:
        """Of every reward, with outliers held to the limits."""
        held = replace(self.extremes, reward=self.extremes.reward.clip(*self.limits()))
        return self._with(held, half_life)


def _ceiling(values: np.ndarray) -> float:
    """Going up from the middle of sorted values, the limit at the first leap, if there is one."""
    base = values[max(len(values) // 2 - 1, 0)]
    distances = values[values > base] - base
    leaps = np.flatnonzero(ratio(distances[1:], distances[:-1]) > LEAP)
    return float(base + LEAP * distances[leaps[0]]) if len(leaps) else np.inf
