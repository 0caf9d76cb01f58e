"""Cells that have types of their own, as text that remembers which of them were numbers."""

import numbers
from collections.abc import Sequence

import polars as pl


class Number(str):
    """The spelling of a cell that was stored as a number, to which no decimal mark applies."""

    __slots__ = ()


def number_flag(role: str) -> str:
    """The name of the column that says which of a role's cells were stored as numbers."""
    return f"is a number: {role}"


def flagged(role: str, cells: Sequence[object]) -> list[pl.Series]:
    """A role's column of text, and its number flags."""
    is_number = {
        kind: kind is not bool and issubclass(kind, Number | numbers.Number)
        for kind in set(map(type, cells))
    }
    flags = [is_number[type(cell)] for cell in cells]
    texts = [None if cell is None or cell != cell else str(cell) for cell in cells]
    return [pl.Series(role, texts, pl.String), pl.Series(number_flag(role), flags, pl.Boolean)]
