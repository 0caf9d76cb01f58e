"""What a results file says: which arm earned what, one row at a time or in totals."""

import math
import unicodedata
from collections import Counter
from collections.abc import Mapping
from typing import Any

import polars as pl

from brazo._base.errors import InputError
from brazo.presentation.text import Text, quoted
from brazo.tables.header import Wanted
from brazo.tables.table import FileOptions, Table, read_table

SUMMARY = r"(?i)^((grand |sub-?)?totals?( general)?|totales|suma?|overall|average|promedio):?$"


def read_observations(
    source: Any, columns: Mapping[str, str | None], options: FileOptions, optional: Any = None
) -> Table:
    """A table with "arm", "reward" and perhaps "trials" and "group", none of them missing."""
    for role, name in columns.items():
        if not isinstance(name, str | int | None):
            raise InputError(f"{role} must be the name of a column, not {type(name).__name__}.")
    wanted = Wanted({role: str(name) for role, name in columns.items() if name is not None})
    wanted.optional = optional
    if "arm" not in wanted or "reward" not in wanted:
        raise InputError("Name the file's columns with --arm and --reward.")
    table = read_table(source, wanted, options)
    labels: list[str] = [role for role in ("arm", "group") if role in wanted]
    for role in labels:
        table.parse_labels(role)
    table.parse_numbers("reward", counts="trials" in wanted)
    if "trials" in wanted:
        table.parse_numbers("trials", counts=True)
    if table.frame["reward"].has_nulls():
        table.unrewarded = table.frame.filter(pl.col("reward").is_null())
        table.missing = dict(table.unrewarded["arm"].value_counts().iter_rows())
    for role in ("reward", "trials", *labels):
        if role in wanted:
            table.drop(
                pl.col(role).is_null(), Text("with no {column}", column=quoted(wanted[role]))
            )
    _drop_summaries(table)
    if "trials" in wanted:
        _check_totals(table)
    if table.frame.is_empty():
        raise InputError(" ".join([f"{table.source} has no rows of data.", *table.notes]))
    note_near_twins(table, "arm")
    return table


def _drop_summaries(table: Table) -> None:
    """A spreadsheet's "Total" row is not an arm. An arm of that name has many rows."""
    for role in ("arm", "group"):
        if role not in table.wanted:
            continue
        names = table.frame[role].dtype.categories  # type: ignore[attr-defined]
        for name in names.filter(names.str.contains(SUMMARY)):
            named = pl.col(role) == name
            rows, others = table.frame.filter(named), table.frame.filter(~named)
            groups = rows["group"].n_unique() if "group" in table.wanted else 1
            if rows.height != groups:
                continue
            if not math.isclose(rows["reward"].sum(), others["reward"].sum(), rel_tol=1e-6):
                raise table.fault(named, role, "looks like a summary; delete the row or rename it")
            table.drop(named, Text("of totals"))


def _check_totals(table: Table) -> None:
    trials, reward = pl.col("trials"), pl.col("reward")
    table.require((trials >= 0) & (trials == trials.round()), "trials", "is not a count")
    table.require(
        (reward >= 0) & (reward <= trials) & (reward == reward.round()),
        "reward",
        "is not a count of successes, from 0 to the row's trials. "
        "Other rewards need a row for each observation, and no --trials",
    )
    table.drop(trials == 0, Text("with 0 trials"))


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def note_near_twins(table: Table, role: str) -> None:
    names = table.labels(role)[1]
    folded, count = Counter(map(_folded, names)).most_common(1)[0]
    if count > 1:
        first, second, *_ = (quoted(name) for name in names if _folded(name) == folded)
        table.notes.append(
            Text(
                "{a} and {b} differ only in case or form, and count as two arms.", a=first, b=second
            )
        )
