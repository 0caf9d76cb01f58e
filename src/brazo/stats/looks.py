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
FEW_ARMS = 12


@dataclass(frozen=True)
class Looks:
    widest: int  # the most arms that have been on offer at once
    extra: tuple[int, ...] = ()  # sizes at which it stopped or must stop, and a trial's own looks
    started: float = 0.0  # the time of the first decision

    def up_to(self, closed: int) -> np.ndarray:
        """The sizes of the looks that so many closed decisions allow."""
        return _sizes(self.widest, self.extra, closed)

    def ends(self, closed: int) -> np.ndarray:
        """Those sizes, and then the present one."""
        return _sizes(self.widest, (*self.extra, closed), closed)

    def hourly(self, times: np.ndarray) -> np.ndarray:
        """Which decisions are early enough to be kept apart by the hour, and not by the day."""
        return (times < self.started + HOURLY_FOR) & (self.widest <= FEW_ARMS)

    def periods(self, times: np.ndarray) -> np.ndarray:
        """When each decision's hour or day began, in UTC."""
        lengths = np.where(self.hourly(times), HOUR, DAY)
        return np.asarray(times // lengths * lengths)


@functools.lru_cache(maxsize=64)
def _sizes(widest: int, extra: tuple[int, ...], closed: int) -> np.ndarray:
    pace = PACES[min(arms for arms in PACES if arms >= widest)]
    growing = _growing(*pace)
    sizes = {*growing, *range(growing[-1], closed + 1, pace[-1]), *extra}
    return np.array(sorted(size for size in sizes if 0 < size <= closed), np.int64)


@functools.cache
def _growing(growth: float, fewest: int, most: int) -> list[int]:
    """The first few only double, so that the rewards soon have a good centre."""
    sizes = [2]
    while (step := min(sizes[-1], max(fewest, int(growth * sizes[-1])))) < most:
        sizes.append(sizes[-1] + step)
    return sizes
