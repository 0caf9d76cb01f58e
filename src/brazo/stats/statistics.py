"""All that a verdict needs to know of one metric, in space that does not grow with the data."""

from dataclasses import dataclass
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

    @classmethod
    def of(
        cls, arms: np.ndarray, probabilities: np.ndarray, sums: Any, side: Any = one_side
    ) -> Self:
        """For each row: the arm played, every arm's probability, and its `sums`, which are the
        number of rewards and their sums of r - c and (r - c)^2.
        """
        played = arms[:, None] == np.arange(probabilities.shape[1])
        terms = side(of_arm(probabilities, arms), probabilities, *(part[:, None] for part in sums))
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
        pairs = Pairs(*np.zeros((3, arms, arms)))
        return cls(Tally.empty(arms), nonzero, missing, squares, cubes, pairs)

    @classmethod
    def of(
        cls, arms: np.ndarray, rewards: np.ndarray, probabilities: np.ndarray, centres: Any
    ) -> Self:
        """From one row for each decision. A missing reward is NaN."""
        size, known = probabilities.shape[1], ~np.isnan(rewards)
        missing, residuals = np.bincount(arms, ~known, size), (rewards - centres)[known]
        arms, rewards, squares = arms[known], rewards[known], residuals**2
        return cls(
            tally=Tally.of(arms, rewards, size),
            nonzero=np.bincount(arms, rewards != 0, size),
            missing=missing,
            squares=np.bincount(arms, squares, size),
            cubes=np.bincount(arms, squares * abs(residuals), size),
            comparisons=Pairs.of(
                arms, probabilities[known], (np.ones(len(arms)), residuals, squares)
            ),
        )

    def step(self, binary: bool) -> Any:
        """The size of a step that matters: 1 for 0/1 rewards, and else E|x|^3 / E x^2."""
        if binary:
            return 1.0
        size = ratio(*(part.sum(axis=-1, keepdims=True) for part in (self.cubes, self.squares)))
        return np.where(size > 0, size, 1.0)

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
    current: float = 0.5

    def take(self, rewards: np.ndarray, binary: bool) -> np.ndarray:
        """The centres of the next rewards, in order. A missing reward, NaN, changes nothing."""
        known = np.flatnonzero(~np.isnan(rewards))
        centres = np.zeros(len(rewards))
        while len(known):
            room = (1 << self.count.bit_length()) - self.count
            rows, known = known[:room], known[room:]
            centres[rows] = self.current if self.count or binary else rewards[rows]
            self.count, self.total = self.count + len(rows), self.total + float(rewards[rows].sum())
            if len(rows) == room:
                self.current = early_mean(self.total, self.count, binary)
        return centres


def early_mean(total: Any, count: Any, binary: bool) -> Any:
    """A rate leans a little towards 1/2, since the first few rewards would make it 0 or 1."""
    return (total + binary / 2) / (count + binary)
