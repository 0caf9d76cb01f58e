"""A column of times, periods or waves, as ranks."""

import re
from contextlib import suppress
from datetime import UTC

import numpy as np
import polars as pl
from dateutil import parser

from brazo.tables.numerals import MISSING
from brazo.tables.table import Table

MOST_SPELLINGS = 50_000  # past this, times must share one format
DAY_AND_MONTH = re.compile(r"(\d{1,2})[./-](\d{1,2})[./-]\d{2,4}\b")
DATE_LIKE = re.compile(
    r"\d[./:-]\d+[./:-]\d|\d{4}.*[a-z]{3}|[a-z]{3}.*\d{4}|\d{4}[/-]\d", re.IGNORECASE
)


def time_ranks(table: Table, role: str) -> np.ndarray:
    """Equal times get equal ranks, however they are spelled. Other labels take natural order."""
    column = table.frame[role]
    blank = pl.col(role).is_null()
    if column.dtype.is_float():
        blank |= pl.col(role).is_nan()
    elif column.dtype == pl.String:
        spellings = [variant for word in MISSING for variant in (word, word.upper(), word.title())]
        blank |= pl.col(role).str.strip_chars().is_in([*spellings, "NaN", "NaT"])
    table.require(~blank, role, "is no time; every row needs one")
    if not (column.dtype.is_numeric() or column.dtype.is_temporal()):
        column = _parsed(table, role)
    values = column.to_physical().to_numpy()
    steps = np.diff(values)
    if (values[1:] >= values[:-1]).all():
        return np.concatenate([[0], (steps > 0).cumsum()])
    return column.rank("dense").to_numpy().astype(np.int64) - 1


def _parsed(table: Table, role: str) -> pl.Series:
    text = table.frame[role].cast(pl.String)
    for kind in (pl.Int64, pl.Float64):
        with suppress(pl.exceptions.PolarsError):
            text.head(10).cast(kind)  # fail fast
            return text.cast(kind)
    if re.match(r"\d{4}-\d\d-\d\d", text[0]):
        with suppress(pl.exceptions.PolarsError):
            return text.str.to_datetime(time_zone="UTC")
    spellings = text.unique(maintain_order=True)
    if not DATE_LIKE.search(text[0]):
        table.parse_labels(role)
        return table.frame[role].to_physical().fill_null(0)
    if len(spellings) > MOST_SPELLINGS:
        raise table.fault(
            pl.lit(True), role, "starts a long column of times; write them as 2024-01-31 09:30:00"
        )
    fields = np.array([m.groups() for s in spellings if (m := DAY_AND_MONTH.match(s.strip()))], int)
    day_first, month_first = (bool((f > 12).any()) for f in fields.reshape(-1, 2).T)
    orders = [bool(day_first)] if day_first != month_first or not len(fields) else [False, True]
    readings = [np.array([_seconds(table, role, s, order) for s in spellings]) for order in orders]
    # Whole days are only compared with themselves, so their order may stay in doubt.
    in_doubt = len(orders) == 2 and (readings[0].argsort() != readings[1].argsort()).any()
    if (day_first and month_first) or (in_doubt and (readings[0] % 86400).any()):
        raise table.fault(
            pl.lit(True), role, "may be day first or month first; write dates as 2024-01-31"
        )
    return text.replace_strict(spellings, readings[0])


def _seconds(table: Table, role: str, text: str, day_first: bool) -> float:
    try:
        moment = parser.parse(text, dayfirst=day_first and bool(DAY_AND_MONTH.match(text.strip())))
    except (ValueError, OverflowError):
        raise table.fault(pl.col(role) == text, role, "is not a date or time") from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
