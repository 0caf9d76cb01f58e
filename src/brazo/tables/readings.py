"""Where a file can be read in two ways, try both, and stop if they give different answers."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import polars as pl

from brazo._base.errors import InputError
from brazo.presentation.text import Text, listed
from brazo.tables import codes, totals, units
from brazo.tables.header import FILE, LINE
from brazo.tables.table import Table, metric_roles

SURELY_RUNNING = 4  # periods in a row in which every total grows
MOSTLY_BLANK = 0.2
FEWEST_CODED = 10  # rows, below which 1 and 2 may well be amounts


class OtherReading(NamedTuple):
    table: Table
    question: str
    note: Text  # for when it makes no difference
    surely_matters: bool = False


def settled[Found](
    table: Table,
    work: Callable[[Table], Found],
    answer: Callable[[Found], Any],
    minimize: bool = False,
) -> tuple[Found, list[Text]]:
    """What `work` finds by the usual reading, and notes on the readings that agree with it."""
    others = [
        *_with_totals(table),
        *_running_totals(table),
        *_codes(table),
        *_unanswered(table),
        *_blank_bottoms(table),
        *_blanks(table, minimize),
        *_copies(table),
    ]
    for other in others:
        if other.surely_matters:
            raise InputError(other.question)
    found = work(table)
    for other in others:
        also = found
        with suppress(InputError):  # a reading that makes no sense is no rival
            also = work(other.table)
        if answer(also) != answer(found):
            raise InputError(other.question)
    return found, [other.note for other in others]


def _with_totals(table: Table) -> Iterator[OtherReading]:
    if table.doubtful.is_empty() or table.options.drop_totals:
        return
    row, unit = table.doubtful.row(0, named=True), "unit" in table.wanted
    # Their units were never numbered, so each becomes a unit of its own.
    fresh = (
        pl.int_range(pl.len()) + int(table.frame["unit"].to_numpy().max(initial=0) + 1)
        if unit
        else None
    )
    rows = table.doubtful.with_columns(unit=fresh) if unit else table.doubtful
    yield OtherReading(
        table.with_rows(pl.concat([table.frame, rows], how="diagonal_relaxed").sort(LINE)),
        f"{row.get(FILE, table.source)}, {table.place(row[LINE])} looks like a summary of other "
        "rows, and that changes the answer. Give --drop-totals if it is one, or --as-written if "
        "it is data.",
        Text("With those rows as data, the answer would be the same; --as-written keeps them."),
    )


def _codes(table: Table) -> Iterator[OtherReading]:
    if table.options.as_written or "trials" in table.wanted:
        return
    for role in metric_roles(table.wanted):
        cells, title = table.frame[role], table.title(role)
        values, surely = codes.likely_codes(cells, table.wanted[role])
        if values:
            spelled = ",".join(f"{value:.15g}" for value in values)
            other = table.with_rows(table.frame.with_columns(codes.as_missing(cells, values)))
            given = ",".join([*table.options.codes, spelled])
            yield OtherReading(
                other,
                f"{table.source}: {spelled} in {title} stands apart from the other values, as a "
                f"code for a missing value does. Give --missing={given} if it is one, or "
                "--as-written if it is a real value.",
                Text(
                    "If {code} in {column} meant a missing value, the means would differ, but the "
                    "answer would be the same; --missing leaves it out.",
                    code=spelled,
                    column=title,
                ),
                surely,
            )
            cells = other.frame[role]
        if role == "reward" and len(cells) >= FEWEST_CODED and codes.is_coded_1_and_2(cells):
            yield OtherReading(
                table.with_rows(table.frame.with_columns(reward=2 - cells)),
                f"{table.source}: {title} has only 1 and 2, which may be codes for yes and no. Say "
                "which counts, with --event 1 or --event 2, or give --as-written if they are "
                "amounts.",
                Text(
                    "{column} has only 1 and 2, which count as amounts. If they are codes, say "
                    "which counts with --event.",
                    column=title,
                ),
            )


def _unanswered(table: Table) -> Iterator[OtherReading]:
    if table.unanswered and not table.options.as_written:
        marked = pl.when(codes.UNANSWERED).then(float("nan")).otherwise("reward")
        names = listed(table.unanswered)
        yield OtherReading(
            table.with_rows(table.frame.with_columns(reward=marked)),
            f"{table.source}: {names} in {table.title('reward')} may mean a missing value, and "
            f"that changes the answer. Give --missing={','.join(table.unanswered)!r} if so, or "
            "--as-written to count it as 0.",
            Text(
                "If {code} in {column} meant a missing value, the means would differ, but the "
                "answer would be the same; --missing leaves it out.",
                code=names,
                column=table.title("reward"),
            ),
        )


def _blank_bottoms(table: Table) -> Iterator[OtherReading]:
    """Of a ratio, in rows that have its top."""
    if "per" not in table.wanted or table.options.blank is not None:
        return
    bottoms = table.frame.filter(pl.col("reward") != 0)["per"]
    if blanks := bottoms.null_count():
        yield OtherReading(
            table.with_options(blank="zero"),
            f"{table.source}: {table.title('per')} is blank in {blanks:,} of its rows, and what "
            "that means changes the answer. Give --blank zero or --blank missing to say which.",
            Text("If blanks meant zero, the ratios would be higher, but the answer the same."),
            blanks > max(MOSTLY_BLANK * len(bottoms), 2),
        )


def _blanks(table: Table, minimize: bool) -> Iterator[OtherReading]:
    rows = table.frame
    for role in metric_roles(table.wanted) if table.options.blank is None else ():
        if not rows[role].has_nulls():
            continue
        counted = pl.col("arm").is_not_null() & pl.col(role).is_not_nan().fill_null(True)
        if "trials" not in table.wanted:  # a footnote under the table is no arm with a blank
            counted &= pl.col(role).is_not_null() | (pl.len().over("arm") > 1)
        for size in ("trials", "per") if role == "reward" else ("trials",):
            counted &= pl.col(size) > 0 if size in table.wanted else True
        cells = rows.filter(counted)[role]
        never_zero = (cells > 0).all()
        if minimize and never_zero and cells.n_unique() > 2:
            continue  # these are durations or costs, and a blank one is not the best of all
        if blanks := cells.null_count():
            for_zero = blanks > max(MOSTLY_BLANK * len(cells), 2) and never_zero
            where = "units, which have no event" if table.has_events else "rows"
            yield OtherReading(
                table.with_options(blank="zero"),
                f"{table.source}: {table.title(role)} is blank in {blanks:,} of its {where}, and "
                "what that means changes the answer. Give --blank zero or --blank missing to say "
                "which.",
                Text("If blanks meant zero, the means would be lower, but the answer the same."),
                bool(for_zero) and role == "reward",
            )
            break


def _copies(table: Table) -> Iterator[OtherReading]:
    if table.wanted.keys() & {"trials", "per"} or table.options.combine or table.has_events:
        return
    repeated = units.has_repeats(table) and units.repeats_itself(table)
    if repeated and units.usual_combination(table) == "total":
        yield OtherReading(
            table.with_options(combine="mean"),
            f"Each {table.title('unit')} has the same {table.title('reward')} on all its rows. If "
            "that is one amount, copied, give --combine mean and otherwise --combine total to "
            "add them up.",
            Text("If a unit's equal rows were copies of one amount, the answer would be the same."),
        )


def _running_totals(table: Table) -> Iterator[OtherReading]:
    wanted = table.wanted
    if "trials" not in wanted or "unit" in wanted or table.options.cumulative is not None:
        return
    counted = table.with_rows(table.frame.drop_nulls("trials").fill_nan(None))
    totals.to_totals(counted)
    if periods := totals.running_periods(counted):
        yield OtherReading(
            table.with_options(cumulative=True),
            f"{table.source}: {table.title('trials')} and {table.title('reward')} only ever "
            "grow, down the rows or up them, so they look like running totals. Give "
            "--cumulative if they are, or "
            "--no-cumulative if each row counts only its own period.",
            Text(
                "If the rows were running totals, the counts would be lower, but the answer the "
                "same."
            ),
            periods >= SURELY_RUNNING,
        )
