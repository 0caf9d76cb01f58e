"""All that a verdict needs to know of one metric, in space that does not grow with the data."""

import math
from dataclasses import dataclass, fields
from typing import Any, Protocol, Self, cast

import numpy as np

from brazo.stats.contrasts import Contrast, both_sides, one_side, ready
from brazo.stats.sums import Sums, Tally, ratio

SMALL_SAMPLE = 0.25  # added to a variance, so that a handful of events cannot make a large z


def of_arm(values: np.ndarray, arm: Any) -> np.ndarray:
    """One arm's item, ready to set against every arm's. With many runs, `arm` has one for each."""
    if values.ndim == 1:
        return np.asarray(values[np.asarray(arm)[None]])
    return np.take_along_axis(values, np.asarray(arm)[..., None], axis=-1)


def both_ways(table: np.ndarray, arm: Any) -> tuple[np.ndarray, np.ndarray]:
    """One arm's row and column of a table of pairs. With many runs, `arm` has one for each."""
    if table.ndim == 2:
        return table[arm], table[:, arm]
    runs = np.indices(np.shape(arm), sparse=True)
    return table[(*runs, arm)], table.swapaxes(-1, -2)[(*runs, arm)]


def powers_of(residuals: np.ndarray) -> tuple[np.ndarray, ...]:
    """The first four. Only those of 0/1 rewards are used in full, so larger ones may be cut."""
    squares = residuals * residuals
    return residuals, squares, residuals * squares.clip(0, 1), squares * squares.clip(0, 1)


class Comparisons(Protocol):
    def against(self, arm: Any, binary: bool) -> Contrast:
        """The sums that compare this arm with each arm."""

    def step(self, arm: Any) -> Any:
        """How many times larger than a reward one term of those sums can be."""

    def level(self, arm: int) -> np.ndarray:
        """This arm's mean, weighted over time as its comparison with each arm is."""


@dataclass
class Pairs(Sums):
    """Item [i, j] is what arm i's rewards add to its comparison with arm j."""

    total: np.ndarray
    weight: np.ndarray
    squares: np.ndarray
    cubes: np.ndarray
    fourths: np.ndarray
    # Arm i's decisions with a reward and without, and its rewards, each times p_j / (p_i + p_j).
    present: np.ndarray
    absent: np.ndarray
    paid: np.ndarray

    @classmethod
    def empty(cls, arms: int) -> Self:
        return cls(*np.zeros((len(fields(cls)), arms, arms)))

    @classmethod
    def of(
        cls,
        arms: np.ndarray,
        probabilities: np.ndarray,
        rewards: Any,
        sums: Any,
        side: Any = one_side,
    ) -> Self:
        """For each row: the arm played, every arm's probability, its reward, and its `sums`: the
        number of rewards and their sums of the powers of r - c. A row with none is missing one.
        """
        played = 1.0 * (np.arange(probabilities.shape[1])[:, None] == arms)
        own, (count, *powers) = of_arm(probabilities, arms), (part[:, None] for part in sums)
        share = probabilities / (own + probabilities)
        counted = (share * part for part in (count, count == 0, rewards[:, None]))
        terms = *side(own, probabilities, count, *powers), *counted
        nothing = np.zeros((len(played), len(played)))
        return cls(*(nothing if term is None else played @ term for term in terms))

    @classmethod
    def of_batch(cls, probabilities: np.ndarray, totals: np.ndarray, sums: Any) -> Self:
        """For rewards that were all drawn with the same probabilities, from each arm's `sums`."""
        own, other = probabilities[..., None] + 1e-300, probabilities[..., None, :]
        side, share = one_side(own, other, *(s[..., None] for s in sums)), other / (own + other)
        present, paid = share * sums[0][..., None], share * totals[..., None]
        return cls(**side._asdict(), present=present, absent=np.zeros(1), paid=paid)

    def against(self, arm: Any, binary: bool) -> Contrast:
        tables = [self.total, self.weight, self.squares]
        if binary:
            tables += [self.cubes, self.fourths]
        ours, theirs = zip(*(both_ways(table, arm) for table in tables), strict=True)
        return both_sides(Contrast(*ours), Contrast(*theirs))

    def step(self, arm: Any) -> float:
        return 1.0

    def level(self, arm: int) -> np.ndarray:
        return ratio(self.paid[arm], self.present[arm])


