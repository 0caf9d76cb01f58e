"""Event logs, in which a unit's arm is on its exposure alone: in one file, or in one of several."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from brazo._base.chunking import gathered
from brazo._base.errors import InputError
from brazo.presentation.text import Text, listed
from brazo.tables import units
from brazo.tables.header import FILE, OTHER, plain_name
from brazo.tables.names import ADDS_UP, TIMES
from brazo.tables.table import Table, metric_roles
from brazo.tables.times import moments_of

MOMENT, DATE = "moment", "date of the moment"  # when a row happened, which may not be `time`
A_DATE = r"^ *\d{1,4}[-/.]\w{1,3}[-/.]\d{2,4}\b"
DAY = 86_400_000_000  # microseconds


def time_columns(header: Sequence[str]) -> dict[str, str]:
    """The column whose name is the likeliest for a row's time, and any date that goes with it."""
    names = [
        name.strip() for pattern in TIMES for name in header if re.search(pattern, plain_name(name))
    ]
    dates = [name for name in names if plain_name(name) == "date"]
    is_clock = bool(dates) and plain_name(names[0]) == "time"
    return dict(zip((MOMENT, DATE), names[:1] + dates[:is_clock], strict=False))


def settle_moment(table: Table) -> None:
    """Which column says when a row happened. Where no name is plain, the cells must tell."""
    frame, wanted = table.frame, table.wanted
    if "time" in wanted:
        wanted[MOMENT], frame = wanted["time"], frame.with_columns(moment="time")
    elif len(likely := _likeliest_times(table)) > 1:
        table.unclear_time = (
            f"{table.source} has the times {listed(likely)}. Say which is that of the exposure or "
            "the event with --time. Separate two files' names with a comma."
        )
    elif likely and MOMENT not in wanted:
        wanted[MOMENT] = likely[0]
        frame = frame.with_columns(moment=f"{OTHER}{wanted.header.index(likely[0])}")
    if DATE in frame and frame[MOMENT].head(100).cast(pl.String).str.contains(r"^ *\d\d?:").all():
        frame = frame.with_columns(moment=pl.concat_str(DATE, MOMENT, separator=" "))
    wanted.pop(DATE, None)
    table.frame = frame.drop(DATE, strict=False)
    table.time_columns = [wanted[MOMENT]] if MOMENT in wanted else []


def _likeliest_times(table: Table) -> list[str]:
    header = table.wanted.header
    for pattern in TIMES[:-1]:
        if names := [name for name in header if re.search(pattern, plain_name(name))]:
            return names
    others = (each for each in table.frame.head(20) if each.name.startswith(OTHER))
    dated = [
        header[int(cells.name.removeprefix(OTHER))]
        for cells in others
        if cells.dtype.is_temporal()
        or (cells.dtype == pl.String and cells.str.contains(A_DATE).any())
    ]
    return [name for name in header if name in dated or re.search(TIMES[-1], plain_name(name))]


def attribute(table: Table) -> None:
    """Gives each event its unit's arm, and leaves out those from before the exposure.

    A unit with no reward keeps its exposure's row, and so still counts.
    """
    filled = [role for role in (*metric_roles(table.wanted), "per", "arm") if role in table.frame]
    if MOMENT in table.frame and table.frame[MOMENT].has_nulls():  # such as a footnote
        table.drop(
            pl.all_horizontal(pl.col(*filled, MOMENT).is_null()),
            Text("with no {column}", column=table.title("arm")),
        )
    units.drop_crossed(table)
    frame, metrics = table.frame, metric_roles(table.wanted)
    unit, exposed = frame["unit"].to_numpy(), frame["arm"].is_not_null().to_numpy()
    moments, by_day = _moments(table, exposed)
    rows = np.flatnonzero(exposed)
    first = units.first_rows(unit[rows], None if moments is None else moments[rows], unit.max() + 1)
    first = gathered(np.append(rows, -1), first)
    exposure = gathered(first, unit)
    known = exposure >= 0
    if FILE in frame and not (known & ~exposed).any() and not exposed.all():
        raise InputError(
            f"No event has the {table.title('unit')} of any exposure. Check that both files "
            "write it alike."
        )
    early = np.zeros(len(unit), bool)
    if moments is not None:
        waits = moments - gathered(moments, exposure)
        early = known & (waits < 0)
        if by_day and (unclear := np.count_nonzero(known & ~exposed & (waits == 0))):
            table.notes.append(
                Text(
                    "{n:,} events are on the day of their exposure, and count. With dates alone, "
                    "some of them may have come before it.",
                    n=unclear,
                )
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
    if table.options.blank or table.options.combine == "mean":
        return False
    cells = table.frame[role]
    counted = role == "per" or (role == "reward" and table.options.event is not None)
    return (
        counted
        or bool(re.search(ADDS_UP, table.wanted[role].lower()))
        or cells.min() == cells.max() == 1
    )


def _moments(table: Table, exposed: np.ndarray) -> tuple[np.ndarray | None, bool]:
    """Whole numbers in the order of time, and whether they are days, as one side has only dates."""
    if table.unclear_time:
        raise InputError(table.unclear_time)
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
        return None, False
    moments = moments_of(table, MOMENT)
    table.notes.append(
        Text(
            "Events count from each unit's first exposure, by {column}.",
            column=listed(list(dict.fromkeys(table.time_columns))),
        )
    )
    if not moments.dtype.is_temporal():
        values = moments.to_physical().to_numpy()
        sides = values[exposed], values[~exposed]
        if max(map(np.min, sides)) > 100 * max(min(map(np.max, sides)), 1e6):
            raise InputError(
                "The exposures and the events count time differently, as seconds and milliseconds "
                "do. Write both alike."
            )
        whole = moments if moments.dtype.is_integer() else moments.rank("dense")
        return whole.cast(pl.Int64).to_numpy(), False
    values = moments.cast(pl.Datetime("us")).to_physical().to_numpy()
    only_dates = any(
        not (side[:1000] % DAY).any() and not (side % DAY).any()
        for side in (values[exposed], values[~exposed])
    )
    return values // DAY if only_dates else values, only_dates
