"""Arms' means and intervals, brought into line with the comparisons that the verdict uses."""

from typing import NamedTuple

import numpy as np

from brazo.stats.intervals import Intervals
from brazo.stats.verdict import Verdict


class Means(NamedTuple):
    plain: np.ndarray
    like_for_like: np.ndarray  # as if every arm had run at the same times
    low: np.ndarray
    high: np.ndarray

    @property
    def misleading(self) -> bool:
        """Whether the plain means would put the arms in another order, or far from their place."""
        shift, width = abs(self.like_for_like - self.plain), self.high - self.low
        ends = [(np.nanargmin(m), np.nanargmax(m)) for m in (self.plain, self.like_for_like)]
        return bool(((shift > width / 4) | (shift > width / 20) & (ends[0] != ends[1])).any())


def reconciled(counts: np.ndarray, means: Intervals, verdict: Verdict, sign: float) -> Means:
    """Intervals only ever widen: to cover the like-for-like mean, and to reach the leader's
    interval for as long as the leader has not beaten that arm.
    """
    plain, gaps = means.estimate, np.where(verdict.rivals, verdict.differences.estimate, np.nan)
    shift = np.where(np.isfinite(gaps) & (counts > 0), plain[verdict.leader] - gaps - plain, 0.0)
    met = np.isfinite(gaps) | (np.arange(len(counts)) == verdict.leader)
    shift = met * (shift - counts @ shift / max(counts @ met, 1))
    shift *= abs(shift) > 1e-9 * abs(plain)
    _, low, high = Intervals(
        plain, means.low + shift.clip(None, 0), means.high + shift.clip(0)
    ).oriented(sign)
    high = np.where(verdict.rivals & ~verdict.beaten, np.fmax(high, low[verdict.leader]), high)
    _, low, high = Intervals(plain, low, high).oriented(sign)
    return Means(plain, plain + shift, low, high)
