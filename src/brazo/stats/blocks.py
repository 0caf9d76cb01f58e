"""One metric's rewards, summed in blocks of consecutive decisions.

A block's sums depend on its own decisions alone. So a revised reward changes one block, and the
statistics at every look follow from the blocks, with no need to read the decisions again.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from brazo.stats.statistics import Pairs, Statistics, of_arm
from brazo.stats.sums import Sums, Tally, ratio

COUNTED, WITH_LATE, WITHOUT_REPEATS = READINGS = ("counted", "with_late", "without_repeats")
PAIRED = ("present", "paid", "squares", "absent")


@dataclass
class Moments(Sums):
    """By block and by arm. An arm's origin is 0 for 0/1 rewards, and else its mean in the block."""

    count: np.ndarray
    total: np.ndarray
    deviations: np.ndarray
    cubes: np.ndarray  # the sum of |r - mean|^3
    nonzero: np.ndarray
    missing: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray
    # The rest end in [i, j], and sum over arm i's decisions, with s = p_j / (p_i + p_j).
    present: np.ndarray  # s, s^2... of those with a reward; 0/1 rewards have four powers
    paid: np.ndarray  # the same, times r - origin
    squares: np.ndarray  # (s (r - origin))^2
    absent: np.ndarray  # s, of those with no reward

    @classmethod
    def empty(cls, blocks: int, arms: int, paired: int, binary: bool) -> Self:
        count, total, deviations, cubes, nonzero, missing = np.zeros((6, blocks, arms))
        lowest, highest = np.full((blocks, arms), np.inf), np.full((blocks, arms), -np.inf)
        present, paid = np.zeros((2, blocks, 4 if binary else 2, paired, paired))
        squares, absent = np.zeros((2, blocks, paired, paired))
        own = count, total, deviations, cubes, nonzero, missing, lowest, highest
        return cls(*own, present, paid, squares, absent)

    @classmethod
    def of(
        cls,
        blocks: np.ndarray,
        arms: np.ndarray,
        probabilities: np.ndarray,
        rewards: np.ndarray,
        binary: bool,
    ) -> Self:
        """From a row for each decision, in order. A missing reward is NaN."""
        size = probabilities.shape[1]
        found = cls.empty(int(blocks[-1]) + 1, size, size, binary)
        order = np.argsort(blocks * size + arms, kind="stable")
        blocks, arms, rewards = blocks[order], arms[order], rewards[order]
        starts = np.flatnonzero(np.diff(blocks * size + arms, prepend=-1))
        block, arm = cell = blocks[starts], arms[starts]

        def summed(terms: np.ndarray) -> np.ndarray:
            return np.add.reduceat(terms, starts, dtype=float)

        known = ~np.isnan(rewards)
        values = np.where(known, rewards, 0.0)
        found.count[cell], found.missing[cell] = summed(known), summed(~known)
        found.total[cell], found.nonzero[cell] = summed(values), summed(values != 0)
        found.lowest[cell] = np.minimum.reduceat(np.where(known, rewards, np.inf), starts)
        found.highest[cell] = np.maximum.reduceat(np.where(known, rewards, -np.inf), starts)
        away = known * (values - ratio(found.total, found.count)[blocks, arms])
        found.deviations[cell], found.cubes[cell] = summed(away**2), summed(abs(away) ** 3)

        probabilities = probabilities[order]
        share = probabilities / (probabilities + of_arm(probabilities, arms))
        found.absent[cell] = summed(share * ~known[:, None])
        from_origin = (values if binary else away)[:, None]
        found.squares[cell] = summed((share * from_origin) ** 2)
        term = known[:, None]
        for power in range(found.present.shape[1]):
            term = term * share
            found.present[block, power, arm] = summed(term)
            found.paid[block, power, arm] = summed(term * from_origin)
        return found

    def centres(self, binary: bool) -> np.ndarray:
        """Each block's centre, by the rule of `Centres`: the mean of the first 1, 2, 4, 8...

        Where rewards are missing, it moves at the end of the block that passes such a number.
        """
        counts, totals = self.count.sum(axis=1), self.total.sum(axis=1)
        count, total = _before(counts.cumsum()), _before(totals.cumsum())
        doublings = np.frexp(count)[1]
        moved = np.searchsorted(doublings, doublings)
        if binary:
            return np.asarray((total[moved] + 0.5) / (count[moved] + 1))
        lowest = _before(np.minimum.accumulate(self.lowest.min(axis=1)))
        highest = _before(np.maximum.accumulate(self.highest.max(axis=1)))
        with np.errstate(invalid="ignore"):
            trimmed = ratio(total - lowest - highest, count - 2)[moved]
        # So few cannot be trimmed, and their mean may be absurd. Several in one block cannot each
        # be their own centre, so they take the first trimmed mean.
        is_early, plain, own = count < 4, ratio(total, count)[moved], ratio(totals, counts)
        early = np.where((count > 0) & (abs(plain) < 1000 * abs(own)), plain, own)
        if not is_early.all():
            early = np.where(counts > 1, trimmed[is_early.argmin()], early)
        return np.where(is_early, early, trimmed)

    def running(self, centres: np.ndarray, binary: bool) -> Statistics:
        """The statistics at the end of each block. Only the paired arms have comparisons."""
        tally = Tally(self.count, self.total, self.deviations)
        away = tally.mean - centres[:, None]
        # The cubes about another centre are not determined. This is right for one reward, and on
        # average for normal ones.
        cubes = (np.cbrt(self.cubes) ** 2 + np.cbrt(self.count) ** 2 * away**2) ** 1.5
        sums = self.nonzero, self.missing, self.deviations + self.count * away**2, cubes
        nonzero, missing, squares, cubes = (each.cumsum(axis=0) for each in sums)
        return Statistics(tally.running(), nonzero, missing, squares, cubes, Pairs.empty(0))

    def pairs(self, centres: np.ndarray, paired: np.ndarray, binary: bool) -> Pairs:
        """What each block adds to the comparisons of the `paired` arms."""
        present, paid = self.present.swapaxes(0, 1), self.paid.swapaxes(0, 1)
        weight, centre = present[0] - present[1], centres[:, None, None]
        if binary:
            total, squares, cubes, fourths = (
                paid[k] * (1 - centre) ** (k + 1) + (present[k] - paid[k]) * (-centre) ** (k + 1)
                for k in range(4)
            )
            return Pairs(total, weight, squares, cubes, fourths, present[0], self.absent, paid[0])
        origin = ratio(self.total, self.count)[:, paired, None]
        away, unused = origin - centre, np.zeros_like(weight)
        total, rewards = paid[0] + away * present[0], paid[0] + origin * present[0]
        squares = self.squares + away * (2 * paid[1] + away * present[1])
        return Pairs(total, weight, squares, unused, unused, present[0], self.absent, rewards)


