"""A log's statistics, with the soundest comparison of arms that its columns allow."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from brazo.logs.log import LATE_REWARD, REWARD_DUE, Log, read_probabilities
from brazo.stats.contrasts import Contrast, about, even_side, in_period, one_side
from brazo.stats.statistics import Centres, Comparisons, Pairs, Statistics, powers_of
from brazo.stats.sums import Tally
from brazo.stats.verdict import Late

CHUNK = 2**16  # probabilities at a time, to stay in the processor's cache


@dataclass
class ByPeriod:
    """Compares arms within each period. `sums` has the shape (3, periods, arms)."""

    sums: np.ndarray

    def against(self, arm: Any, binary: bool) -> Contrast:
        sides = in_period(self.sums[:, :, [arm]], self.sums, binary)
        return Contrast(*(None if part is None else part.sum(axis=0) for part in sides))

    def step(self, arm: Any) -> float:
        return 1.0


@dataclass
class InverseScores:
    """Compares arms by reward / probability, where only the played arm's probability is known."""

    totals: np.ndarray
    squares: np.ndarray
    rows: float
    heaviest: np.ndarray  # each arm's largest 1 / probability

    def against(self, arm: Any, binary: bool) -> Contrast:
        return Contrast(self.totals[arm] - self.totals, self.rows, self.squares[arm] + self.squares)

    def step(self, arm: Any) -> Any:
        return np.maximum(self.heaviest, self.heaviest[arm])


@dataclass
class InversePairs(Pairs):
    """Pairs that were weighted by 1 / probability."""

    heaviest: np.ndarray

    def step(self, arm: Any) -> Any:
        return np.maximum(self.heaviest, self.heaviest[arm])


def statistics_of(log: Log, with_late: bool = False) -> Statistics:
    size, residuals = len(log.names), _residuals(log)
    missing = [log.table.missing.get(name, 0) * (log.trials is None) for name in log.names]
    squares, cubes = np.zeros((2, size))
    if not log.binary:
        squares += np.bincount(log.arms, residuals[2], size)
        cubes += np.bincount(log.arms, residuals[2] * abs(residuals[1]), size)
    statistics = Statistics(
        tally=Tally(log.counts, log.means * log.counts, log.deviations),
        nonzero=log.nonzero,
        missing=np.array(missing),
        squares=squares,
        cubes=cubes,
        comparisons=_comparisons(log, residuals),
    )
    listed = all(f"probability of {name}" in log.table.unrewarded.columns for name in log.names)
    if type(statistics.comparisons) is Pairs and listed and statistics.missing.any():
        return replace(statistics, missing=0 * statistics.missing) + _unrewarded(log, with_late)
    return statistics


def _unrewarded(log: Log, with_late: bool) -> Statistics:
    """Of the rows with no reward, where every arm's probability is known."""
    table = replace(log.table, frame=log.table.unrewarded.filter(pl.col("arm").is_in(log.names)))
    arms = table.frame["arm"].cast(str).cast(pl.Enum(log.names)).to_physical().to_numpy()
    columns = [read_probabilities(table, f"probability of {name}", 0.0) for name in log.names]
    rewards = np.full(len(arms), np.nan)
    if with_late and LATE_REWARD in table.wanted:
        table.parse_numbers(LATE_REWARD)
        rewards = table.frame[LATE_REWARD].to_numpy()
    probabilities = np.stack(columns, axis=1).clip(1e-300)
    return Statistics.of(arms.astype(np.intp), rewards, probabilities, log.rewards.mean())


def late_reading(log: Log) -> Late | None:
    """From the columns that an export has where rewards were slow."""
    table, rewards, due = log.table, log.rewards, np.zeros(len(log.names))
    if not (roles := [role for role in (LATE_REWARD, REWARD_DUE) if role in table.wanted]):
        return None
    for role in roles:
        table.parse_numbers(role)
    if LATE_REWARD in roles:
        rewards = table.frame[LATE_REWARD].fill_null(table.frame["reward"]).to_numpy()
    if REWARD_DUE in roles:
        due[log.arms] = table.frame[REWARD_DUE].fill_null(0.0).to_numpy()
    return Late(statistics_of(replace(log, rewards=rewards), True), due)


def _residuals(log: Log) -> tuple[Any, ...]:
    """For each row: its count, and its sums of the powers of r - c."""
    if log.trials is not None:
        return about(
            (log.trials, log.rewards, log.rewards), log.rewards.sum() / log.trials.sum(), True
        )
    in_order = log.scored and log.shuffled
    centres = Centres().take(log.rewards, log.binary) if in_order else log.rewards.mean()
    residuals = log.rewards - centres
    higher = log.binary and log.probabilities is not None
    return np.broadcast_to(1.0, len(residuals)), *(
        powers_of(residuals) if higher else (residuals, residuals**2)
    )


def _comparisons(log: Log, residuals: Any) -> Comparisons:
    if log.probability is None or not log.scored:
        return ByPeriod(
            log.periods.sum(axis=1, keepdims=True) if log.times is None else log.periods
        )
    if log.probabilities is not None and not log.by_context:
        return _pairs(log, log.probabilities, residuals, one_side)
    heaviest = np.zeros(len(log.names))
    np.maximum.at(heaviest, log.arms, 1 / log.probability)
    if log.probabilities is not None:
        return InversePairs(
            **vars(_pairs(log, log.probabilities, residuals, even_side)), heaviest=heaviest
        )
    heaviest[log.surplus < 0] = np.inf  # scores say nothing of times when an arm was absent
    totals, squares = (np.bincount(log.arms, residuals[k] / log.probability**k) for k in (1, 2))
    return InverseScores(totals, squares, log.counts.sum(), heaviest)


def _pairs(log: Log, probabilities: list[np.ndarray], residuals: Any, side: Any) -> Pairs:
    size = len(log.names)
    pairs, step = Pairs.empty(size), max(CHUNK // size, 256)
    for start in range(0, len(log.arms), step):
        rows = slice(start, start + step)
        chunk = np.stack([column[rows] for column in probabilities]).T
        pairs += Pairs.of(
            log.arms[rows], chunk, log.rewards[rows], [part[rows] for part in residuals], side
        )
    return pairs
