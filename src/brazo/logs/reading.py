"""Reads a table of decisions, or an experiment's export, as a `Log`."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from brazo._base.chunking import chunks, each_of
from brazo.context.columns import EXPORTED, ROLE, feature_roles
from brazo.logs.exported import DISCARDED, QUESTION, REPLAY_COLUMNS, STORED
from brazo.logs.log import (
    DOUBTS,
    GUARDRAIL,
    LIKE_A_UNIT,
    MARKS,
    OWN_COLUMNS,
    PROBABILITY_COLUMN,
    RETIRED,
    Log,
)
from brazo.presentation.text import Text, listed
from brazo.tables.first_contact import suggestion
from brazo.tables.header import MissingColumn, Wanted
from brazo.tables.observations import observations
from brazo.tables.results import read_results
from brazo.tables.table import FileOptions, Table, roles_of
from brazo.tables.times import time_ranks
from brazo.tables.totals import WITHIN
from brazo.tables.units import PAID


def read_log(
    source: Any, columns: Mapping[str, str | None], options: FileOptions, *, exported: bool = False
) -> Log:
    drop_discarded(results := read_rows(source, columns, options, exported=exported))
    log = log_of(observations(results))
    log.arms = log.arms.astype(np.intp)
    return log


def read_rows(
    source: Any,
    columns: Mapping[str, str | None],
    options: FileOptions,
    *,
    exported: bool = False,
    suspects: bool = False,
) -> Table:
    """With no columns named, it takes those of Brazo's own export; with `exported`, also the
    export's context unless other features are named. With `suspects`, it also reads a column that
    is named like a unit.
    """
    has_arm = columns.get("arm") is not None or options.columns or roles_of(columns, "factor")
    own = not (has_arm or isinstance(source, list | tuple))
    named = {
        **columns,
        **({"arm": "arm", "reward": columns.get("reward") or "reward"} if own else {}),
    }
    exported &= not any(role.startswith(ROLE) for role in columns)

    def optional(header: Iterable[str]) -> dict[str, str]:
        cells = [cell.strip() for cell in header]
        found = {
            f"probability of {m[1]}": cell
            for cell in cells
            if (m := PROBABILITY_COLUMN.fullmatch(cell))
        }
        is_export = own or {"holdout", "probability", "unit"} <= {*cells}
        known = (*OWN_COLUMNS * is_export, *[RETIRED] * ("holdout" in cells), *MARKS, *DOUBTS)
        found |= {cell.lower(): cell for cell in cells if cell.lower() in known}
        for cell in cells if is_export else ():
            if cell.startswith(GUARDRAIL) and (name := cell.removeprefix(GUARDRAIL)) in cells:
                found |= {f"guardrail of {name}": name, f"direction of {name}": cell}
        if QUESTION in cells:
            taken = {*OWN_COLUMNS, *found.values(), "arm", "reward"} - _guardrails(found)
            for cell in cells:
                if cell in REPLAY_COLUMNS:
                    found[cell] = cell
                elif cell and cell not in taken and not cell.startswith(EXPORTED):
                    found[f"{STORED} {cell}"] = cell
        if (
            suspects
            and not columns.get("unit")
            and (cell := next(filter(LIKE_A_UNIT.fullmatch, cells), ""))
        ):
            found["suspect"] = cell
        features = [cell for cell in cells if exported and cell.startswith(EXPORTED)]
        return {**found, **(feature_roles(features) if features else {})}

    try:
        return read_results(source, named, options, optional)
    except MissingColumn:
        if not own:
            raise
        given = {role: name for role, name in columns.items() if name is not None}
        raise suggestion([source], given, options) from None


def _guardrails(roles: Mapping[str, str]) -> set[str]:
    return {name for role, name in roles.items() if role.startswith("guardrail of ")}


def drop_discarded(results: Table) -> None:
    if _marked(results, DISCARDED):
        results.drop(pl.col(DISCARDED).eq_missing(1), Text("that the experiment has discarded"))


def log_of(table: Table) -> Log:
    arms, names = table.labels("arm")
    log = Log(table, names, arms, table.frame["reward"].to_numpy())
    if "trials" in table.wanted:
        log.trials = table.frame["trials"].to_numpy()
    log.within, log.paid = (
        table.frame[name].to_numpy() if name in table.frame.columns else None
        for name in (WITHIN, PAID)
    )
    if "time" in table.wanted and not table.paired:
        log.times = time_ranks(table, "time")
    _read_all_probabilities(log, table.wanted)
    log.minimize, log.by_context, log.missing_matters = (_marked(table, mark) for mark in MARKS)
    log.from_store = "holdout" in table.wanted
    if _marked(table, RETIRED):
        log.active = np.bincount(log.arms, table.frame[RETIRED].fill_null(0)) == 0
        gone = listed([name for name, kept in zip(names, log.active, strict=True) if not kept])
        table.notes.append(Text("Retired, and so out of the race: {arms}.", arms=gone))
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
        if not log.probability.min() > 0:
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
        if table.other_arms:  # given that one of the arms kept was played
            kept = sum(log.probabilities)
            log.probability, log.probabilities = (
                played / kept,
                [p / kept for p in log.probabilities],
            )
    elif log.probability is not None and len(roles) == 2 and _only_two_arms(log):
        log.probabilities = _both_probabilities(log.arms, log.probability)


def _both_probabilities(arms: np.ndarray, played: np.ndarray) -> list[np.ndarray]:
    first, second = np.empty(len(arms)), np.empty(len(arms))

    def fill(rows: slice) -> None:
        np.abs(played[rows] - arms[rows], out=first[rows])
        np.abs(played[rows] - (1 - arms[rows]), out=second[rows])

    each_of(fill, chunks(len(arms)))
    return [first, second]


def _only_two_arms(log: Log) -> bool:
    """A log cut down to two of several arms has weights 1 / p that sum to far over 2 a row."""
    (weights, squares), rows = map(np.sum, log.inverse_sums), log.counts.sum()
    spread = max(squares - weights**2 / rows, 0.0)
    return not log.table.other_arms and bool(weights - 2 * rows <= 4 * spread**0.5 + 1e-3 * rows)


def read_probabilities(table: Table, role: str, empty: float | None = None) -> np.ndarray:
    table.parse_numbers(role, fractions=True)
    if empty is not None:
        table.frame = table.frame.with_columns(pl.col(role).fill_null(empty))
    if table.frame[role].has_nulls() or not table.within(role, 0, 1):
        table.require(pl.col(role).is_between(0, 1).fill_null(False), role, "is not a probability")
    return table.frame[role].to_numpy()
