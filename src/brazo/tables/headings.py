"""Rows that belong to a header: a survey's questions, units of measure, or the header again."""

import polars as pl

from brazo.presentation.text import Text
from brazo.tables.header import LINE
from brazo.tables.numerals import MISSING, SIGN, TRUTHS
from brazo.tables.table import Table

MOST_EXTRA = 3


def drop_headings(table: Table, numeric: list[str]) -> None:
    """`numeric` are the roles that should hold figures or outcomes."""
    frame = table.frame
    if not numeric or any(frame[role].dtype != pl.String for role in numeric):
        return
    again = pl.all_horizontal(
        pl.col(role).cast(pl.String).eq_missing(table.wanted[role])
        for role in (*numeric, "arm")
        if role in frame
    )
    table.drop(again, Text("that repeat the header"))
    extra = 0
    while extra < min(MOST_EXTRA, table.frame.height - 2) and _is_heading(table, numeric, extra):
        extra += 1
    if extra:
        table.drop(pl.col(LINE) <= table.frame[LINE][extra - 1], Text("of further headings"))


def _is_heading(table: Table, numeric: list[str], row: int) -> bool:
    """It has words where figures belong, and neither those nor its arm come again."""
    frame, options = table.frame, table.options
    values = {*MISSING, *TRUTHS, *options.codes, str(options.event).lower()}
    cells = {
        role: cell
        for role in numeric
        if (cell := (frame[role][row] or "").strip().lower()) not in ("", "-")
    }
    tidy = pl.Series(list(cells.values()), dtype=pl.String)
    words = tidy.str.replace(rf"^(?:{SIGN})\s*[\d(]", "0").str.replace(r"^\((\D)", "$1")
    if not cells or not (words.str.contains(r"^[^\d\s+\-\u2212.,(]") & ~tidy.is_in(values)).all():
        return False

    named = [*cells, *["arm"] * ("arm" in frame and bool(frame["arm"][row]))]
    return all((frame[role] == frame[role][row]).sum() == 1 for role in named)
