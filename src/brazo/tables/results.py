"""Reads results from one file or several, in any layout, into a row for each arm's outcome."""

import os
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import polars as pl

from brazo._base.errors import InputError, choices
from brazo.presentation.text import Text, quoted
from brazo.tables.cells import number_flag
from brazo.tables.first_contact import suggestion
from brazo.tables.header import LINE, Wanted
from brazo.tables.table import FILE, FileOptions, Table, read_table

LABELS = ("arm", "group", "by")
UNRECORDED = ["", "na", "n/a", "#n/a", "nan", "null"]
NUMBERS = ("reward", "guardrail", "covariate", "probability")
MOST_FILES = 10_000
Columns = Mapping[str, str | None]  # from roles to names. Further metrics are "reward 2" and so on.


def columns_and_options(given: Mapping[str, Any]) -> tuple[dict[str, Any], FileOptions]:
    """Splits a call's keywords into those that name columns and those that say how to read them."""
    names = [field.name for field in fields(FileOptions)]
    roles = ("arm", "reward", "trials", "variance", "sd", "time", "unit", "group")
    for key in given.keys() - {*names, *roles}:
        raise InputError(f"There is no option {key!r}. Of files: {choices(key, [*roles, *names])}")
    options = FileOptions(**{name: given.get(name) for name in names})
    return {role: given.get(role) for role in roles}, options


def metric_roles(wanted: Mapping[str, str]) -> list[str]:
    return [role for role in wanted if role.partition(" ")[0] in ("reward", "guardrail")]


def read_results(
    source: Any, columns: Columns, options: FileOptions, optional: Any = None
) -> Table:
    """`source` may be a list of files. Blank rewards are null, and no row has been judged yet."""
    for role, name in columns.items():
        if not isinstance(name, str | int | None):
            raise InputError(f"{role} must be the name of a column, not {type(name).__name__}.")
    named = {role: str(name) for role, name in columns.items() if name is not None}
    sources = list(source) if isinstance(source, list | tuple) else [source]
    if len(sources) != 1:
        _check_files(sources)
    if options.columns and named.keys() & {"arm", "reward"}:
        raise InputError("With --columns, each column is an arm, so give no --arm or --reward.")
    if not options.columns and ("reward" not in named or ("arm" not in named and not sources[1:])):
        raise suggestion(sources, named, options)
    if named.keys() & {"variance", "sd"} and (
        "trials" not in named or {"variance", "sd"} <= {*named}
    ):
        raise InputError("A summary needs --trials, and one of --variance and --sd.")
    tables = [_read_one(each, named, options, optional) for each in sources]
    table = _joined(tables) if sources[1:] else tables[0]
    for role in LABELS:
        if role in table.wanted:
            table.parse_labels(role)
    if options.event is not None:
        _count_events(table, str(options.event))
    if options.arms is not None:
        _keep_arms(table, list(map(str, options.arms)))
    return table


def _check_files(sources: list[Any]) -> None:
    if not 0 < len(sources) <= MOST_FILES or not all(
        isinstance(s, str | os.PathLike) for s in sources
    ):
        raise InputError(f"Give a path, a list of up to {MOST_FILES:,} paths, a frame or a dict.")
    if len({os.path.realpath(each) for each in sources}) < len(sources):
        raise InputError("One file is given twice, so its rows would count twice.")


def _read_one(source: Any, named: dict[str, str], options: FileOptions, optional: Any) -> Table:
    wide = {f"reward of {k}": str(name) for k, name in enumerate(options.columns or ())}
    wanted = Wanted({**named, **wide})
    wanted.optional = optional
    if options.decimal != "," and options.event is None and "trials" not in named:
        wanted.plain_numbers = lambda role: role.startswith(NUMBERS)
    table = read_table(source, wanted, options)
    counted = "trials" in wanted and not wanted.keys() & {"variance", "sd"}
    for role in metric_roles(wanted):
        if options.event is None or not (role == "reward" or role in wide):
            table.parse_numbers(role, counts=counted)
        else:
            table.to_text(role)
    for role in wanted:
        if role in ("trials", "variance", "sd") or role.startswith("covariate "):
            table.parse_numbers(role, counts=role == "trials")
    if wide:
        _stack(table, wide)
    elif "arm" not in wanted:  # a file for each arm
        table.frame = table.frame.with_columns(arm=pl.lit(Path(source).stem))
        wanted["arm"] = "file"
    return table


def _stack(table: Table, wide: dict[str, str]) -> None:
    """A column for each arm becomes a row for each cell. A shorter column is a smaller arm."""
    shared, parts = table.frame.drop(*wide, *map(number_flag, wide), strict=False), []
    for role, name in wide.items():
        cells = table.frame[role]
        filled = (cells.cast(pl.String).str.strip_chars() != "").arg_true()
        length = filled[-1] + 1 if len(filled) else 0
        parts.append(shared.with_columns(arm=pl.lit(name), reward=cells).head(length))
        del table.wanted[role]
    table.frame = pl.concat(parts).sort(LINE, maintain_order=True)
    table.wanted.update(arm="arm", reward="reward")


def _joined(tables: list[Table]) -> Table:
    table = tables[0]
    for other in tables:
        for role in table.wanted.keys() ^ other.wanted.keys():
            name = table.wanted.get(role) or other.wanted[role]
            raise InputError(f"Only one of {table.source} and {other.source} has {name!r}.")
    frames = [each.frame.with_columns(pl.lit(each.source).alias(FILE)) for each in tables]
    table.frame = pl.concat(frames, how="diagonal_relaxed")
    table.notes = list(dict.fromkeys(note for each in tables for note in each.notes))
    table.source = f"{table.source} with {len(tables) - 1:,} more"
    return table


def _count_events(table: Table, event: str) -> None:
    cells = table.frame["reward"].str.normalize("NFC").str.strip_chars().str.to_lowercase()
    seen, wanted = cells.unique().drop_nulls().sort(), event.strip().lower()
    if wanted not in seen:
        raise InputError(
            f"No {table.title('reward')} is {event!r}. There are: {choices(wanted, seen)}"
        )
    unrecorded = [word for word in UNRECORDED if word != wanted]
    if len(others := [word for word in seen if word not in (wanted, *unrecorded)]) > 1:
        listed = ", ".join(map(quoted, others[:10])) + ", ..." * (len(others) > 10)
        table.notes.append(Text("These outcomes count as 0: {others}.", others=listed))
    values = (cells == wanted).cast(pl.Float64).set(cells.is_in(unrecorded).fill_null(True), None)
    table.frame = table.frame.with_columns(reward=values)


def _keep_arms(table: Table, arms: list[str]) -> None:
    known = table.frame["arm"].dtype.categories.to_list()  # type: ignore[attr-defined]
    for name in arms:
        if name not in known:
            raise InputError(f"{table.source} has no arm {name!r}. It has: {choices(name, known)}")
    others = table.frame.filter(~pl.col("arm").is_in(arms))
    table.other_arms = float(others["trials"].sum() if "trials" in table.wanted else len(others))
    table.frame = table.frame.filter(pl.col("arm").is_in(arms))
