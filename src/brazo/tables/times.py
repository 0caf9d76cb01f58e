"""A column of times, periods or waves, as ranks."""

import re
from contextlib import suppress

import numpy as np
import polars as pl

from brazo._base.errors import InputError
from brazo.tables.dates import DAY, NAMES, Reading, readings
from brazo.tables.numerals import MISSING, NUMERAL, Complain
from brazo.tables.table import Table

YEAR = r"(?:19|20)\d\d"
PERIOD_AND_SHORT_YEAR = r"^((?:[qth][1-4]|w\d\d)\W+(?:fy)?|[1-4][qth])(\d\d)$"
ONE_NUMBER = r"^(\D+?)(?<number>(?: -?)?[0-9]{1,18})(\D*)$"
DOTTED_DATE = rf"^((0[1-9]|[12]\d|3[01])\.(0[1-9]|1[0-2])|(0?[1-9]|1[0-2])\.{YEAR})$"
# Text like this would be put out of order if it were sorted as a label.
TIME_LIKE = rf"""(?x) (\b|_) ( {YEAR} | {NAMES} ) (\b|_) | \d ({NAMES}) \d | \d [./-] \w+ [./-] \d
    | ^ \d+ / \d | \d \s* [ap] \.? \s? m \b | \d{{8}} t | ^ -? \d+ [.,] \d+ $ | ^ - \d+ $"""
FIX = "give a --time-format, such as '%d/%m/%Y %H:%M', or write times as 2024-01-31 09:30:00"
# What a format may leave out, by the codes that would give it.
UNSAID = {"%Y": ("YyGFDsc", "2000"), "%m": ("mbBjUWVFDsc", "1"), "%d": ("dejUWVFDsc", "1")}


def time_ranks(table: Table, role: str) -> np.ndarray:
    """Equal times get equal ranks, however they are spelled. Other labels take natural order."""
    return _ranks(moments_of(table, role))


def moments_of(table: Table, role: str) -> pl.Series:
    """Datetimes for full dates, and otherwise numbers in the same order as the column's times."""
    column = table.frame[role]
    blank = pl.col(role).is_null()
    if column.dtype.is_float():
        blank |= pl.col(role).is_nan()
    elif column.dtype == pl.String:
        spellings = [variant for word in MISSING for variant in (word, word.upper(), word.title())]
        blank |= pl.col(role).str.strip_chars().is_in([*spellings, "NaN", "NaT"])
    table.require(~blank, role, "is no time; every row needs one")
    if column.dtype.is_temporal() or column.dtype == pl.Enum:  # an Enum's order was declared
        return column
    if table.options.time_format:
        return _by_format(table, role, table.options.time_format)
    return column if column.dtype.is_numeric() else _parsed(table, role)


def _by_format(table: Table, role: str, given: str) -> pl.Series:
    table.to_text(role)
    text, form = table.frame[role].str.strip_chars(), given.replace(".%f", "%.f")
    for code, (others, value) in UNSAID.items():
        if not re.search(f"%-?[{others}]", form):
            text, form = text + f" {value}", f"{form} {code}"
    if re.search("%[HI]", form) and "%M" not in form:
        text, form = text + " 00", f"{form} %M"
    try:
        moments = text.str.to_datetime(form, strict=False, time_zone="UTC")
    except pl.exceptions.PolarsError:
        raise InputError(f"{given!r} is no --time-format. One is '%d/%m/%Y %H:%M'.") from None
    table.require(pl.lit(moments).is_not_null(), role, f"does not fit the format {given!r}")
    return moments


def _ranks(column: pl.Series) -> np.ndarray:
    values = column.to_physical().to_numpy()
    if (values[1:] >= values[:-1]).all():
        return np.concatenate([[0], (np.diff(values) > 0).cumsum()])
    return column.rank("dense").to_numpy().astype(np.int64) - 1


def _parsed(table: Table, role: str) -> pl.Series:
    text = table.frame[role].cast(pl.String)
    with suppress(pl.exceptions.PolarsError):
        text.head(10).cast(pl.Int64)  # fail fast
        return text.cast(pl.Int64)
    if re.match(r"\d{4}-\d\d-\d\d", text[0]):
        with suppress(pl.exceptions.PolarsError):
            moments = text.str.to_datetime(time_zone="UTC")
            # Polars takes the year in 24-01-31 for the year 24.
            if moments.to_frame().min().to_series().dt.year().item() >= 100:
                return moments
    if _are_numbers(text):
        table.parse_numbers(role, fractions=True)
        return table.frame[role]

    def complain(cell: str, trouble: str) -> InputError:
        return table.fault(pl.lit(text) == cell, role, trouble)

    spellings = text.unique(maintain_order=True)
    if (values := _in_time(spellings, complain)) is not None:
        return text.replace_strict(spellings, values)
    table.parse_labels(role)
    return table.frame[role].to_physical().fill_null(0)


