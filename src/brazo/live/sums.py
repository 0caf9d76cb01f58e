"""Everything that learning and the verdict need from closed decisions, in constant space.

Stored as little-endian doubles: for each arm, a row of ARM_FIELDS, then its side of the comparison
with each arm (total, weight, squares). The order in which decisions close does not matter.
"""

from typing import Any

import numpy as np

from brazo.inference.boundary import one_sided_risk
from brazo.inference.contrasts import one_side
from brazo.inference.intervals import (
    Intervals,
    anytime_differences,
    anytime_means,
    both_sides,
    find_leader,
    readiness,
)

# Count, sum and squared deviations: of all rewards, then of those that the policy learns from.
ALL, LEARNED, NONZERO, SQUARED, CUBED, HELD, HELD_TOTAL, FADED_TO = (
    slice(0, 3),
    slice(3, 6),
    6,
    7,
    8,
    9,
    10,
    11,
)
ARM_FIELDS = 12


def pooled(tallies: np.ndarray, counts: Any, totals: Any, deviations: Any) -> np.ndarray:
    """Rows of count, sum and squared deviations, by Chan's update, which survives an offset."""
    before = tallies[:, 0]
    apart = totals / np.maximum(counts, 1e-300) - tallies[:, 1] / np.maximum(before, 1e-300)
    between = apart**2 * before * counts / np.maximum(before + counts, 1e-300)
    return np.asarray(tallies + np.c_[counts, totals, deviations + between])


def _merge(tallies: np.ndarray, arms: np.ndarray, rewards: np.ndarray, weights: np.ndarray) -> None:
    count, total = (np.bincount(arms, v, len(tallies)) for v in (weights, weights * rewards))
    mean = total / np.maximum(count, 1e-300)
    squares = np.bincount(arms, weights * (rewards - mean[arms]) ** 2, len(tallies))
    tallies[:] = pooled(tallies, count, total, squares)


class Sums:
    def __init__(self, stored: bytes, arms: int, binary: bool) -> None:
        values, self.binary = np.frombuffer(stored, "<f8"), binary
        had = next(k for k in range(arms + 1) if k * (ARM_FIELDS + 3 * k) == len(values))
        self.table = np.zeros((arms, ARM_FIELDS + 3 * arms))
        self.table[:had, : ARM_FIELDS + 3 * had] = values.reshape(had, ARM_FIELDS + 3 * had)

    def stored(self) -> bytes:
        return self.table.astype("<f8").tobytes()

    def add(self, closed: Any, chances: np.ndarray, half_life: float | None) -> None:
        """`closed` is arrays of arm, reward, centre, holdout and time; `chances` has their rows."""
        arms, rewards, centres, holdout, times = closed
        table, size = self.table, len(self.table)
        _merge(table[:, ALL], arms, rewards, np.ones(len(arms)))
        weights = 1.0 - holdout
        if half_life:
            newest = max(times.max(), table[0, FADED_TO])
            table[:, LEARNED] *= 2 ** ((table[0, FADED_TO] - newest) / half_life)
            weights, table[0, FADED_TO] = weights * 2 ** ((times - newest) / half_life), newest
        _merge(table[:, LEARNED], arms, rewards, weights)
        # A decision made before any reward was known has no centre, and joins no comparison.
        compared = ~np.isnan(centres)
        residuals = np.where(compared, rewards - centres, 0.0)
        extras = rewards != 0, residuals**2, abs(residuals) ** 3, holdout, holdout * rewards
        table[:, NONZERO:FADED_TO] += np.stack([np.bincount(arms, v, size) for v in extras], axis=1)
        own = chances[np.arange(len(arms)), arms]
        terms = one_side(
            own[:, None], chances, compared[:, None], residuals[:, None], residuals[:, None] ** 2
        )
        np.add.at(table[:, ARM_FIELDS:], arms, np.stack(terms, axis=2).reshape(len(arms), -1))

    def warm_start(self, arms: np.ndarray, log: Any, now: float) -> None:
        """`arms` has the number of each of the log's arms. Only the policy learns from it."""
        totals = log.means * log.counts
        known = log.counts, totals.round() if self.binary else totals, log.deviations
        self.table[arms, LEARNED], self.table[0, FADED_TO] = np.c_[known], now

    # These read like a Log's, so that the analysis code takes either.
    @property
    def counts(self) -> np.ndarray:
        return self.table[:, 0]

    @property
    def means(self) -> np.ndarray:
        return np.asarray(self.table[:, 1] / np.maximum(self.counts, 1))

    @property
    def deviations(self) -> np.ndarray:
        return self.table[:, 2]

    @property
    def nonzero(self) -> np.ndarray:
        return self.table[:, NONZERO]

    @property
    def jump(self) -> float:
        squared = self.table[:, SQUARED].sum()
        return 1.0 if self.binary or not squared else float(self.table[:, CUBED].sum() / squared)

    def centre(self) -> float | None:
        count, total = self.table[:, :2].sum(axis=0)
        return float(total / count) if count else (0.5 if self.binary else None)

    def arm_intervals(self, alpha: float) -> Intervals:
        with np.errstate(all="ignore"):
            return anytime_means(self, alpha / (2 * len(self.table)))

    def leader(self, active: np.ndarray, sign: float, alpha: float) -> tuple[int, Intervals]:
        """The leading active arm, and its differences from each arm."""
        size, known = len(self.table), readiness(self)
        sides = self.table[:, ARM_FIELDS:].reshape(size, size, 3).transpose(2, 0, 1)

        def differences(arm: int) -> Intervals:
            found = anytime_differences(
                both_sides(sides, arm),
                self.jump,
                known & known[arm],
                self.binary,
                one_sided_risk(alpha, size),
            )
            return found._replace(estimate=np.where(active, found.estimate, np.nan))

        start = np.where(
            active & (self.counts > 0), sign * self.means, np.where(active, -1e300, -np.inf)
        )
        return find_leader(differences, int(start.argmax()), sign)
