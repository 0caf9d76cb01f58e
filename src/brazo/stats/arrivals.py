"""How long each arm's rewards take to arrive, and so how much is still on its way."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from brazo._base.checks import LARGEST
from brazo.stats.sums import Sums, ratio

DOUBLINGS = np.arange(-4, 12, 0.5)  # where each bin of delays starts, in doublings of the window
ALARM = 1e-3
LEAST_SLOWER = 0.2  # doublings; moving traffic alone makes two arms' delays differ by less
LEAST_SEEN = 0.1
# What has come in the later half of an arm's life is taken to go on this many times over.
UNSEEN = 10.0
FEWEST_ARRIVALS, MOST_RECENT = 5, 0.25
# An arm whose rewards have not begun to tail off may only be slow. For this many seconds, it may
# yet earn any amount, or convert at this rate.
GRACE, GRACE_RATE = 86_400, 0.5


@dataclass
class Arrivals(Sums):
    """By bin of delay and by arm: how many rewards came, and what they added to the total."""

    count: np.ndarray
    gain: np.ndarray

    @classmethod
    def of(cls, arms: np.ndarray, delays: np.ndarray, gains: np.ndarray, size: int) -> Self:
        """`delays` are in windows."""
        cells = (np.searchsorted(2**DOUBLINGS, delays, "right") - 1).clip(0) * size + arms
        sums = (np.bincount(cells, v, len(DOUBLINGS) * size) for v in (np.ones(len(arms)), gains))
        return cls(*(1.0 * part.reshape(-1, size) for part in sums))

    def due(
        self, count: np.ndarray, mean_age: np.ndarray, youngest: float, window: float, binary: bool
    ) -> np.ndarray:
        """How much each arm's mean may yet gain from rewards that are still on their way.

        Each arm has `count` closed decisions. Ages are in seconds.
        """
        # That of evenly spread decisions of the same mean age, so a few early ones hardly matter.
        oldest = np.maximum(2 * mean_age - youngest, youngest)
        due, settled = (
            self.still_due(oldest / window, youngest / window),
            self.settled(oldest / window),
        )
        in_grace = settled.any() & ~settled & (oldest < max(GRACE, 2 * window))
        return np.where(in_grace, GRACE_RATE if binary else LARGEST, ratio(due, count))

    def differ(self) -> bool:
        """Whether some arm's rewards clearly take longer than another's."""
        count = self.count.sum(axis=0)
        if (count > 0).sum() < 2:
            return False
        means, overall = ratio(DOUBLINGS @ self.count, count), DOUBLINGS @ self.count.sum(axis=1)
        overall /= count.sum()
        variance = (DOUBLINGS - overall) ** 2 @ self.count.sum(axis=1) / count.sum()
        statistic = ratio(count @ (means - overall) ** 2, variance)
        return bool(
            special.chdtrc((count > 0).sum() - 1, statistic) < ALARM
            and np.ptp(means[count > 0]) > LEAST_SLOWER
        )

    def settled(self, oldest: np.ndarray) -> np.ndarray:
        """Which arms' rewards have tailed off: nearly all came sooner than half the arm's `oldest`
        age, and by Fisher's test they came too soon for a steady trickle.
        """
        count, through = self.count.sum(axis=0), ratio(2 ** (DOUBLINGS[:, None] + 0.25), oldest)
        recent = (self.count * (through > 0.5)).sum(axis=0)
        chance = special.gammaincc(count, -special.xlogy(self.count, through.clip(0, 1)).sum(0))
        return np.asarray(
            (count >= FEWEST_ARRIVALS) & (recent <= MOST_RECENT * count) & (chance < ALARM)
        )

    def still_due(self, oldest: np.ndarray, youngest: float) -> np.ndarray:
        """By arm, a generous guess at the total that its closed decisions have yet to gain.

        Their ages, in windows, are taken to be spread evenly from `youngest` to the arm's
        `oldest`. Arms whose rewards are equally slow lose the same share, so they get nothing.
        """
        if not self.differ():
            return np.zeros(len(oldest))
        delays = 2 ** (DOUBLINGS[:, None] + 0.25)
        old_enough = ratio(oldest - delays, oldest - youngest).clip(LEAST_SEEN, 1)
        in_the_end = self.gain / np.where(delays <= youngest, 1.0, old_enough)
        unseen = UNSEEN * in_the_end * (delays > oldest / 2)
        return np.asarray((in_the_end - self.gain + unseen).sum(axis=0))