def _are_numbers(text: pl.Series) -> bool:
    """Dates such as 31.01.2024, 01.02 and 1.2024 are made of the same characters."""
    if _all_match(text, DOTTED_DATE) and text.str.contains(r"^0|\d{4}").any():
        return False
    for part in (text.head(10), text):  # fail fast
        unusual = part.filter(part.cast(pl.Float64, strict=False).is_null()).str.strip_chars()
        if not _all_match(unusual, NUMERAL) or unusual.str.contains(r"\d[. ]+\d\d?[. ]").any():
            return False
    return True


def _all_match(text: pl.Series, pattern: str) -> bool:
    return all(part.str.contains(pattern).all() for part in (text.head(10), text))


def _in_time(spellings: pl.Series, complain: Complain) -> pl.Series | None:
    """Values that sort as the spellings' times do, or None for labels that name no times."""
    tidy = spellings.str.normalize("NFKD").str.to_lowercase().str.replace_all(r"[\p{M}\p{Cf}]", "")
    tidy = tidy.str.replace_all(r"\s+", " ").str.strip_chars().str.replace("\N{MINUS SIGN}", "-")
    first, *others = readings(tidy, spellings, complain)
    if not first.seconds.has_nulls():
        seconds = _unwound(first, spellings, complain)
        for other in others:
            differ = _ranks(seconds) != _ranks(_unwound(other, spellings, complain))
            if differ.any():
                both = f"{first.name} or as {other.name}"
                raise complain(spellings.filter(differ)[0], f"can be read as {both}; {FIX}")
        return seconds if first.cycle else (seconds * 1e6).round().cast(pl.Datetime("us"))
    if (periods := _periods(tidy)) is not None:
        return periods
    if tidy.str.replace(r" \(.*\)", "").str.contains(TIME_LIKE).any():
        raise complain(
            spellings.filter(first.seconds.is_null())[0], f"is not a date or time that fits; {FIX}"
        )
    return None


def _unwound(reading: Reading, spellings: pl.Series, complain: Complain) -> pl.Series:
    """Times with no year, or no date, lie on a circle: Nov, Dec, Jan starts in November."""
    moments = reading.seconds
    if reading.cycle is None or moments.is_sorted():
        return moments
    cycle, values = DAY * reading.cycle, moments.to_numpy()
    points = np.unique(values)
    # The times start after their longest pause. Short pauses say nothing, so they count alike.
    pauses = np.diff(points, prepend=points[-1] - cycle).clip(cycle / 3)
    starts = points[pauses == pauses.max()]
    from_first_row = pl.Series((values - values[0]) % cycle)
    if values[0] in starts and from_first_row.is_sorted():
        return from_first_row
    if points[0] in starts:
        return moments
    raise complain(
        spellings.filter(moments == starts[0])[0],
        f"is no full date, and may come before or after the other rows; {FIX}",
    )


def _periods(tidy: pl.Series) -> pl.Series | None:
    """The order of numbered periods, such as wave 2, Q1 2024 or 2024-W05, with any year first."""
    tidy = tidy.str.replace(PERIOD_AND_SHORT_YEAR, "${1} 20${2}")
    if tidy.str.replace_all(r"[\d\W]", "").n_unique() > 1:
        return None
    counted = tidy.str.extract_groups(ONE_NUMBER).struct.unnest()
    if not counted["number"].has_nulls() and counted.drop("number").n_unique() == 1:
        return counted["number"].str.strip_chars().cast(pl.Int64)
    numbers = tidy.str.extract_all(r"\d+").cast(pl.List(pl.Int64), strict=False)
    year_leads = tidy.str.contains(rf"^\D*{YEAR}\D")
    year_trails = tidy.str.contains(rf"\D{YEAR}\D*$") & ~year_leads
    week_dates = tidy.str.contains(rf"^{YEAR}-w\d\d-\d$")
    if not ((numbers.list.len() == 2) & (year_leads | year_trails) | week_dates).all():
        return None
    return numbers.zip_with(year_leads, numbers.list.reverse()).rank("dense")
