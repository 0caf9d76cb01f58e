"""The usual ways to write a time, in English or Spanish, as formats for Polars to parse."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from brazo.tables.numerals import Complain

DAY, HOUR, WEEK, YEAR, DECADE = 86_400, 3600, 7, 366, 3653
ENGLISH = "january february march april may june july august september october november december"
SPANISH = "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre"
DAYS = "monday tuesday wednesday thursday friday saturday sunday"
SPANISH_DAYS = "lunes martes miercoles jueves viernes sabado domingo"
FILLERS = {"t", "at", "of", "st", "nd", "rd", "th", "de", "del", "a", "la", "las"}
# Abbreviations with several meanings in common use, such as CST and IST, are left out on purpose.
ZONE_HOURS = {
    **dict.fromkeys(["z", "ut", "utc", "gmt", "wet"], 0),
    **{"west": 1, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "msk": 3, "jst": 9},
    **{"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7},
    **{"aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13},
}
PARTS = r"""(?x) ^ (?<date> .*? ) (?: (?: ^ | [\st:] )
    (?<clock> \d\d?:\d\d (?: :\d\d (?:\.\d+)? )? (?: \ [ap]m )? ) \s*
    (?<zone> (?: [a-z]+/[a-z_/]+ | [a-z]{1,5} )? \s* (?: [+-]\d\d? (?: :?\d\d )? )? )
    (?: \s* \( .* \) )? (?<year> \ \d{4} )? )? $"""
RESPELLINGS = {
    r"(\d) ?([ap])\.? ?m\b\.?": "$1 ${2}m",
    r"(\d)\.(\d\d [ap]m)": "$1:$2",
    r"(^| )(\d\d?) ([ap]m)": "$1$2:00 $3",
    r"^(\d{4}-\d\d-\d\d[ t]\d\d)$": "$1:00",
    r"^(\d{8})t(\d\d)(\d\d)(\d\d)": "$1 $2:$3:$4",
    r"^(\d\d?:[\d:]+(?: [ap]m)?),? (.*\d{4})$": "$2 $1",
}
ISO_FORMATS = ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S%.f")
CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p")
PLAIN = ("%d/%b/%Y", "%b/%d/%Y", "%d/%b/%y", "%b/%d/%y", "%Y/%b/%d", "%Y%m%d")
# Each order has what completes a date, the formats, and the days after which it comes round again.
ORDERS = {
    "day-month-year": ("{}", ("%d/%m/%Y", "%d/%m/%y", "%Y/%m/%d", *PLAIN), None),
    "month-day-year": ("{}", ("%m/%d/%Y", "%m/%d/%y", "%Y/%m/%d", *PLAIN), None),
    "day-month": ("{}/2000", ("%d/%m/%Y", *PLAIN), YEAR),
    "month-day": ("{}/2000", ("%m/%d/%Y", *PLAIN), YEAR),
    "month": ("1/{}/2000", PLAIN, YEAR),
}
LESS_USUAL = {
    "year-month-day": ("{}", ("%Y/%m/%d", "%y/%m/%d", "%y/%b/%d"), None),
    "month-year": ("1/{}", ("%d/%m/%Y", "%d/%m/%y", "%d/%b/%Y", "%d/%b/%y"), None),
    "year-month": ("{}/1", ("%Y/%m/%d", "%y/%m/%d", "%Y/%b/%d"), None),
}
# A spreadsheet that expects the other order swaps day and month wherever it can, and leaves the
# remaining dates as text. Only in such a mixture is 2024-01-02 in doubt.
SWAPPED = {"year-day-month": ("{}", ("%Y/%d/%m", "%d/%m/%Y", "%m/%d/%Y"), None)}


def _numbered(*languages: str) -> dict[str, int]:
    """Names, and their abbreviations down to three letters."""
    names = [pair for words in languages for pair in enumerate(words.split())]
    return {name[:length]: k for k, name in names for length in range(3, len(name) + 1)}


MONTHS, WEEKDAYS = _numbered(ENGLISH, SPANISH), _numbered(DAYS, SPANISH_DAYS)
NAMES = "|".join(name for name in MONTHS | WEEKDAYS if name != "ago")  # as in "days ago"


class Reading(NamedTuple):
    name: str
    seconds: pl.Series  # null where a value does not fit
    cycle: int | None


def iso_format(cells: pl.Series) -> str | None:
    """The usual format that these fit, if any. Polars is five times as fast when it is told."""
    if not cells.is_empty() and cells.str.contains(r"^\d{4}-").all():
        for form in ISO_FORMATS:
            if not cells.str.to_datetime(form, strict=False).has_nulls():
                return form
    return None


def readings(text: pl.Series, spellings: pl.Series, complain: Complain) -> list[Reading]:
    """Those that fit all the lower-case `text`, or else the one that fits most of it."""
    for written, usual in RESPELLINGS.items():
        text = text.str.replace(written, usual)
    parts = text.str.extract_groups(PARTS).struct.unnest().fill_null("")
    dates = parts["date"] + parts["year"]
    distinct = dates.unique(maintain_order=True)
    clocks = _first_fit("2000/1/1 " + parts["clock"].replace("", "0:00"), CLOCKS, "%Y/%m/%d ")
    seconds = clocks % DAY
    if not any(distinct) and parts["zone"].n_unique() > 1:  # 9:00-10:00 is a slot, with no zone
        seconds = seconds.clear(len(seconds))
    found = [
        Reading(name, dates.replace_strict(distinct, days) + seconds, cycle)
        for name, days, cycle in _days(distinct.to_list())
    ]
    if found[0].seconds.has_nulls():
        return found
    offsets = _offsets(parts["zone"].str.replace(" ", ""), spellings, complain)
    return [each._replace(seconds=each.seconds - offsets) for each in found]


def _first_fit(text: pl.Series, formats: Sequence[str], before: str = "") -> pl.Series:
    """In seconds. Polars would take the 24 of 24/1/31 for the year 24."""
    found = pl.Series(dtype=pl.Float64).clear(len(text))
    for each in formats:
        if found.has_nulls():
            moments = text.str.to_datetime(before + each, strict=False, time_unit="us")
            found = found.fill_null(moments.dt.epoch().set(moments.dt.year() < 1000, None) / 1e6)
    return found


def _days(dates: list[str]) -> list[Reading]:
    words = [[w for w in re.findall(r"\d+|[^\W\d]+", d) if w not in FILLERS] for d in dates]
    if not any(dates):
        return [Reading("", pl.Series([0.0]), 1)]
    if all(len(found) == 1 and found[0] in WEEKDAYS for found in words):
        return [Reading("", pl.Series([1.0 * DAY * WEEKDAYS[found[0]] for found in words]), WEEK)]
    text = pl.Series(list(map(_respelled, words)))
    mixed = text.str.extract(r"^(\d+)/\d+/\d+$").drop_nulls().str.contains(r"\d{4}").n_unique() > 1
    tried = [
        Reading(name, _first_fit(pl.Series(map(completed.format, text)), formats), cycle)
        for name, (completed, formats, cycle) in (
            ORDERS | LESS_USUAL | (SWAPPED if mixed else {})
        ).items()
    ]
    whole = [each for each in tried if not each.seconds.has_nulls()]
    spans = {each.name: (each.seconds - each.seconds.min()).to_numpy().max() for each in whole}
    # Nobody means 31/01/24 and 01/02/24 as days in 2031 and 2001.
    if usual := [span for name, span in spans.items() if name in ORDERS]:
        return [each for each in whole if spans[each.name] <= max(DECADE * DAY, *usual)]
    return whole or [min(tried, key=lambda each: each.seconds.null_count())]


def _respelled(words: list[str]) -> str:
    """With no weekday, and the month in English. In Spanish, "mar" is both Tuesday and March."""
    if words[1:] and words[0] in WEEKDAYS:
        is_month = words[0] in MONTHS and len(words) < 4 and MONTHS.keys().isdisjoint(words[1:])
        words = words if is_month else words[1:]
    return "/".join(ENGLISH.split()[MONTHS[w]][:3] if w in MONTHS else w for w in words)


def _offsets(zones: pl.Series, spellings: pl.Series, complain: Complain) -> pl.Series | int:
    """Seconds ahead of UTC. One zone throughout leaves the order alone, so any name will do."""
    if len(distinct := zones.unique(maintain_order=True).to_list()) == 1:
        return 0
    hours: dict[str, float] = {**ZONE_HOURS, **({"cst": -6} if "cdt" in distinct else {})}
    for zone in distinct:
        if written := re.fullmatch(r"[a-z]*([+-])(\d\d??):?(\d\d)?", zone):
            sign, whole, minutes = written.groups("00")
            hours[zone] = int(sign + whole) + int(sign + minutes) / 60
        elif zone not in hours:
            raise complain(
                spellings.filter(zones == zone)[0],
                f"has a time zone, {zone.upper()}, with no single meaning; give its offset from UTC"
                if zone
                else "has no time zone, though other rows have one; give every row one, or none",
            )
    return HOUR * zones.replace_strict({z: float(hours[z]) for z in distinct})
