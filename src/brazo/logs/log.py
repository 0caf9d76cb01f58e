"""An experiment's record, as arrays. Analysis and evaluation read nothing else."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from brazo._base.chunking import SIZE, chunks, each_of
from brazo._base.errors import InputError, choices
from brazo._base.rounding import group_means
from brazo.context.columns import ROLE
from brazo.stats.boundary import radius
from brazo.tables.table import Table

ALARM = 1e-3  # each check's chance of a false alarm
PROBABILITY_COLUMN = re.compile(
    r"(?:p|prob|probability|propensity)_(.+)", re.IGNORECASE | re.DOTALL
)
OWN_COLUMNS = ("probability", "time", "unit", "holdout")
LOWER_IS_BETTER, BY_CONTEXT = "lower_is_better", "by_context"  # an export's marks
MISSING_MATTERS, LATE_REWARD, REWARD_DUE = "missing_matters", "late_reward", "reward_due"
WITHOUT_REPEATS, GUARDRAIL, RETIRED = "reward_without_repeats", "guardrail_", "retired"
DOUBTS = (LATE_REWARD, REWARD_DUE, WITHOUT_REPEATS)
LIKE_A_UNIT = re.compile(r"(?i)(user|customer|visitor|patient|client|usuario)[ _]?(id)?|uid")
MARKS = (LOWER_IS_BETTER, BY_CONTEXT, MISSING_MATTERS)
COARSE_PERIODS, STRETCHES, ROWS_PER_ARM_IN_PERIOD = 100, 20, 20


@dataclass
class Log:
    """A row is one reward or, with `trials`, the sum of that many."""

    table: Table
    names: list[str]
    arms: np.ndarray
    rewards: np.ndarray
    trials: np.ndarray | None = None
    within: np.ndarray | None = None  # each row's squared deviations, if its rewards are not 0 or 1
    paid: np.ndarray | None = None  # which rows had a reward, where adjusted ones cannot tell
    probability: np.ndarray | None = None  # of the arm played
    probabilities: list[np.ndarray] | None = None  # of each arm
    times: np.ndarray | None = None  # ranks
    strata: np.ndarray | None = None  # segments that were split differently between the arms
    adjusted: Callable[[np.ndarray], np.ndarray] = np.asarray  # what was done to the raw rewards
    is_capped: bool = False
    by_context: bool = False  # whether probabilities depend on logged context
    minimize: bool = False
    missing_matters: bool = False  # whether a reward may have gone missing because of its value
    from_store: bool = False
    active: Any = True  # which arms have not been retired

    @property
    def has_context(self) -> bool:
        return any(role.startswith(ROLE) for role in self.table.wanted)

    @cached_property
    def binary(self) -> bool:
        if self.trials is not None:
            return self.within is None
        parts = (self.rewards[rows] for rows in chunks(len(self.rewards)))
        return all((part == (part != 0)).all() for part in parts)

    def by_arm(self, term: Callable[[slice], Any]) -> np.ndarray:
        """Each arm's sum of a term, which is worked out for a few rows at a time."""
        arms, size = self.arms, len(self.names)
        parts = each_of(lambda rows: _sums(arms[rows], term(rows), size), chunks(len(arms)))
        return np.asarray(sum(parts), float)

    @cached_property
    def stretches(self) -> list[slice]:
        """The rows in equal parts, to tell whether things changed along the way."""
        count = np.clip(len(self.arms) // (ROWS_PER_ARM_IN_PERIOD * len(self.names)), 1, STRETCHES)
        edges = np.linspace(0, len(self.arms), count + 1).astype(int).tolist()
        return list(map(slice, edges, edges[1:], strict=False))

    @cached_property
    def by_stretch(self) -> np.ndarray:
        """Counts, and sums about the first reward, of the shape (2, stretches, arms)."""
        trials, first = self.trials, self._first

        def sums(rows: slice) -> Any:
            arms, size = self.arms[rows], len(self.names)
            counts = _sums(arms, None if trials is None else trials[rows], size)
            return counts, _sums(
                arms, self.rewards[rows] - first if first else self.rewards[rows], size
            )

        many = len(self.arms) > STRETCHES * SIZE
        found = each_of(sums, self.stretches) if many else list(map(sums, self.stretches))
        return np.array(found, float).swapaxes(0, 1)

    @property
    def _first(self) -> float:
        return 0.0 if self.binary or self.trials is not None else float(self.rewards[0])

    @cached_property
    def counts(self) -> np.ndarray:
        return np.asarray(self.by_stretch[0].sum(axis=0))

    @cached_property
    def totals(self) -> np.ndarray:
        return np.asarray(
            self.by_stretch[1].sum(axis=0) if self.binary else self.means * self.counts
        )

    @cached_property
    def means(self) -> np.ndarray:
        if self.binary:
            return np.asarray(self.totals / self.counts)
        if self.trials is not None:
            return np.asarray(np.bincount(self.arms, self.rewards) / self.counts)
        return group_means(self.arms, self.rewards, self.counts)

    @cached_property
    def nonzero(self) -> np.ndarray:
        if self.binary or self.trials is not None:
            return self.totals if self.binary else self.counts
        marks = self.rewards if self.paid is None else self.paid
        return self.by_arm(lambda rows: 1.0 * (marks[rows] != 0))

    @cached_property
    def origin(self) -> float:
        """Sums of squares are taken about this, so that a large offset costs no digits."""
        return 0.0 if self.binary else float(self.totals.sum() / self.counts.sum())

    def centred(self, rows: slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """Each row's sum and sum of squares, about `origin`."""
        if self.binary:
            return self.rewards[rows], self.rewards[rows]
        if self.within is None or self.trials is None:
            return (away := self.rewards[rows] - self.origin), away * away
        away = self.rewards[rows] - self.origin * self.trials[rows]
        return away, self.within[rows] + away * away / self.trials[rows]

    @cached_property
    def deviations(self) -> np.ndarray:
        """Each arm's sum of squared deviations from its own mean."""
        if self.binary:
            return np.asarray(self.counts * self.means * (1 - self.means))
        if self.within is None or self.trials is None:
            return self.by_arm(lambda rows: (self.rewards[rows] - self.means[self.arms[rows]]) ** 2)
        between = (self.rewards - self.means[self.arms] * self.trials) ** 2 / self.trials
        return np.bincount(self.arms, self.within + between)

    @cached_property
    def interleaved(self) -> bool:
        """Whether arms alternate as they did in time, and are not sorted or given as totals."""
        if self.trials is not None or self.table.paired or self.table.has_events:
            return False
        if self.times is not None and (np.diff(self.times) < 0).any():
            return False
        shares = self.counts / self.counts.sum()
        repeat = shares @ shares if self.probability is None else self.probability.mean()
        switches = np.count_nonzero(self.arms[1:] != self.arms[:-1])
        return bool(switches >= max(len(self.names), 0.2 * (1 - repeat) * len(self.arms)))

    @cached_property
    def shuffled(self) -> bool:
        """Whether nothing in the rows' order gives away the next reward, as sorting by it does."""
        if self.from_store and self.times is not None and (np.diff(self.times) >= 0).all():
            return True
        if not self.interleaved:
            return False
        mean = self.totals.sum() / self.counts.sum()

        def products(rows: slice) -> Any:
            away = self.rewards[rows] - mean
            return away[1:] @ away[:-1], away @ away

        lagged, squares = np.sum(each_of(products, chunks(len(self.arms))), axis=0)
        return bool(lagged <= (0.02 + 4 / len(self.arms) ** 0.5) * squares)

    @property
    def _most_periods(self) -> int:
        return max(1, int(self.counts.sum() // (ROWS_PER_ARM_IN_PERIOD * len(self.names))))

    @cached_property
    def periods(self) -> np.ndarray:
        """Counts, sums and squares about `origin`, of the shape (3, periods, arms)."""
        return self.sums_by(self._period_of_times(self._most_periods)[self.times])

    @cached_property
    def _rows_by_time(self) -> np.ndarray:
        return np.bincount(self.times, self.trials)  # type: ignore[arg-type]

    def _period_of_times(self, most: int) -> np.ndarray:
        sizes = self._rows_by_time
        if self.counts.sum() < len(sizes) * 4 * len(self.names):  # too fine to hold two arms each
            return np.asarray((sizes.cumsum() - sizes) * (most / sizes.sum()), np.int64)
        return np.arange(len(sizes))

    def first_rows_of(self, periods: np.ndarray) -> np.ndarray:
        """For each of those periods, a row that has its earliest time."""
        ranks = np.searchsorted(self._period_of_times(self._most_periods), periods)
        return np.array([np.argmax(self.times == rank) for rank in ranks])

    def sums_by(self, codes: np.ndarray) -> np.ndarray:
        """Of the shape (3, codes, arms)."""
        cells, size = codes * len(self.names) + self.arms, (int(codes.max()) + 1) * len(self.names)
        away, squared = self.centred()
        totals = np.bincount(cells, away, size)
        squares = totals if self.binary else np.bincount(cells, squared, size)
        sums = np.stack([np.bincount(cells, self.trials, size), totals, squares])
        return sums.reshape(3, -1, len(self.names))

    @cached_property
    def comparable(self) -> np.ndarray:
        """Sums for the sets of rows within which the split was steady, as far as is known."""
        if self.strata is None and self.times is None:
            away = self.totals if self.binary else self.counts * (self.means - self.origin)
            squares = away if self.binary else self.deviations + away * away / self.counts
            return np.stack([self.counts, away, squares])[:, None]
        if self.strata is None:
            return self.periods
        count = int(self.strata.max()) + 1
        most = max(1, int(self.counts.sum() // (ROWS_PER_ARM_IN_PERIOD * len(self.names) * count)))
        period = 0 if self.times is None else self._period_of_times(most)[self.times]
        return self.sums_by(np.unique(period * count + self.strata, return_inverse=True)[1])

    @cached_property
    def inverse_sums(self) -> tuple[np.ndarray, np.ndarray]:
        """Each arm's sums of 1 / probability, and of its square."""
        probability: Any = self.probability

        def sums(rows: slice) -> Any:
            weights = (1.0 if self.trials is None else self.trials[rows]) / probability[rows]
            terms = weights, weights / probability[rows]
            return [_sums(self.arms[rows], term, len(self.names)) for term in terms]

        return tuple(np.sum(each_of(sums, chunks(len(self.arms))), axis=0))

    @property
    def rounds(self) -> float:
        """How many decisions there were, with those of arms that are left out."""
        return float(self.counts.sum() + self.table.other_arms)

    @cached_property
    def coarse_periods(self) -> np.ndarray:
        """Few enough for a chi-square test. With no times, they are stretches and lack squares."""
        if self.times is None:
            counts, totals = self.by_stretch
            sums = np.stack([counts, totals + (self._first - self.origin) * counts])
            return sums if self.interleaved else sums.sum(axis=1, keepdims=True)
        step = -(-self.periods.shape[1] // COARSE_PERIODS)
        return np.add.reduceat(self.periods, np.arange(0, self.periods.shape[1], step), axis=1)

    @cached_property
    def surplus(self) -> np.ndarray:
        """By arm: 1 or -1 where it was played more or less than its probabilities allow, else 0."""
        if self.probability is None:
            return np.zeros(len(self.names))
        if self.probabilities is not None:
            due = [p if self.trials is None else self.trials * p for p in self.probabilities]
            expected = np.array([each.sum() for each in due])
            squares = expected - np.array(list(map(np.dot, due, self.probabilities, strict=False)))
            excess, scale, squares = self.counts - expected, np.ones(1), squares.clip(0)
        else:
            weights, squared = self.inverse_sums
            excess, squares = weights - self.rounds, squared - 2 * weights + self.rounds
            # A shortfall can come from one rare heavy weight that has not turned up.
            scale = np.where(excess < 0, 1 / self.probability.min(), 1.0)
        reach = radius(squares, scale, ALARM / (2 * len(self.names)))
        return np.asarray(np.sign(excess) * (abs(excess) > reach))

    @property
    def scored(self) -> bool:
        """Whether arms are compared by their probabilities. Inverse ones need every arm on offer
        throughout, so times take over where an arm falls short.
        """
        gaps = self.probabilities is None and self.times is not None and (self.surplus < 0).any()
        return self.probability is not None and not gaps

    def number_of(self, name: object, role: str) -> int:
        if str(name) not in self.names:
            raise InputError(
                f"{role} {name!r} is not an arm. They are: {choices(str(name), self.names)}"
            )
        return self.names.index(str(name))


def _sums(arms: np.ndarray, values: np.ndarray | None, size: int) -> Any:
    """As `np.bincount`, which is slow when most rows add to the same few places."""
    if size > 2:
        return np.bincount(arms, values, size)
    if values is None:
        return np.array([len(arms) - (second := np.count_nonzero(arms)), second][:size])
    return np.array([values @ (1.0 * (arms == arm)) for arm in range(size)])
