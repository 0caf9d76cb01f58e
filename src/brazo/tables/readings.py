"""Where a file can be read in two ways, try both, and stop if they give different answers."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from brazo._base.errors import InputError
from brazo.presentation.text import Text
from brazo.tables import totals, units
from brazo.tables.results import metric_roles
from brazo.tables.table import FileOptions, Table

SURELY_RUNNING = 4  # periods in a row in which every total grows
MOSTLY_BLANK = 0.2


class OtherReading(NamedTuple):
    options: FileOptions
    question: str
    note: Text  # for when it makes no difference
    surely_matters: bool = False


def settled[Found](
    table: Table,
    options: FileOptions,
    work: Callable[[FileOptions], Found],
    answer: Callable[[Found], Any],
    minimize: bool = False,
) -> tuple[Found, list[Text]]:
    """What `work` finds by the usual reading, and notes on the readings that agree with it."""
    others = list(_other_readings(table, options, minimize))
    for other in others:
        if other.surely_matters:
            raise InputError(other.question)
    found = work(options)
    for other in others:
        also = found
        with suppress(InputError):  # a reading that makes no sense is no rival
            also = work(other.options)
        if answer(also) != answer(found):
            raise InputError(other.question)
    return found, [other.note for other in others]


def _other_readings(table: Table, options: FileOptions, minimize: bool) -> Iterator[OtherReading]:
    rows = table.frame
    if "trials" in table.wanted and options.cumulative is None and "unit" not in table.wanted:
        yield from _running_totals(table, options)
    for role in metric_roles(table.wanted) if options.blank is None else ():
        if not rows[role].has_nulls():
            continue
        counted = pl.col("trials") > 0 if "trials" in table.wanted else pl.lit(True)
        cells = rows.filter(pl.col("arm").is_not_null() & counted)[role]
        never_zero = (cells > 0).all()
        if minimize and never_zero and cells.n_unique() > 2:
            continue  # these are durations or costs, and a blank one is not the best of all
        if blanks := cells.null_count():
            for_zero = blanks > max(MOSTLY_BLANK * len(cells), 2) and never_zero
            yield OtherReading(
                replace(options, blank="zero"),
                f"{table.source}: {table.title(role)} is blank in {blanks:,} of its rows, and "
                "what that "
                "means changes the answer. Give --blank zero or --blank missing to say which.",
                Text("If blanks meant zero, the means would be lower, but the answer the same."),
                bool(for_zero) and role == "reward",
            )
            break
    by_row = "trials" not in table.wanted and not options.combine and units.has_repeats(table)
    if by_row and units.usual_combination(table) == "total" and units.repeats_itself(table):
        yield OtherReading(
            replace(options, combine="mean"),
            f"Each {table.title('unit')} has the same {table.title('reward')} on all its rows. If "
            "that is one amount, copied, give --combine mean and otherwise --combine total to "
            "add them up.",
            Text("If a unit's equal rows were copies of one amount, the answer would be the same."),
        )


def _running_totals(table: Table, options: FileOptions) -> Iterator[OtherReading]:
    counted = table.with_rows(table.frame.drop_nulls("trials"))
    totals.to_totals(counted)
    if periods := totals.running_periods(counted):
        yield OtherReading(
            replace(options, cumulative=True),
            f"{table.source}: {table.title('trials')} and {table.title('reward')} only ever "
            "grow, so they look like running totals. Give --cumulative if they are, or "
            "--no-cumulative if each row counts only its own period.",
            Text(
                "If the rows were running totals, the counts would be lower, but the answer the "
                "same."
            ),
            periods >= SURELY_RUNNING,
        )
