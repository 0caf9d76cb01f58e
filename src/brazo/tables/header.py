"""Finds the wanted columns, however their names are spelled and whatever stands above them."""

import math
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from brazo._base.errors import InputError, choices

SEARCHED_ROWS = 100
LINE, FILE = "line", "file"  # the columns that say where each row is from
OTHER = "other "  # with its position, the role of a column that was not asked for
SMALL_CELLS, MOST_OTHERS = 1_000_000, 30


class MissingColumn(InputError):
    """The table has no column of a wanted name."""


class Wanted(dict[str, str]):
    """From a column's role, such as "arm", to its name. `optional` picks more from the header."""

    plain: tuple[str, ...] = ()  # how those roles start whose usual spelling can be trusted
    with_others = False  # whether a small table's other columns are read too, for their labels
    header: Sequence[str] = ()
    arm_is_named = True  # and not the name of the file
    optional: Callable[[Sequence[str]], Mapping[str, str]] | None = None

    def complete(self, header: Sequence[str]) -> None:
        self.header = [cell.strip() for cell in header]
        if self.optional:
            self.update({**self.optional(header), **self})


class Header(NamedTuple):
    position: int  # among the rows
    cells: Sequence[str]
    found: int  # how many of the wanted columns it has

    def rank(self) -> tuple[int, int]:
        """The first name counts for little, since pandas and R leave it empty."""
        filled = [bool(cell.strip()) for cell in self.cells]
        return self.found, sum(filled[1:]) + any(filled)


def plain_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).lstrip("\ufeff").casefold().split())


def likeliest_header(rows: Iterable[Sequence[str]], wanted: Wanted) -> Header:
    """The first row with all the wanted names; failing that, the nearest thing to it."""
    names = [plain_name(name) for name in wanted.values()]
    best = Header(0, (), 0)
    for position, cells in enumerate(islice(rows, SEARCHED_ROWS)):
        present = set(map(plain_name, cells))
        header = Header(position, cells, sum(name in present for name in names))
        if names and header.found == len(names):
            return header
        best = max(best, header, key=Header.rank)
    return best


def locate(
    header: Sequence[str], wanted: Wanted, source: str, cells: float = math.inf
) -> dict[str, int]:
    """Each wanted column's position. An exact spelling beats one that differs in case.

    `cells` is roughly how many the table has.
    """
    real = [cell.strip() for cell in header if cell.strip()]
    if not real:
        raise InputError(f"{source} is empty.")
    wanted.complete(header)
    positions = {}
    for role, name in wanted.items():
        matches = [i for i, cell in enumerate(header) if cell.strip() == name]
        matches = matches or [
            i for i, cell in enumerate(header) if plain_name(cell) == plain_name(name)
        ]
        if not matches:
            raise MissingColumn(f"{source} has no column {name!r}. It has: {choices(name, real)}")
        if len(matches) > 1:
            raise InputError(f"{source} has {len(matches)} columns named {name!r}; rename one.")
        positions[role] = matches[0]
    if wanted.with_others and cells < SMALL_CELLS:
        others = [i for i in range(len(header)) if i not in positions.values()]
        positions |= {f"{OTHER}{i}": i for i in others[:MOST_OTHERS]}
    return positions
