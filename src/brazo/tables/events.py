"""Event logs, in which a unit's arm is on its exposure alone: in one file, or in one of several."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from brazo._base.chunking import gathered
from brazo._base.errors import InputError
from brazo.presentation.text import Text, listed
from brazo.tables import units
from brazo.tables.header import FILE, plain_name
from brazo.tables.names import ADDS_UP, TIMES
from brazo.tables.table import Table, metric_roles
from brazo.tables.times import moments_of

MOMENT, DATE = "moment", "date of the moment"  # when a row happened, which may not be `time`
DAY = 86_400_000_000  # microseconds


def time_columns(header: Sequence[str]) -> dict[str, str]:
    """The column that is named like a row's time, unless several are equally likely."""
    found = {}
    for pattern in TIMES:
        if names := [name.strip() for name in header if re.search(pattern, plain_name(name))]:
            found = {MOMENT: names[0]} if len(names) == 1 else {}
            break
    dates = [name.strip() for name in header if plain_name(name) == "date"]
    return found | (
        {DATE: dates[0]} if dates and plain_name(found.get(MOMENT, "")) == "time" else {}
    )


def settle_moment(table: Table) -> None:
    """A column of times of day takes the date beside it."""
    frame = table.frame
    if "time" in table.wanted:
        table.wanted[MOMENT], frame = table.wanted["time"], frame.with_columns(moment="time")
    if DATE in frame and frame[MOMENT].head(100).cast(pl.String).str.contains(r"^ *\d\d?:").all():
        frame = frame.with_columns(moment=pl.concat_str(DATE, MOMENT, separator=" "))
    table.wanted.pop(DATE, None)
    table.frame = frame.drop(DATE, strict=False)


def attribute(table: Table) -> None:
    """Gives each event its unit's arm, and leaves out those from before the exposure.

    A unit with no reward keeps its exposure's row, and so still counts.
    """
    units.drop_crossed(table)
    frame, metrics = table.frame, metric_roles(table.wanted)
    unit, exposed = frame["unit"].to_numpy(), frame["arm"].is_not_null().to_numpy()
    moments = _moments(table, exposed)
    rows = np.flatnonzero(exposed)
    first = units.first_rows(unit[rows], None if moments is None else moments[rows], unit.max() + 1)
    first = gathered(np.append(rows, -1), first)
    exposure = gathered(first, unit)
    known = exposure >= 0
    early = (
        np.zeros(len(unit), bool)
        if moments is None
        else known & (moments < gathered(moments, exposure))
    )
    for left_out, why in (
        (~known, Text("of units with no exposure")),
        (early, Text("from before the unit's exposure")),
    ):
        table.note_rows(pl.Series(left_out), why)

    measured = [role for role in (*metrics, "per") if role in frame]
    has_values = frame.select(pl.any_horizontal(pl.col(measured).is_not_null())).to_series()
    kept = known & ~early & has_values.to_numpy()
    silent = first >= 0
    silent[unit[kept]] = False
    kept[first[silent]] = True
    of_unit = [
        r
        for r in frame.columns
        if r.startswith(("arm", "by", "factor", "covariate", "time", "probability"))
    ]
    own, inherited = (
        frame.drop(MOMENT, strict=False).filter(kept),
        frame.select(of_unit)[exposure[kept]],
    )
    table.frame = own.with_columns(
        *(each.fill_null(own[each.name]) if each.has_nulls() else each for each in inherited),
        *(pl.col(role).fill_null(0.0) for role in measured if _silence_is_zero(table, role)),
    )
    table.wanted.pop(MOMENT, None)
    table.has_events = True


def _silence_is_zero(table: Table, role: str) -> bool:
    """For other metrics, what a unit with no row means is asked like any blank."""
    if table.options.blank:
        return False
    cells = table.frame[role]
    counted = role == "per" or (role == "reward" and table.options.event is not None)
    return (
        counted
        or bool(re.search(ADDS_UP, table.wanted[role].lower()))
        or cells.min() == cells.max() == 1
    )


def _moments(table: Table, exposed: np.ndarray) -> np.ndarray | None:
    """Whole numbers in the order of time. Where one side has only dates, both go by the day."""
    frame = table.frame
    undated = frame[MOMENT].is_null().to_numpy() if MOMENT in frame else np.ones(frame.height, bool)
    if undated[exposed].all() or undated[~exposed].all():
        if FILE in frame or MOMENT in frame:
            table.notes.append(
                Text(
                    "Exposures and events do not both have a time, so events from before an "
                    "exposure count too. If they have one, name it with --time."
                )
            )
        return None
    moments = moments_of(table, MOMENT)
    table.notes.append(
        Text(
            "Events count from each unit's first exposure, by {column}.",
            column=listed([table.wanted[MOMENT]]),
        )
    )
    if not moments.dtype.is_temporal():
        values = moments.to_physical().to_numpy()
        sides = values[exposed], values[~exposed]
        if max(map(np.min, sides)) > 100 * max(min(map(np.max, sides)), 1e6):
            raise InputError(
                f"{table.title(MOMENT)} has other units in the exposures than in the events."
            )
        return values if moments.dtype.is_integer() else moments.rank("dense").to_numpy()
    values = moments.cast(pl.Datetime("us")).to_physical().to_numpy()
    only_dates = any(
        not (side[:1000] % DAY).any() and not (side % DAY).any()
        for side in (values[exposed], values[~exposed])
    )
    return values // DAY if only_dates else values
