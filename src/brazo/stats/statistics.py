"""All that a verdict needs to know of one metric, in space that does not grow with the data."""

import math
from dataclasses import dataclass, fields
from typing import Any, Protocol, Self

import numpy as np

from brazo.stats.contrasts import Contrast, one_side, ready
from brazo.stats.sums import Sums, Tally, ratio


def of_arm(values: np.ndarray, arm: Any) -> np.ndarray:
    """One arm's item, ready to set against every arm's. With many runs, `arm` has one for each."""
    return np.take_along_axis(values, np.asarray(arm)[..., None], axis=-1)


class Comparisons(Protocol):
    def against(self, arm: Any) -> Contrast:
        """The sums that compare this arm with each arm."""

    def step(self, arm: Any) -> Any:
        """How many times larger than a reward one term of those sums can be."""


@dataclass
class Pairs(Sums):
    """Item [i, j] is what arm i's rewards add to its comparison with arm j."""

    total: np.ndarray
    weight: np.ndarray
    squares: np.ndarray
    # Arm i's decisions with a reward, and without, each counted p_j / (p_i + p_j) times.
    present: np.ndarray
    absent: np.ndarray

    @classmethod
    def empty(cls, shape: Any) -> Self:
        shape = np.atleast_1d(shape)
        return cls(*np.zeros((len(fields(cls)), *shape, shape[-1])))

    @classmethod
    def of(
        cls, arms: np.ndarray, probabilities: np.ndarray, sums: Any, side: Any = one_side
    ) -> Self:
        """For each row: the arm played, every arm's probability, and its `sums`, which are the
        number of rewards and their sums of r - c and (r - c)^2. A row with none is missing one.
        """
        played = arms[:, None] == np.arange(probabilities.shape[1])
        own, (count, *rest) = of_arm(probabilities, arms), (part[:, None] for part in sums)
        share = probabilities / (own + probabilities)
        terms = *side(own, probabilities, count, *rest), share * count, share * (count == 0)
        return cls(*(played.T @ term for term in terms))

    def against(self, arm: Any) -> Contrast:
        def sides(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            which = np.asarray(arm)[..., None]
            return of_arm(table.swapaxes(-1, -2), which)[..., 0], of_arm(table, which)[..., 0]

        return Contrast(
            np.subtract(*sides(self.total)),
            np.add(*sides(self.weight)),
            np.add(*sides(self.squares)),
        )

    def step(self, arm: Any) -> float:
        return 1.0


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
            comparisons=Pairs.of(arms, probabilities, (1.0 * known, residuals, residuals**2)),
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

    def silence(self, arm: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Against each arm: this one's share of missing rewards, the other's, and the n for which
        their difference has variance share (1 - share) / n.
        """
        if isinstance(pairs := self.comparisons, Pairs):  # while both were on offer
            decisions = pairs.present + pairs.absent
            share = ratio(pairs.absent, decisions)
            return share[arm], share[:, arm], (decisions[arm] + decisions[:, arm]) / 2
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
    total: float = 0.0
    lowest: float = math.inf
    highest: float = -math.inf
    current: float = 0.5

    def take(self, rewards: np.ndarray, binary: bool) -> np.ndarray:
        """The centres of the next rewards, in order. A missing reward, NaN, changes nothing."""
        known = np.flatnonzero(~np.isnan(rewards))
        centres = np.zeros(len(rewards))
        while len(known):
            room = (1 << self.count.bit_length()) - self.count
            rows, known = known[:room], known[room:]
            centres[rows] = self.current
            if not binary and self.count < 4:  # too few to trim, so the centre may be absurd
                usable = self.count and abs(self.current) < 1000 * abs(rewards[rows])
                centres[rows] = np.where(usable, self.current, rewards[rows])
            self.count, self.total = self.count + len(rows), self.total + float(rewards[rows].sum())
            self.lowest = min(self.lowest, float(rewards[rows].min()))
            self.highest = max(self.highest, float(rewards[rows].max()))
            if len(rows) == room:
                self.current = centre_of(self.count, self.total, self.lowest + self.highest, binary)
        return centres


def centre_of(count: int, total: Any, extremes: Any, binary: bool) -> Any:
    """A rate leans a little towards 1/2, since the first few rewards would make it 0 or 1. Other
    means leave out the `extremes`, the lowest reward plus the highest, in case one is absurd.
    """
    if binary:
        return (total + 0.5) / (count + 1)
    return (total - extremes) / (count - 2) if count > 2 else total / count