def _before(values: np.ndarray) -> np.ndarray:
    return np.concatenate([[0.0], values[:-1]])


@dataclass
class Blocks:
    """A block ends at a look, and at the end of an hour or a day."""

    size: np.ndarray  # of the experiment, at the look that each block belongs to
    first_time: np.ndarray
    last_time: np.ndarray
    readings: dict[str, Moments]  # those of READINGS that differ from the first
    paired: np.ndarray  # the arms that have sums for each pair

    @classmethod
    def of(
        cls,
        sizes: np.ndarray,
        periods: np.ndarray,
        times: np.ndarray,
        arms: np.ndarray,
        probabilities: np.ndarray,
        readings: Sequence[np.ndarray],
        binary: bool,
    ) -> Self:
        """From a row for each decision. It has sums only for the arms that were on offer."""
        is_first = (np.diff(sizes, prepend=-1) != 0) | (np.diff(periods, prepend=np.nan) != 0)
        blocks, firsts = is_first.cumsum() - 1, np.flatnonzero(is_first)
        offered = np.flatnonzero(probabilities.any(axis=0))
        arms, probabilities = np.searchsorted(offered, arms), probabilities[:, offered]
        moments = {
            name: Moments.of(blocks, arms, probabilities, rewards, binary)
            for name, rewards in zip(READINGS, readings, strict=True)
            if name == COUNTED or not np.array_equal(rewards, readings[0], equal_nan=True)
        }
        last_times = np.maximum.reduceat(times, firsts)
        return cls(sizes[firsts], times[firsts], last_times, moments, offered)

    @classmethod
    def joined(cls, parts: Sequence[Self], arms: int, paired: np.ndarray, binary: bool) -> Self:
        """In order of size, with sums for all the `arms` and for each pair of the `paired`.

        With no parts it has one empty block, so that there are always statistics to show.
        """
        count = sum(len(part.size) for part in parts)
        names = [COUNTED, *{name for part in parts for name in part.readings} - {COUNTED}]
        readings = {n: Moments.empty(max(count, 1), arms, len(paired), binary) for n in names}
        sizes = np.concatenate([part.size for part in parts] or [np.zeros(1, np.int64)])
        whole = cls(np.sort(sizes), np.zeros(len(sizes)), np.zeros(len(sizes)), readings, paired)
        places = np.argsort(np.argsort(sizes, kind="stable"))
        for part in parts:
            rows, places = places[: len(part.size)], places[len(part.size) :]
            whole.first_time[rows], whole.last_time[rows] = part.first_time, part.last_time
            for name in names:
                source = part.readings.get(name, part.readings[COUNTED])
                _copy(source, part.paired, readings[name], paired, rows)
        return whole

    def __len__(self) -> int:
        return len(self.size)


def _copy(
    source: Moments, own: np.ndarray, target: Moments, paired: np.ndarray, rows: np.ndarray
) -> None:
    _, theirs, ours = np.intersect1d(own, paired, return_indices=True)
    for name in (field.name for field in fields(Moments)):
        values, place = getattr(source, name), getattr(target, name)
        if name not in PAIRED:
            place[rows[:, None], own] = values
        elif np.array_equal(own, paired):
            place[rows] = values
        else:
            wider = np.zeros((len(rows), *place.shape[1:]))
            wider[..., ours[:, None], ours] = values[..., theirs[:, None], theirs]
            place[rows] = wider
