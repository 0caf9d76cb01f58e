"""A log's statistics, with the soundest comparison of arms that its columns allow."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from brazo._base.chunking import SIZE, chunks, each_of
from brazo._base.memory import require_memory
from brazo.logs.log import DOUBTS, LATE_REWARD, REWARD_DUE, WITHOUT_REPEATS, Log
from brazo.logs.reading import read_probabilities
from brazo.stats.contrasts import Contrast, about, even_side, in_period, one_side
from brazo.stats.paired import Paired
from brazo.stats.statistics import Centres, Comparisons, Pairs, Statistics, powers_of
from brazo.stats.sums import Tally, ratio
from brazo.stats.verdict import Doubts

AT_ONCE = 128  # stretches, whose sums take room when there are many arms
NORMAL_STEP = 1.6  # E|x|^3 / E x^2 in standard deviations, for summaries that do not show it


@dataclass
class ByPeriod:
    """Compares arms within each period. `sums` has the shape (3, periods, arms)."""

    sums: np.ndarray
    origin: float

    def against(self, arm: Any, binary: bool) -> Contrast:
        sides = in_period(self.sums[:, :, [arm]], self.sums, binary)
        return Contrast(*(None if part is None else part.sum(axis=0) for part in sides))

    def step(self, arm: Any) -> float:
        return 1.0

    def level(self, arm: int) -> np.ndarray:
        counts, totals, _ = self.sums
        share = ratio(counts, counts + counts[:, [arm]])
        return np.asarray(self.origin + ratio(totals[:, arm] @ share, counts[:, arm] @ share))


@dataclass
class InverseWeighted:
    heaviest: np.ndarray  # each arm's largest 1 / probability
    means: np.ndarray  # weighted by 1 / probability

    def step(self, arm: Any) -> Any:
        return np.maximum(self.heaviest, self.heaviest[arm])

    def level(self, arm: int) -> np.ndarray:
        return np.full(len(self.means), self.means[arm])


@dataclass
class InverseScores(InverseWeighted):
    """Compares arms by reward / probability, where only the played arm's probability is known."""

    totals: np.ndarray
    squares: np.ndarray
    rows: float

    def against(self, arm: Any, binary: bool) -> Contrast:
        return Contrast(self.totals[arm] - self.totals, self.rows, self.squares[arm] + self.squares)


@dataclass
class InversePairs(InverseWeighted, Pairs):
    """Pairs that were weighted by 1 / probability."""


