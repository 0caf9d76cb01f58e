"""Several files as one table: each with the same columns, or exposures apart from events."""

from collections.abc import Mapping

import polars as pl

from brazo._base.errors import InputError, choices
from brazo.tables.events import MOMENT
from brazo.tables.header import FILE, MissingColumn
from brazo.tables.table import Table, metric_roles


def joined(tables: list[Table], named: Mapping[str, str]) -> Table:
    """`named` has the columns that were asked for."""
    first = tables[0]
    for role, name in named.items():
        if not any(role in each.wanted for each in tables):
            known = dict.fromkeys(cell for each in tables for cell in each.wanted.header if cell)
            raise MissingColumn(f"No file has a column {name!r}. They have: {choices(name, known)}")
    has = [{"arm", "reward"} & each.wanted.keys() for each in tables]
    if "unit" in named and any(len(roles) < 2 for roles in has) and any(r != has[0] for r in has):
        _as_exposures_and_events(tables, "reward" in named)
    else:
        for other in tables:
            for role in (first.wanted.keys() ^ other.wanted.keys()) - {MOMENT}:
                name = first.wanted.get(role) or other.wanted[role]
                raise InputError(f"Only one of {first.source} and {other.source} has {name!r}.")
    for role in ("unit", MOMENT, "time", "arm"):  # a file may have stored these as another type
        holders = [each for each in tables if role in each.frame]
        if len({each.frame[role].dtype for each in holders}) > 1:
            for each in holders:
                each.to_text(role)
    sources = pl.Enum([each.source for each in tables])
    frames = [each.frame.with_columns(pl.lit(each.source, sources).alias(FILE)) for each in tables]
    first.frame = pl.concat(frames, how="diagonal_relaxed")
    first.wanted.update({role: name for each in tables[::-1] for role, name in each.wanted.items()})
    first.time_columns = [name for each in tables for name in each.time_columns]
    first.unclear_time = next((each.unclear_time for each in tables if each.unclear_time), "")
    first.percentages = {role for each in tables for role in each.percentages}
    first.notes = list(dict.fromkeys(note for each in tables for note in each.notes))
    first.source = f"{first.source} with {len(tables) - 1:,} more"
    return first


def _as_exposures_and_events(tables: list[Table], has_reward: bool) -> None:
    """Where every file names the arm, those without the reward are the exposures."""
    all_have_arms = all("arm" in each.wanted for each in tables)
    for each in tables:
        if "arm" in each.wanted and not (all_have_arms and "reward" in each.wanted):
            continue
        each.frame = each.frame.drop("arm", "time", strict=False)  # those are the exposure's
        each.wanted.pop("time", None)
        if not has_reward:  # being in the file is the event
            each.frame, each.wanted["reward"] = each.frame.with_columns(reward=1.0), "conversion"
        elif not (metric_roles(each.wanted) or "per" in each.wanted):
            raise InputError(f"{each.source} has neither the arm nor a reward.")
