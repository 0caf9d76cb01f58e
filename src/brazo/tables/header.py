"""Finds the wanted columns, however their names are spelled and whatever stands above them."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import polars as pl

from brazo._base.errors import InputError, choices
from brazo.tables.cells import flagged

SEARCHED_ROWS = 100
LINE = "line"
CHUNK_ROWS = 100_000

Rows = Iterator[tuple[int, Sequence[str]]]  # each row's line number and cells


class MissingColumn(InputError):
    """The table has no column of a wanted name."""


class Wanted(dict[str, str]):
    """From a column's role, such as "arm", to its name. `optional` picks more from the header."""

    plain_numbers: Callable[[str], bool] | None = None  # roles in which 1.234 can only be a decimal
    optional: Callable[[Sequence[str]], Mapping[str, str]] | None = None

    def complete(self, header: Sequence[str]) -> None:
        if self.optional:
            self.update({**self.optional(header), **self})


class Header(NamedTuple):
    position: int  # among the rows
    cells: Sequence[str]
    found: int  # how many of the wanted columns it has

    def rank(self) -> tuple[int, int]:
        return self.found, sum(1 for cell in self.cells if cell.strip())


def _plain(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).lstrip("\ufeff").casefold().split())


def likeliest_header(rows: Iterable[Sequence[str]], wanted: Wanted) -> Header:
    """The first row with all the wanted names; failing that, the nearest thing to it."""
    names = [_plain(name) for name in wanted.values()]
    best = Header(0, (), 0)
    for position, cells in enumerate(islice(rows, SEARCHED_ROWS)):
        present = set(map(_plain, cells))
        header = Header(position, cells, sum(name in present for name in names))
        if names and header.found == len(names):
            return header
        best = max(best, header, key=Header.rank)
    return best


def locate(cells: Sequence[str], wanted: Wanted, source: str) -> dict[str, int]:
    """Each wanted column's position. An exact spelling beats one that differs in case."""
    real = [cell.strip() for cell in cells if cell.strip()]
    if not real:
        raise InputError(f"{source} is empty.")
    wanted.complete(cells)
    positions = {}
    for role, name in wanted.items():
        matches = [i for i, cell in enumerate(cells) if cell.strip() == name]
        matches = matches or [i for i, cell in enumerate(cells) if _plain(cell) == _plain(name)]
        if not matches:
            raise MissingColumn(f"{source} has no column {name!r}. It has: {choices(name, real)}")
        if len(matches) > 1:
            raise InputError(f"{source} has {len(matches)} columns named {name!r}; rename one.")
        positions[role] = matches[0]
    return positions


def collect(rows: Rows, positions: Mapping[str, int], *, typed: bool = False) -> pl.DataFrame:
    """The wanted cells of each row that is not wholly empty."""
    kept = (
        (line, *[cells[i] if i < len(cells) else "" for i in positions.values()])
        for line, cells in rows
        if "".join(cells).strip()
    )
    chunks = iter(lambda: list(islice(kept, CHUNK_ROWS)), [])
    return pl.concat(framed(chunk, positions, typed=typed) for chunk in chain([[]], chunks))


def framed(rows: Sequence[Sequence[Any]], roles: Iterable[str], *, typed: bool) -> pl.DataFrame:
    """Rows of a line number and then text. A `typed` format stores some cells as numbers."""
    columns = [pl.Series(LINE, [row[0] for row in rows], pl.Int64)]
    for position, role in enumerate(roles, 1):
        cells = [row[position] for row in rows]
        columns += flagged(role, cells) if typed else [pl.Series(role, cells, pl.String)]
    return pl.DataFrame(columns)