def statistics_of(log: Log, with_late: bool = False) -> Statistics:
    size = len(log.names)
    missing = [log.table.missing.get(name, 0) * (log.trials is None) for name in log.names]
    sums, pairs = np.zeros((4, size)), Pairs.empty(size if log.probabilities else 0)
    if log.scored or not log.binary:
        parts = _parts(log)
        for first in range(0, len(parts), AT_ONCE):
            for more, their_pairs in each_of(
                partial(_sums_of, log), parts[first : first + AT_ONCE]
            ):
                sums, pairs = sums + more, pairs + their_pairs if their_pairs else pairs
    sizes, scores = sums[:2], sums[2:]
    statistics = Statistics(
        Tally(log.counts, log.totals, log.deviations),
        log.nonzero,
        np.array(missing),
        squares=sizes[0],
        cubes=sizes[1],
        comparisons=_comparisons(log, pairs, scores),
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


def doubts_of(log: Log) -> Doubts | None:
    """From the columns that an export has where rewards were slow, or may have been retried."""
    table, due = log.table, np.zeros(len(log.names))
    if not (roles := [role for role in DOUBTS if role in table.wanted]):
        return None
    for role in roles:
        table.parse_numbers(role)

    def reading(role: str) -> Statistics:
        rewards = table.frame[role if role in roles else "reward"].fill_null(table.frame["reward"])
        return statistics_of(
            replace(log, rewards=log.adjusted(rewards.to_numpy())), role == LATE_REWARD
        )

    if REWARD_DUE in roles:
        due[log.arms] = table.frame[REWARD_DUE].fill_null(0.0).to_numpy()
    return Doubts(
        reading(LATE_REWARD) if roles != [WITHOUT_REPEATS] else None,
        due,
        reading(WITHOUT_REPEATS) if WITHOUT_REPEATS in roles else None,
    )


def _parts(log: Log) -> list[tuple[slice, Any]]:
    """Stretches of rows, each with its centres."""
    mean, centres = log.totals.sum() / log.counts.sum(), Centres()
    parts = chunks(len(log.arms), max(2 * SIZE // len(log.probabilities or "ab"), 256))
    if log.trials is None and log.scored and log.shuffled:
        return [(rows, centres.take(log.rewards[rows], log.binary)) for rows in parts]
    return [(rows, mean) for rows in parts]


def _sums_of(log: Log, part: tuple[slice, Any]) -> tuple[np.ndarray, Pairs | None]:
    """Each arm's squares, cubes and two sums of inverse-probability scores, and then the pairs."""
    (rows, centres), size = part, len(log.names)
    sums, pairs = np.zeros((4, size)), _pairs_of(log, *part) if log.probabilities else None
    if log.binary and pairs:
        return sums, pairs
    arms, (count, away, squares, *_) = (
        log.arms[rows].astype(np.intp),
        _residuals(log, rows, centres, False),
    )
    if not log.binary:
        step = abs(away) if log.trials is None else NORMAL_STEP * np.sqrt(squares / count)
        sums[:2] = np.bincount(arms, squares, size), np.bincount(arms, squares * step, size)
    if log.probability is not None and not pairs:
        inverse = 1 / log.probability[rows]
        sums[2:] = (
            np.bincount(arms, away * inverse, size),
            np.bincount(arms, squares * inverse**2, size),
        )
    return sums, pairs


def _residuals(log: Log, rows: slice, centres: Any, higher: bool) -> tuple[Any, ...]:
    """For each row: its count, and its sums of the powers of r - c."""
    if log.trials is not None:
        sums = log.trials[rows], *log.centred(rows)
        return about(sums, centres, True) if log.binary else sums
    away = log.rewards[rows] - centres
    return np.broadcast_to(1.0, len(away)), *(powers_of(away) if higher else (away, away * away))


def _pairs_of(log: Log, rows: slice, centres: Any) -> Pairs:
    """Where probabilities change only now and then, the rows in between are summed first."""
    columns = [column[rows] for column in log.probabilities or ()]
    arms, rewards, size = log.arms[rows], log.rewards[rows], len(columns)
    side = even_side if log.by_context else one_side
    changes = np.logical_or.reduce([abs(column[1:] - column[:-1]) > 1e-13 for column in columns])
    starts = np.concatenate([[0], np.flatnonzero(changes) + 1])
    if 4 * size * len(starts) > len(arms) or np.ndim(centres) or log.trials is not None:
        return Pairs.of(
            arms, np.stack(columns).T, rewards, _residuals(log, rows, centres, log.binary), side
        )
    cells = (size * np.arange(len(starts))).repeat(np.diff(starts, append=len(arms))) + arms
    used = np.flatnonzero(counts := np.bincount(cells))
    totals = np.bincount(cells, rewards)[used]
    if log.binary:
        sums = about((counts[used], totals, totals), centres, True)
    else:
        sums = (
            counts[used],
            *(np.bincount(cells, term)[used] for term in _residuals(log, rows, centres, False)[1:]),
        )
    probabilities = np.stack([column[starts[used // size]] for column in columns], axis=1)
    return Pairs.of(used % size, probabilities, totals, sums, side)


def _by_arm_and_unit(log: Log) -> np.ndarray:
    unit = log.table.frame["unit"].to_numpy()
    place = (np.bincount(unit) > 0).cumsum() - 1
    require_memory(8 * len(log.names) * (place[-1] + 1), "Compare fewer arms with --arms")
    rewards = np.full((len(log.names), place[-1] + 1), np.nan)
    rewards[log.arms, place[unit]] = log.rewards
    return rewards


def _comparisons(log: Log, pairs: Pairs, scores: np.ndarray) -> Comparisons:
    if log.table.paired:
        return Paired(_by_arm_and_unit(log))
    if (probability := log.probability) is None or not log.scored:
        return ByPeriod(log.comparable, log.origin)
    if log.probabilities is not None and not log.by_context:
        return pairs
    least = np.ones(len(log.names))
    np.minimum.at(least, log.arms, probability)
    means = log.by_arm(lambda rows: log.rewards[rows] / probability[rows]) / log.inverse_sums[0]
    if log.probabilities is not None:
        return InversePairs(**vars(pairs), heaviest=1 / least, means=means)
    # Scores say nothing of the times when an arm was absent.
    heaviest = np.where(log.surplus < 0, np.inf, 1 / least)
    return InverseScores(heaviest, means, scores[0], scores[1], log.rounds)