@dataclass
class Statistics(Sums):
    """Those of two stretches of an experiment add up to those of both."""

    tally: Tally
    nonzero: np.ndarray  # how many rewards were not 0
    missing: np.ndarray  # how many decisions had no reward, and are left out
    squares: np.ndarray  # the sum of (r - c)^2, for the centres c
    cubes: np.ndarray  # the sum of |r - c|^3
    comparisons: Comparisons

    @classmethod
    def empty(cls, arms: int) -> Self:
        nonzero, missing, squares, cubes = np.zeros((4, arms))
        pairs = Pairs.empty(arms)
        return cls(Tally.empty(arms), nonzero, missing, squares, cubes, pairs)

    @classmethod
    def of(
        cls, arms: np.ndarray, rewards: np.ndarray, probabilities: np.ndarray, centres: Any
    ) -> Self:
        """From one row for each decision. A missing reward is NaN."""
        size, known = probabilities.shape[1], ~np.isnan(rewards)
        residuals = np.where(known, rewards - centres, 0.0)
        return cls(
            tally=Tally.of(arms[known], rewards[known], size),
            nonzero=np.bincount(arms, known & (rewards != 0), size),
            missing=np.bincount(arms, ~known, size),
            squares=np.bincount(arms, residuals**2, size),
            cubes=np.bincount(arms, abs(residuals) ** 3, size),
            comparisons=Pairs.of(
                arms, probabilities, np.nan_to_num(rewards), (1.0 * known, *powers_of(residuals))
            ),
        )

    @classmethod
    def of_batch(
        cls, values: np.ndarray, counts: np.ndarray, probabilities: np.ndarray, centres: Any
    ) -> Self:
        """From how often each arm paid each of a few `values`, which are along the first axis."""
        count, total = counts.sum(axis=0), (counts * values).sum(axis=0)
        deviations = (counts * (values - ratio(total, count)) ** 2).sum(axis=0)
        residuals = values - centres
        powers = [(counts * power).sum(axis=0) for power in powers_of(residuals)]
        return cls(
            tally=Tally(count, total, deviations),
            nonzero=(counts * (values != 0)).sum(axis=0),
            missing=np.zeros(count.shape[-1]),
            squares=powers[1],
            cubes=(counts * residuals * residuals * abs(residuals)).sum(axis=0),
            comparisons=Pairs.of_batch(probabilities, total, (count, *powers)),
        )

    def step(self, binary: bool, arm: Any = None) -> Any:
        """The size of a step that matters: 1 for 0/1 rewards, and else E|x|^3 / E x^2.

        It is that of each arm together with `arm`, or else of all arms together.
        """
        if binary:
            return 1.0
        sums = self.cubes, self.squares
        size = ratio(
            *(s.sum(-1, keepdims=True) if arm is None else s + of_arm(s, arm) for s in sums)
        )
        return np.where(size > 0, size, 1.0)

    def at_look(self, binary: bool) -> tuple[np.ndarray, np.ndarray]:
        """For each pair of arms: the total that compares them at a trial's look, and its error.

        Rewards are centred on the pair's own mean, so that no third arm affects the comparison.
        The variance is the larger of the pooled and the unpooled one, since with few events each is
        too small on one side.
        """
        pairs, tally = cast("Pairs", self.comparisons), self.tally
        counts = tally.count[..., None] + tally.count[..., None, :]
        mean = ratio(tally.total[..., None] + tally.total[..., None, :], counts)
        total = pairs.paid - mean * pairs.present
        own = tally.variance[..., None] + (tally.mean[..., None] - mean) ** 2

        def both(side: np.ndarray) -> Any:
            return side + side.swapaxes(-1, -2)

        pooled = both(pairs.weight) * ratio(both(tally.count[..., None] * own), counts)
        variance = np.maximum(both((pairs.present - pairs.weight) * own), pooled)
        return total - total.swapaxes(-1, -2), np.sqrt(variance + SMALL_SAMPLE * binary)

    def silence(self, arm: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Against each arm: this one's share of missing rewards, the other's, and the n for which
        their difference has variance share (1 - share) / n.
        """
        if isinstance(pairs := self.comparisons, Pairs):  # while both were on offer
            decisions = pairs.present + pairs.absent
            ours, theirs = both_ways(ratio(pairs.absent, decisions), arm)
            return ours, theirs, np.mean(both_ways(decisions, arm), axis=0)
        decisions = self.tally.count + self.missing
        share, both = ratio(self.missing, decisions), decisions + decisions[arm]
        return share[[arm]], share, ratio(decisions * decisions[arm], both)

    def ready(self, binary: bool) -> np.ndarray:
        """Which arms have shown enough of their rewards for an interval."""
        count = self.tally.count
        rate = ratio(*(part.sum(axis=-1, keepdims=True) for part in (self.nonzero, count)))
        return np.asarray((count > 0) & (binary | ready(count, self.nonzero, rate)))


@dataclass
class Centres:
    """The centre c that each reward is taken about: the mean of the first 1, 2, 4, 8... rewards.

    It depends on earlier rewards only, so that a comparison is exactly a martingale. It does not
    depend on how the rewards are cut into batches, so that every route gives the same sums.
    """

    count: int = 0
    total: Any = 0.0
    lowest: Any = math.inf
    highest: Any = -math.inf
    current: Any = 0.5

    @property
    def room(self) -> int:
        """How many more rewards get the current centre."""
        return (1 << self.count.bit_length()) - self.count

    def of(self, rewards: np.ndarray, binary: bool) -> Any:
        if binary or self.count >= 4:
            return self.current
        # So few cannot be trimmed, and the centre may be absurd.
        usable = self.count and abs(self.current) < 1000 * abs(rewards)
        return np.where(usable, self.current, rewards)

    def add(self, count: int, total: Any, lowest: Any, highest: Any, binary: bool) -> None:
        """A rate leans a little towards 1/2, since the first few rewards would make it 0 or 1.
        Other means leave out the lowest and the highest reward, in case one is absurd.
        """
        moves = count >= self.room
        self.count, self.total = self.count + count, self.total + total
        self.lowest, self.highest = (
            np.minimum(self.lowest, lowest),
            np.maximum(self.highest, highest),
        )
        if moves and binary:
            self.current = (self.total + 0.5) / (self.count + 1)
        elif moves and self.count > 2:
            self.current = (self.total - self.lowest - self.highest) / (self.count - 2)
        elif moves:
            self.current = self.total / self.count

    def take(self, rewards: np.ndarray, binary: bool) -> Any:
        """The centres of the next rewards, or the one that they share. NaN changes nothing."""
        if (
            self.count >= 4
            and 0 < len(rewards) <= self.room
            and not np.isnan(total := rewards.sum())
        ):
            centre, (low, high) = self.current, (0, 1) if binary else (rewards.min(), rewards.max())
            self.add(len(rewards), total, low, high, binary)
            return centre
        known = np.flatnonzero(~np.isnan(rewards))
        centres = np.zeros(len(rewards))
        while len(known):
            rows, known = known[: self.room], known[self.room :]
            centres[rows] = self.of(some := rewards[rows], binary)
            self.add(len(rows), some.sum(), some.min(), some.max(), binary)
        return centres
