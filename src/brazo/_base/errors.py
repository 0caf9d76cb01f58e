"""The errors that users can cause and fix."""

import difflib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Messages are written with the command line's flags. Elsewhere they name Python's parameters.
COMMAND = ContextVar("command", default="")  # the one that is running, if any
QUOTED_OR_FLAG = re.compile(
    r"""("[^"]*"|(?<!\w)'[^']*')|(?<![^\s(])--(no-)?([a-z][a-z-]*)"""
    r"(?:[ =](zero|missing|total|rate|mean|[.,]|[12]|(?<==)\S+)(?!\w))?"
)
SWITCHES = (
    "cumulative",
    "minimize",
    "fixed",
    "heuristic",
    "cascade",
    "override",
    "paired",
    "as-written",
    "drop-totals",
)


def _as_parameter(found: re.Match[str]) -> str:
    quoted, negated, name, value = found.groups()
    if quoted:
        return quoted
    setting = f'"{value}"' if value else str(not negated) if name in SWITCHES else ""
    return f"`{name.replace('-', '_')}{'=' * bool(setting)}{setting}`"


class InputError(ValueError):
    """An argument or a file cannot be used; the message names the cause and the fix.

    Examples
    --------
    >>> try:
    ...     bz.Bernoulli([0.5, 1.5])
    ... except bz.InputError as error:
    ...     print(error)
    Bernoulli means must be from 0 to 1, not 1.5.
    """

    def __str__(self) -> str:
        text = str(self.args[0]) if self.args else ""
        return text if COMMAND.get() else QUOTED_OR_FLAG.sub(_as_parameter, text)


class PolicyError(InputError):
    """A policy does not compile, or breaks the contract that every policy must keep.

    Examples
    --------
    >>> class Idle(bz.Policy):
    ...     pass
    >>> try:
    ...     bz.simulate("A", [Idle])
    ... except bz.PolicyError as error:
    ...     print(str(error)[:36])
    Idle needs a method score(self, arm)
    """


class NotFound(InputError, KeyError):
    __str__ = InputError.__str__


class Conflict(InputError):
    """Something of that name exists already, and differs."""


class StoreError(RuntimeError):
    """The database is locked, full or out of reach. Nothing was acknowledged; try again.

    Examples
    --------
    >>> with bz.open("shop.db") as first, bz.open("shop.db", timeout=0.01) as second:
    ...     with first.transaction():
    ...         try:
    ...             second.create("banner", ["red", "blue"])
    ...         except bz.StoreError:
    ...             print("Busy; try again.")
    Busy; try again.
    """


@contextmanager
def needs_extra(name: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"This needs {error.name or 'an extra'}. In Brazo's folder: pip install '.[{name}]'"
        ) from None


def choices(wanted: str, known: Iterable[str], most: int = 40) -> str:
    """The end of an "unknown name" message: the real names, and the nearest of them."""
    names = list(known)
    listed = ", ".join(map(repr, names[:most])) or "none"
    if len(names) > most:
        listed += f" and {len(names) - most:,} more"
    nearest = difflib.get_close_matches(wanted, names[:1000], n=1)
    return f"{listed}. Did you mean {nearest[0]!r}?" if nearest else f"{listed}."
