"""From a table of observations to a problem for each group."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from brazo._base.errors import InputError
from brazo.presentation.text import Text, quoted
from brazo.problems.changing import RewardTable
from brazo.problems.empirical import Resampled
from brazo.problems.families import Bernoulli, Gaussian
from brazo.problems.problem import Problem
from brazo.problems.uncertainty import ObservedArms
from brazo.tables.files import read_table
from brazo.tables.header import Wanted
from brazo.tables.observations import drop_strays, observations
from brazo.tables.readings import settled
from brazo.tables.results import columns_and_options, read_results
from brazo.tables.table import FileOptions, Table
from brazo.tables.totals import WITHIN


def observed(
    source: Any, described: Mapping[str, Any], minimize: bool
) -> tuple[dict[str, ObservedArms], list[Text]]:
    """Each group's arms, and notes on the file. `described` says how to read it."""
    columns, options = columns_and_options(described)
    results = read_results(source, columns, options)

    def arms(reading: Table) -> tuple[dict[str, ObservedArms], list[Text]]:
        table = observations(reading)
        if "group" not in table.wanted and options.arms is None:
            drop_strays(table)
        return _by_group(table, minimize), table.notes

    def best(found: Any) -> list[str]:
        return [each.problem.names[each.problem.best_arm] for each in found[0].values()]

    (found, notes), more = settled(results, arms, best, minimize)
    return found, notes + more


def one_problem(
    source: Any, described: Mapping[str, Any], minimize: bool
) -> tuple[Problem, int, tuple[Text, ...]]:
    """A file's arms, its number of observations, and what must be said about them."""
    found, notes = observed(source, {**described, "group": None}, minimize)
    assumed = Text("The result holds if the observed means are the true ones.")
    return found[""].problem, int(found[""].counts.sum()), (*notes, assumed)


def _sigmas(table: Table, cells: np.ndarray, counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    trials, sums, within = (table.frame[name].to_numpy() for name in ("trials", "reward", WITHIN))
    between = (sums - (totals / counts)[cells] * trials) ** 2 / trials
    return np.asarray(np.sqrt(np.bincount(cells, within + between) / np.maximum(counts - 1, 1)))


def _by_group(table: Table, minimize: bool) -> dict[str, ObservedArms]:
    """A table with no group column is one group, named ""."""
    arms, arm_names = table.labels("arm")
    groups, group_names = table.labels("group") if "group" in table.wanted else (arms * 0, [""])
    rewards = table.frame["reward"].to_numpy()
    trials = table.frame["trials"].to_numpy() if "trials" in table.wanted else None
    cells, cell_of_row = _compact(groups.astype(np.int64) * len(arm_names) + arms)
    counts, totals = np.bincount(cell_of_row, trials), np.bincount(cell_of_row, rewards)
    sigmas = _sigmas(table, cell_of_row, counts, totals) if WITHIN in table.frame.columns else None
    in_sums = trials is not None or ((rewards == 0) | (rewards == 1)).all()
    ends = counts.cumsum()[:-1].tolist()
    by_cell = [] if in_sums else np.split(rewards[cell_of_row.argsort()], ends)
    edges = np.searchsorted(cells // len(arm_names), np.arange(len(group_names) + 1))
    found, lonely = {}, []
    for name, first, last in zip(group_names, edges, edges[1:], strict=False):
        names = [arm_names[cell] for cell in cells[first:last] % len(arm_names)]
        if len(names) < 2:
            lonely.append(name)
            continue
        problem: Problem
        means = totals[first:last] / counts[first:last]
        if sigmas is not None:
            problem = Gaussian(means, sigmas[first:last], names=names, minimize=minimize)
        elif in_sums:
            problem = Bernoulli(means, names=names, minimize=minimize)
        else:
            problem = Resampled(by_cell[first:last], names=names, minimize=minimize)
        found[name] = ObservedArms(problem, counts[first:last].astype(np.int64))
    if not found:
        where = " in each group" if "group" in table.wanted else ""
        trouble = f"{table.source} has only one arm{where} in column {table.wanted['arm']!r}."
        raise InputError(" ".join([trouble, "There is nothing to choose between.", *table.notes]))
    if lonely:
        table.notes.append(
            Text(
                "Groups left out for having one arm: {n:,}, such as {name}.",
                n=len(lonely),
                name=quoted(lonely[0]),
            )
        )
    return found


def reward_table(
    source: Any, columns: Sequence[str], options: FileOptions, minimize: bool
) -> tuple[RewardTable, list[Text]]:
    table = read_table(
        source, Wanted({f"arm {k}": name for k, name in enumerate(columns)}), options
    )
    rewards = read_rewards(table, list(table.wanted))
    return RewardTable(rewards, names=columns, minimize=minimize), table.notes


def read_rewards(table: Table, roles: list[str]) -> np.ndarray:
    """A column for each role, from the rows that have them all."""
    for role in roles:
        table.parse_numbers(role)
        table.drop(
            pl.col(role).is_null(), Text("with no {column}", column=quoted(table.wanted[role]))
        )
    if table.frame.is_empty():
        raise InputError(" ".join([f"{table.source} has no rows of data.", *table.notes]))
    return table.frame.select(roles).to_numpy()


def _compact(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct codes and each row's place among them, without a sort where codes are small."""
    if codes.max() > 4 * len(codes):
        return np.unique(codes, return_inverse=True)
    used = np.bincount(codes) > 0
    return np.flatnonzero(used), (used.cumsum() - 1)[codes]
