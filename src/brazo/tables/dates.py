"""Every way in which a column of dates can be read, in English or Spanish."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import date
from itertools import product
from typing import NamedTuple

from dateutil.parser import parserinfo

SPANISH_MONTHS = (
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre"
)
SPANISH_WEEKDAYS = "lunes martes miercoles jueves viernes sabado domingo"
FILLERS = {*parserinfo.JUMP, "de", "del", "a", "la", "las"}
FIELDS = {"d": "day", "m": "month", "y": "year"}
ORDERS = ("dmy", "mdy", "ymd", "dm", "md", "my", "ym", "m")
LESS_USUAL = ("ymd", "my", "ym")
LEAP_YEAR, WEEK, YEAR, DECADE = 2000, 7, 366, 3653


def _numbered(english: Sequence[Sequence[str]], spanish: str) -> dict[str, int]:
    """Names, and their abbreviations down to three letters."""
    return {
        name[:length].lower(): number
        for number, (names, other) in enumerate(zip(english, spanish.split(), strict=True), 1)
        for name in (*names, other)
        for length in range(3, len(name) + 1)
    }


MONTHS = _numbered(parserinfo.MONTHS, SPANISH_MONTHS) | {"set": 9, "setiembre": 9}
WEEKDAYS = _numbered(parserinfo.WEEKDAYS, SPANISH_WEEKDAYS)
# This pattern leaves out two abbreviations that are common in labels.
NAMES = "|".join(name for name in MONTHS | WEEKDAYS if name not in ("set", "ago"))


class Reading(NamedTuple):
    order: str
    days: list[int]  # of the dates up to the first that cannot be read this way
    cycle: int | None  # the days after which dates that lack a year, or more, come round again

    @property
    def name(self) -> str:
        return "-".join(FIELDS[field] for field in self.order)

    @property
    def span(self) -> int:
        return max(self.days) - min(self.days)


def readings(dates: Collection[str]) -> list[Reading]:
    """Those that fit every date, or else the one that gets furthest. `dates` are in lower case."""
    words = [[w for w in re.findall(r"\d+|[^\W\d]+", d) if w not in FILLERS] for d in dates]
    if not any(dates):
        return [Reading("", [0] * len(dates), 1)]
    if all(len(found) == 1 and found[0] in WEEKDAYS for found in words):
        return [Reading("", [WEEKDAYS[found[0]] for found in words], WEEK)]
    words = list(map(_fields, words))
    tried = [_read(words, *orders) for orders in product(ORDERS, _orders_after_year(words))]
    whole = [reading for reading in tried if len(reading.days) == len(dates)]
    if usual := [reading.span for reading in whole if reading.order not in LESS_USUAL]:
        # Nobody means 31/01/24 and 01/02/24 as days in 2031 and 2001.
        return [reading for reading in whole if reading.span <= max(DECADE, *usual)]
    return whole or [max(tried, key=lambda reading: len(reading.days))]


def _fields(words: list[str]) -> list[str]:
    if len(words) == 1 and (compact := re.fullmatch(r"(\d{4})(\d\d)(\d\d)", words[0])):
        return list(compact.groups())
    if len(words) < 2 or words[0] not in WEEKDAYS:
        return words
    # In Spanish, "mar" is both Tuesday and March.
    is_month = words[0] in MONTHS and len(words) < 4 and MONTHS.keys().isdisjoint(words[1:])
    return words if is_month else words[1:]


def _is_year(word: str) -> bool:
    return len(word) == 4 and word.isdecimal()


def _orders_after_year(words: list[list[str]]) -> list[str]:
    """A spreadsheet that expects the other order swaps day and month wherever it can, and leaves
    the remaining dates as text. Only in such a mixture is 2024-01-02 in doubt.
    """
    leads = {_is_year(w[0]) for w in words if len(w) == 3 and "".join(w).isdecimal()}
    return ["ymd", "ydm"] if len(leads) == 2 else ["ymd"]


def _read(words: list[list[str]], order: str, after_year: str) -> Reading:
    days = []
    with suppress(ValueError, OverflowError):
        for found in words:
            year_leads = len(found) == len(order) == 3 and _is_year(found[0])
            days.append(_day(found, after_year if year_leads else order))
    swapped = after_year == "ydm"
    return Reading(after_year if swapped else order, days, None if "y" in order else YEAR)


def _day(words: list[str], order: str) -> int:
    # Jan 31 2024 and 31 Jan 2024 are the same day in either order.
    if order[0] != "y" and (name := next((word for word in words if word in MONTHS), None)):
        words = [word for word in words if word != name]
        words.insert(order.index("m"), name)
    fields = dict(zip(order, words, strict=True))
    year, month = fields.get("y", str(LEAP_YEAR)), fields["m"]
    if not re.fullmatch(r"(\d\d){1,2}", year) or (order == "m" and month not in MONTHS):
        raise ValueError(words)
    return date(
        int(year) if len(year) == 4 else parserinfo().convertyear(int(year)),
        MONTHS.get(month) or int(month),
        int(fields.get("d", 1)),
    ).toordinal()
