"""The names that arms, units and experiments may have."""

import unicodedata
from collections.abc import Iterable, Mapping
from itertools import islice
from numbers import Integral

from brazo._base.errors import InputError
from brazo.presentation.text import printable

LONGEST_NAME = 200


def checked_name(what: str, name: object) -> str:
    """Names must come back from an export as they went in."""
    plain = isinstance(name, str) and name == printable(name) == unicodedata.normalize("NFC", name)
    if not plain or not 0 < len(str(name)) <= LONGEST_NAME or name != " ".join(str(name).split()):
        raise InputError(
            f"{what} must be text of 1 to {LONGEST_NAME} characters, with no control characters "
            f"or stray spaces, not {name!r:.80}."
        )
    return str(name)


def checked_unit(unit: object, what: str = "A unit") -> str | None:
    if unit is None:
        return None
    text = str(unit)
    if (
        not isinstance(unit, str | Integral)
        or not 0 < len(text) <= LONGEST_NAME
        or not text.isprintable()
    ):
        raise InputError(
            f"{what} must be 1 to {LONGEST_NAME} printable characters, not {unit!r:.80}."
        )
    return text


def distinct(arms: Iterable[object], most: int) -> list[object]:
    if isinstance(arms, Mapping) and any(isinstance(v, list | tuple | set) for v in arms.values()):
        raise InputError(
            "Give the arms as a list of names, not a dict of lists. To test several factors, "
            'list each combination as an arm, as in ["red, large", "red, small", ...].'
        )
    listed = [] if isinstance(arms, str) else list(islice(arms, most + 1))
    if not 0 < len(listed) <= most or len(set(map(str, listed))) < len(listed):
        raise InputError(f"Give a list of 1 to {most:,} arms, each with its own name.")
    return listed
