"""Features from a table's columns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from brazo._base.errors import InputError
from brazo._base.memory import require_memory
from brazo.context.encoder import (
    ABSENT,
    AS_TEXT,
    LONGEST_TEXT,
    MISSING,
    MOST_FEATURES,
    PRESENT,
    Context,
    Encoder,
)
from brazo.presentation.text import Text, quoted
from brazo.tables.numerals import MISSING as NO_NUMBER
from brazo.tables.numerals import NUMERAL
from brazo.tables.table import Table

ROLE, EXPORTED = "feature ", "context_"  # prefixes: of a role, and of a column in an export
MOSTLY = 0.9


def feature_roles(names: Sequence[str] | str) -> dict[str, str]:
    listed = [names] if isinstance(names, str) else list(map(str, names))
    if not 0 < len(listed) <= MOST_FEATURES:
        raise InputError(f"Give 1 to {MOST_FEATURES} columns of context, not {len(listed):,}.")
    return {
        ROLE + name.removeprefix(EXPORTED): name
        if name.startswith(EXPORTED)
        else name.removesuffix(AS_TEXT)
        for name in listed
    }


def other_columns(taken: Sequence[str]) -> Callable[[Sequence[str]], dict[str, str]]:
    folded = {"", *(name.strip().casefold() for name in taken)}
    return lambda header: feature_roles(
        [cell.strip() for cell in header if cell.strip().casefold() not in folded]
    )


@dataclass
class Features:
    """A column for each feature, of floats or of text, with nulls where values are missing.

    A feature that holds both has two, and the name of the second ends in AS_TEXT.
    """

    frame: pl.DataFrame

    @property
    def names(self) -> list[str]:
        return [column.removesuffix(AS_TEXT) for column in self.frame.columns]

    def contexts(self, rows: np.ndarray) -> Iterator[Context]:
        names = self.names
        for row in self.frame[rows].iter_rows():
            yield {name: value for name, value in zip(names, row, strict=True) if value is not None}

    def encoded(self) -> tuple[Encoder, np.ndarray, np.ndarray]:
        """An encoder that has learned them all, and the slot and raw value of every cell."""
        require_memory(12 * self.frame.height * self.frame.width, "Use fewer rows")
        encoder, shape = Encoder(), self.frame.shape
        slots, values = np.zeros(shape, np.int32), np.full(shape, PRESENT)
        categories = []
        for k, column in enumerate(self.frame):
            if column.dtype == pl.String:
                counts = column.drop_nulls().rename("category").value_counts().rows()
                categories += [(-count, column.name, category) for category, count in counts]
                continue
            slots[:, k], values[:, k] = encoder.add(column.name, None), column.fill_null(PRESENT)
            if column.has_nulls():
                slots[column.is_null().to_numpy(), k] = encoder.add(column.name, MISSING)
        found: dict[str, dict[str, int]] = {name: {} for name in self.frame.columns}
        for _, name, category in sorted(categories):  # the commonest first, as they would arrive
            found[name][category] = encoder.add(name.removesuffix(AS_TEXT), category)
        for k, column in enumerate(self.frame):
            if found[column.name]:
                slots[:, k] = column.replace_strict(found[column.name], default=0)
        values[slots == 0] = ABSENT
        return encoder, slots, values


def read_features(table: Table, *, chosen: bool = True) -> Features:
    """Unless the user has `chosen` the columns, those that only tell rows apart are left out."""
    columns = {}
    for role in [role for role in table.wanted if role.startswith(ROLE)]:
        if table.wanted[role] in (v for k, v in table.wanted.items() if not k.startswith(ROLE)):
            raise InputError(f"The column {table.wanted[role]!r} cannot also be context.")
        column = _parsed(table, role)
        if not chosen and _names_rows(column):
            name = quoted(table.wanted[role])
            table.notes.append(Text("Left out {column}, which only names the rows.", column=name))
        elif column.null_count() < len(column):
            columns[role.removeprefix(ROLE)] = column
    if not columns:
        raise InputError(f"{table.source} has no column of context with anything in it.")
    return Features(pl.DataFrame(columns))


def _parsed(table: Table, role: str) -> pl.Series:
    column = table.frame[role]
    if role.endswith(AS_TEXT):
        numeric = False
    elif column.dtype == pl.String:
        cells = column.str.strip_chars()
        cells = cells.filter(~cells.str.to_lowercase().is_in(NO_NUMBER))
        numeric = cells.str.contains(NUMERAL).sum() >= max(MOSTLY * len(cells), 1)
        numeric &= not cells.str.contains(r"^0\d+$").any()  # a code, such as 02134
    else:
        numeric = column.dtype.is_numeric()
    if numeric:
        table.parse_numbers(role)
        return table.frame[role]
    table.parse_labels(role)
    text = table.frame[role].cast(pl.String).str.head(LONGEST_TEXT)
    return text.replace({t: t.lower() for t in ("True", "TRUE", "False", "FALSE")})


def _names_rows(column: pl.Series) -> bool:
    if len(column) < 20 or column.n_unique() < len(column):
        return False
    return column.dtype == pl.String or bool((column.sort().diff().drop_nulls() == 1).all())
