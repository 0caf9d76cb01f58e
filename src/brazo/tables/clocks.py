"""Times of day and their zones, taken out of the text of a date."""

import re
from contextlib import suppress

import polars as pl
from dateutil import parser

from brazo.tables.dates import NAMES
from brazo.tables.numerals import Complain

HOUR = 3600
# Abbreviations with several meanings in common use, such as CST and IST, are left out on purpose.
ZONE_HOURS = {
    **dict.fromkeys(["z", "ut", "utc", "gmt", "wet"], 0),
    **{"west": 1, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "msk": 3, "jst": 9},
    **{"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7},
    **{"aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13},
}
RESPELLINGS = {
    r"(\d)\s*([ap])\.? ?m\b\.?": "$1 ${2}m",
    r"^(\d{4}-?\d\d-?\d\d)[ t_](\d\d)[.-]?(\d\d)[.-]?(\d\d)": "$1 $2:$3:$4",
    r"^(\d{4}-?\d\d-?\d\d)[ t_](\d\d)[.-]?(\d\d)$": "$1 $2:$3",
    r"^(\d{4}-?\d\d-?\d\d)[ t_](\d\d)$": "$1 $2:00",
    r"(/\d{4}):": "$1 ",  # as in a web server's log
    r"(\d)h(\d\d)\b": "$1:$2",
    r"(^|\s)(\d\d?)\.(\d\d) ([ap]m)": "$1$2:$3 $4",
    r"(^|\s)(\d\d?) ([ap]m)": "$1$2:00 $3",
    r"(:\d\d) ?(?:h|hrs?)\b\.?": "$1",
    r"^(\d\d?:\d\d) ?- ?\d\d?:\d\d$": "$1",  # a slot, whose end is no offset
    rf"(:\d\d.*?) ({NAMES})\b": "$1, $2",  # a month or weekday, which is no zone
}
PARTS = r"""(?x) ^ (?<before> .*? ) (?:
    (?<clock> \d\d?:\d\d ) (?: : (?<seconds> [0-5]\d (?:[.,]\d+)? ) )? (?<half> \ [ap]m )? \s*
    (?<name> [a-z]+/[a-z_/]+ | [a-z]{1,5} )? \s* (?<offset> [+-]\d\d? (?: :?\d\d )? )?
    (?: \s* [(\[] .* [)\]] | \ [a-z]{3,5} )? (?<after> [\s,] .* )?
)? $"""


def split_clocks(text: pl.Series) -> pl.DataFrame:
    """From lower-case text: each value's "date", its "seconds" into that day, and its "zone"."""
    for pattern, replacement in RESPELLINGS.items():
        text = text.str.replace(pattern, replacement)
    parts = text.str.extract_groups(PARTS).struct.unnest().fill_null("")
    clocks = parts["clock"] + parts["half"]
    minutes = {clock: _seconds(clock) for clock in clocks.unique()}
    seconds = parts["seconds"].str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
    return parts.select(
        date=pl.col("before") + pl.col("after"),
        seconds=clocks.replace_strict(minutes, return_dtype=pl.Float64) + seconds,
        zone=pl.col("name") + pl.col("offset"),
    )


def _seconds(clock: str) -> int | None:
    with suppress(ValueError):
        moment = parser.parse(clock or "0:00")
        return HOUR * moment.hour + 60 * moment.minute
    return None


def zone_offsets(zones: pl.Series, spellings: pl.Series, complain: Complain) -> pl.Series:
    """Seconds ahead of UTC. One zone throughout leaves the order alone, so any name will do."""
    distinct = zones.unique(maintain_order=True).to_list()
    if len(distinct) == 1:
        return pl.zeros(len(zones), eager=True)
    known = ZONE_HOURS | ({"cst": -6} if "cdt" in distinct else {})
    offsets = {zone: _offset(zone, known) for zone in distinct}
    for zone in (zone for zone in distinct if offsets[zone] is None):
        raise complain(
            spellings.filter(zones == zone)[0],
            f"has a time zone, {zone.upper()}, with no single meaning; give its offset from UTC"
            if zone
            else "has no time zone, though other rows have one; give every row one, or none",
        )
    return zones.replace_strict(offsets, return_dtype=pl.Float64)


def _offset(zone: str, known: dict[str, int]) -> int | None:
    if zone in known:
        return HOUR * known[zone]
    # GMT+1 is an hour ahead, as browsers and spreadsheets mean it. dateutil would reverse it.
    if written := re.fullmatch(r"[a-z]*([+-])(\d\d??):?(\d\d)?", zone):
        sign, hours, minutes = written.groups("00")
        return HOUR * int(sign + hours) + 60 * int(sign + minutes)
    return None
