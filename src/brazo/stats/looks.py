"""When an experiment is looked at: at sizes that are fixed in advance, however its data arrive."""

import functools
from dataclasses import dataclass

import numpy as np

HOUR, DAY = 3600, 86_400
HOURLY_FOR = 2 * DAY
# By the most arms on offer: the data's growth between looks, and the fewest and most decisions.
# Each look keeps sums for every pair of arms, so many arms get fewer looks.
PACES = {
    6: (0.005, 2, 5000),
    12: (0.02, 20, 20_000),
    25: (0.05, 100, 20_000),
    50: (0.1, 400, 20_000),
    100: (0.2, 1500, 20_000),
}
FEW_ARMS, MANY_ARMS = 12, 25


def pace_for(arms: int) -> tuple[float, int, int]:
    return PACES[min(most for most in PACES if most >= arms)]


@dataclass(frozen=True)
class Looks:
    # From each size on, the most arms that have been on offer at once. The first size is 0.
    widths: tuple[tuple[int, int], ...]
    extra: tuple[int, ...] = ()  # sizes at which it stopped or must stop, and a trial's own looks
    started: float = 0.0  # the time of the first decision

    def up_to(self, closed: int) -> np.ndarray:
        """The sizes of the looks that so many closed decisions allow."""
        return _sizes(self.widths, self.extra, closed)

    def ends(self, closed: int) -> np.ndarray:
        """Those sizes, and then the present one."""
        return _sizes(self.widths, (*self.extra, closed), closed)

    def hourly(self, times: np.ndarray) -> np.ndarray:
        """Which decisions are early enough to be kept apart by the hour, and not by the day."""
        return (times < self.started + HOURLY_FOR) & (self.widths[0][1] <= FEW_ARMS)

    def periods(self, times: np.ndarray) -> np.ndarray:
        """When each decision's hour or day began, in UTC. Many arms have only weeks."""
        usual = DAY if self.widths[0][1] <= MANY_ARMS else 7 * DAY
        lengths = np.where(self.hourly(times), HOUR, usual)
        return np.asarray(times // lengths * lengths)


@functools.lru_cache(maxsize=64)
def _sizes(widths: tuple[tuple[int, int], ...], extra: tuple[int, ...], closed: int) -> np.ndarray:
    growing = _growing(widths)
    steady = range(growing[-1], closed + 1, pace_for(widths[-1][1])[-1])
    # The rewards' centre moves at each doubling, and each of the first four has its own.
    doublings = (2**power for power in range(closed.bit_length()))
    sizes = sorted({3, *doublings, *growing, *steady, *extra})
    return np.array([size for size in sizes if 0 < size <= closed], np.int64)


@functools.lru_cache(maxsize=64)
def _growing(widths: tuple[tuple[int, int], ...]) -> list[int]:
    """The sizes until the steps between them are steady."""
    sizes = [2]
    for (_, arms), (until, _) in zip(widths, [*widths[1:], (None, 0)], strict=True):
        growth, fewest, most = pace_for(arms)
        while until is None or sizes[-1] < until:
            step = min(sizes[-1], max(fewest, int(growth * sizes[-1])), most)
            if until is None and step == most:
                break
            sizes.append(sizes[-1] + step)
    return sizes
