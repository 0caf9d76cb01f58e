"""An experiment's record, as arrays. Analysis and evaluation read nothing else."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from brazo._base.errors import InputError, choices
from brazo._base.rounding import group_means, mean
from brazo.context.columns import EXPORTED, ROLE, feature_roles
from brazo.stats.boundary import radius
from brazo.tables.header import Wanted
from brazo.tables.observations import read_observations
from brazo.tables.table import FileOptions, Table
from brazo.tables.times import time_ranks

ALARM = 1e-3  # each check's chance of a false alarm
PROBABILITY_COLUMN = re.compile(
    r"(?:p|prob|probability|propensity)_(.+)", re.IGNORECASE | re.DOTALL
)
OWN_COLUMNS = ("probability", "time", "unit", "holdout")
LOWER_IS_BETTER, BY_CONTEXT = "lower_is_better", "by_context"  # an export's marks
MISSING_MATTERS, LATE_REWARD, REWARD_DUE = "missing_matters", "late_reward", "reward_due"
MARKS = (LOWER_IS_BETTER, BY_CONTEXT, MISSING_MATTERS)
COARSE_PERIODS, ROWS_PER_ARM_IN_PERIOD = 100, 20


@dataclass
class Log:
    """A row is one reward or, with `trials`, that many 0/1 rewards summed."""

    table: Table
    names: list[str]
    arms: np.ndarray
    rewards: np.ndarray
    trials: np.ndarray | None = None
    probability: np.ndarray | None = None  # of the arm played
    probabilities: list[np.ndarray] | None = None  # of each arm
    times: np.ndarray | None = None  # ranks
    by_context: bool = False  # whether probabilities depend on logged context
    minimize: bool = False
    missing_matters: bool = False  # whether a reward may have gone missing because of its value
    from_store: bool = False

    @property
    def has_context(self) -> bool:
        return any(role.startswith(ROLE) for role in self.table.wanted)

    @cached_property
    def binary(self) -> bool:
        return self.trials is not None or bool(((self.rewards == 0) | (self.rewards == 1)).all())

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.arms, self.trials, len(self.names)).astype(float)

    @cached_property
    def means(self) -> np.ndarray:
        if self.binary:
            return np.asarray(np.bincount(self.arms, self.rewards) / self.counts)
        return group_means(self.arms, self.rewards)

    @cached_property
    def nonzero(self) -> np.ndarray:
        return np.bincount(self.arms, self.rewards != 0, len(self.names))

    @cached_property
    def origin(self) -> float:
        """Sums of squares are taken about this, so that a large offset costs no digits."""
        return 0.0 if self.binary else float(mean(self.rewards))

    @cached_property
    def centred(self) -> np.ndarray:
        return self.rewards if self.binary else self.rewards - self.origin

    def sums(self, groups: np.ndarray, size: int) -> np.ndarray:
        """Count, sum and sum of squares, about `origin`, for each group of rows."""
        totals = np.bincount(groups, self.centred, size)
        squares = totals if self.binary else np.bincount(groups, self.centred**2, size)
        return np.stack([np.bincount(groups, self.trials, size), totals, squares])

    @cached_property
    def deviations(self) -> np.ndarray:
        """Each arm's sum of squared deviations from its own mean."""
        if self.binary:
            return np.asarray(self.counts * self.means * (1 - self.means))
        return np.bincount(self.arms, (self.rewards - self.means[self.arms]) ** 2)

    @cached_property
    def interleaved(self) -> bool:
        """Whether arms alternate as they did in time, and are not sorted or given as totals."""
        if self.trials is not None or (self.times is not None and (np.diff(self.times) < 0).any()):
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
        away = self.centred - self.centred.mean()
        return bool(away[1:] @ away[:-1] <= (0.02 + 4 / len(away) ** 0.5) * (away @ away))

    @cached_property
    def periods(self) -> np.ndarray:
        """Sums by period and arm, shape (3, periods, arms). Without times, by stretches of rows."""
        rows, arms = len(self.arms), len(self.names)
        most = max(1, int(self.counts.sum() // (ROWS_PER_ARM_IN_PERIOD * arms)))
        if self.times is None:
            count = min(most, 20) if self.interleaved else 1
            period = np.arange(count).repeat(np.diff(np.linspace(0, rows, count + 1).astype(int)))
        else:
            sizes = np.bincount(self.times, self.trials)
            period = self.times.astype(np.int64)
            if self.counts.sum() < len(sizes) * 4 * arms:  # too fine to hold two arms each
                starts = (sizes.cumsum() - sizes) * (most / sizes.sum())
                period = starts.astype(np.int64)[period]
        size = (int(period.max()) + 1) * arms
        return self.sums(period * arms + self.arms, size).reshape(3, -1, arms)

    @cached_property
    def coarse_periods(self) -> np.ndarray:
        """Few enough for a chi-square test."""
        step = -(-self.periods.shape[1] // COARSE_PERIODS)
        return np.add.reduceat(self.periods, np.arange(0, self.periods.shape[1], step), axis=1)

    @cached_property
    def surplus(self) -> np.ndarray:
        """By arm: 1 or -1 where it was played more or less than its probabilities allow, else 0."""
        if self.probability is None:
            return np.zeros(len(self.names))
        rows, trials = self.counts.sum(), 1.0 if self.trials is None else self.trials
        if self.probabilities is not None:
            expected = np.array(
                [(trials * probability).sum() for probability in self.probabilities]
            )
            squares = np.array(
                [(trials * probability) @ (1 - probability) for probability in self.probabilities]
            )
            excess, scale = self.counts - expected, np.ones(1)
        else:
            weights = np.bincount(self.arms, trials / self.probability)
            excess = weights - rows
            squares = np.bincount(self.arms, trials / self.probability**2) - 2 * weights + rows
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


def read_log(
    source: Any, columns: Mapping[str, str | None], options: FileOptions, *, exported: bool = False
) -> Log:
    """With no columns named, it takes those of Brazo's own export; with `exported`, also the
    export's context unless other features are named.
    """
    own = all(columns.get(role) is None for role in ("arm", "reward"))
    named = {**columns, **({"arm": "arm", "reward": "reward"} if own else {})}
    exported &= not any(role.startswith(ROLE) for role in columns)

    def optional(header: Iterable[str]) -> dict[str, str]:
        cells = [cell.strip() for cell in header]
        found = {
            f"probability of {m[1]}": cell
            for cell in cells
            if (m := PROBABILITY_COLUMN.fullmatch(cell))
        }
        known = (*OWN_COLUMNS * own, *MARKS, LATE_REWARD, REWARD_DUE)
        usual = {cell.lower(): cell for cell in cells if cell.lower() in known}
        features = [cell for cell in cells if exported and cell.startswith(EXPORTED)]
        return {**found, **usual, **(feature_roles(features) if features else {})}

    table = read_observations(source, named, options, optional)
    arms, names = table.labels("arm")
    log = Log(table, names, arms.astype(np.intp), table.frame["reward"].to_numpy())
    if "trials" in table.wanted:
        log.trials = table.frame["trials"].to_numpy()
    if "time" in table.wanted:
        log.times = time_ranks(table, "time")
    _read_all_probabilities(log, table.wanted)
    log.minimize, log.by_context, log.missing_matters = (_marked(table, mark) for mark in MARKS)
    log.from_store = "holdout" in table.wanted
    return log


def _marked(table: Table, role: str) -> bool:
    if role not in table.wanted:
        return False
    table.parse_numbers(role)
    return bool(table.frame[role].max() == 1)


def _read_all_probabilities(log: Log, wanted: Wanted) -> None:
    table, roles = log.table, [f"probability of {name}" for name in log.names]
    if "probability" in wanted:
        log.probability = read_probabilities(table, "probability")
        table.require(pl.col("probability") > 0, "probability", "is 0, yet that arm was played")
    if all(role in wanted for role in roles):
        log.probabilities = [read_probabilities(table, role, empty=0.0) for role in roles]
        played = np.zeros(len(log.arms))
        for arm, column in enumerate(log.probabilities):
            np.copyto(played, column, where=log.arms == arm)
        agrees = played > 0 if log.probability is None else abs(played - log.probability) <= 0.006
        fits = agrees & (played > 0) & (sum(log.probabilities) <= 1 + 0.006 * len(roles))
        table.require(
            pl.lit(pl.Series(fits)),
            "arm",
            "has probabilities that sum to over 1, or whose played arm's is 0 or differs "
            "between columns",
        )
        log.probability = played
    elif log.probability is not None and len(roles) == 2 and _only_two_arms(log, log.probability):
        first = np.where(log.arms == 0, log.probability, 1 - log.probability)
        log.probabilities = [first, 1 - first]


def _only_two_arms(log: Log, probability: np.ndarray) -> bool:
    """A log cut down to two of several arms has weights 1 / p that sum to far over 2 a row."""
    weights = 1 / probability if log.trials is None else log.trials / probability
    rows = log.counts.sum()
    excess, spread = (
        weights.sum() - 2 * rows,
        weights @ (1 / probability) - weights.sum() ** 2 / rows,
    )
    return bool(excess <= 4 * max(spread, 0.0) ** 0.5 + 1e-3 * rows)


def read_probabilities(table: Table, role: str, empty: float | None = None) -> np.ndarray:
    table.parse_numbers(role, fractions=True)
    if empty is not None:
        table.frame = table.frame.with_columns(pl.col(role).fill_null(empty))
    table.require(pl.col(role).is_between(0, 1).fill_null(False), role, "is not a probability")
    return table.frame[role].to_numpy()
