"""What a results table says of one metric: which arm earned what, by the row or in totals."""

import math
import unicodedata
from collections import Counter

import numpy as np
import polars as pl

from brazo._base.errors import InputError
from brazo.presentation.text import Text, quoted
from brazo.tables import totals, units
from brazo.tables.table import Table

NO_NAME = ("undefined", "null", "none", "unknown", "(not set)", "n/a", "na", "nan", "(blank)")
STRAY_SHARE, STRAY_COUNT = 0.01, 30
TWIN_SHARE = 0.1  # under which one "OLD" among many "old" is a slip


def observations(results: Table, metric: str = "reward") -> Table:
    """A table whose "reward" is that metric, and in which no arm, reward or trials is missing."""
    table, options = results.with_rows(results.frame), results.options
    table.wanted["reward"], wanted = results.wanted[metric], table.wanted
    table.percentages = {"reward"} if metric in results.percentages else set()
    if metric != "reward":
        table.put("reward", results.frame[metric])
        wanted.pop("per", None)
        if wanted.keys() & {"variance", "sd"}:
            raise InputError("A summary's variance is that of one metric, so give one --reward.")
    for role in ("trials", "arm", "group"):
        _drop_blank(table, role)
    if "per" in wanted:
        _complete_ratio(table)
    if options.blank == "zero":
        table.put("reward", table.frame["reward"].fill_null(0.0))
    if math.isnan(table.frame["reward"].sum()):
        table.put("reward", table.frame["reward"].fill_nan(None))
    if "trials" in wanted:
        totals.to_totals(table)
    if options.cumulative:
        if "trials" not in wanted:
            raise InputError("--cumulative needs --trials, the running count of observations.")
        totals.from_running_totals(table)
    if options.combine and "unit" not in wanted:
        raise InputError("--combine says how a unit's rows add up, so it needs --unit.")
    if "per" in wanted or {"unit", "trials"} <= wanted.keys() or units.has_repeats(table):
        units.combine_units(table, options.combine or units.usual_combination(table))
    if table.frame["reward"].has_nulls():
        table.unrewarded = table.frame.filter(pl.col("reward").is_null())
        table.missing = dict(table.unrewarded["arm"].value_counts().iter_rows())
        _drop_blank(table, "reward")
    if table.frame.is_empty():
        raise InputError(" ".join([f"{table.source} has no rows of data.", *table.notes]))
    note_near_twins(table, "arm")
    return table


def _complete_ratio(table: Table) -> None:
    """A user with no orders has no revenue either, and either may be left blank."""
    top, bottom = pl.col("reward"), pl.col("per")
    table.require(bottom >= 0, "per", "is below 0")
    unknown = bottom.is_null() & (top != 0) & (table.options.blank != "zero")
    table.drop(unknown, Text("with no {column}", column=table.title("per")))
    neither = (top.fill_null(0) == 0) & (bottom.fill_null(0) == 0)
    table.frame = table.frame.with_columns(
        reward=pl.when(neither).then(0.0).otherwise(top), per=bottom.fill_null(0.0)
    )


def _drop_blank(table: Table, role: str) -> None:
    if role in table.wanted and table.frame[role].has_nulls():
        table.drop(pl.col(role).is_null(), Text("with no {column}", column=table.title(role)))


def drop_strays(table: Table, control: object = None) -> None:
    """A label that a handful of rows have, beside arms a hundred times its size, is no arm."""
    if len(table.categories("arm")) < 3:
        return
    codes, names = table.labels("arm")
    sizes = np.bincount(codes, table.frame["trials"] if "trials" in table.wanted else None)
    nameless = np.array([name.lower() in NO_NAME for name in names])
    usual = np.median(sizes[sizes >= np.sort(sizes)[-2:][0] * STRAY_SHARE])
    strays = (sizes < STRAY_SHARE * usual) & (nameless | (sizes < STRAY_COUNT))
    strays &= sizes[strays].sum() < STRAY_SHARE * sizes.sum()
    _, spellings = np.unique([_folded(name) for name in names], return_inverse=True)
    strays |= sizes < TWIN_SHARE * np.bincount(spellings, sizes)[spellings]
    strays &= np.array(names) != str(control)
    left_out = [names[k] for k in np.flatnonzero(strays)]
    for name, size in zip(left_out[:10], sizes[strays], strict=False):
        table.notes.append(
            Text(
                "Left out {name} as a stray label, since its count is only {n:,}.",
                name=quoted(name),
                n=int(size),
            )
        )
    if left_out:
        table.frame = table.frame.filter(~pl.col("arm").is_in(left_out))
        table.missing = {name: n for name, n in table.missing.items() if name not in left_out}


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def note_near_twins(table: Table, role: str) -> None:
    names = table.categories(role)
    folded, count = Counter(map(_folded, names)).most_common(1)[0]
    if count > 1:
        first, second, *_ = (quoted(name) for name in names if _folded(name) == folded)
        table.notes.append(
            Text("{a} and {b} differ only in case or form, and are kept apart.", a=first, b=second)
        )
