"""When no columns are named: which ones could be the arm and the reward, and a command to paste."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from brazo._base.errors import COMMAND, InputError
from brazo.presentation.text import quoted
from brazo.tables.files import read_table
from brazo.tables.header import Wanted
from brazo.tables.table import FileOptions, Table

SAMPLE, MOST_COLUMNS, MOST_ARMS, LISTED = 10_000, 200, 100, 12
# These only put the likeliest columns first.
LIKELY = {
    "arm": r"arm|varia(n|t)|version|group|treat|bucket|campaign|condition|^ad\b|grupo|tratam",
    "reward": r"reward|conver|order|revenue|purchase|sale|outcome|reten|death|rate|ingreso|click",
    "trials": r"trials|users|visit|impression|session|view|patients|^n$|click",
}
UNLIKELY = r"(^|_|\b|user)id$|date|^day$|time$|^week$|^user$|^p_|probab"


def suggestion(
    sources: Sequence[Any], named: Mapping[str, str], options: FileOptions
) -> InputError:
    table = _sample(sources[0], options)
    distinct = {name: table.frame[role].n_unique() for role, name in table.wanted.items()}
    fewest = 1 if sources[1:] else 2
    arms = [name for name, count in distinct.items() if fewest <= count <= MOST_ARMS]
    numbers = [name for role, name in table.wanted.items() if _holds_numbers(table, role)]
    found = {"arm": _ranked("arm", arms, numbers), "reward": _ranked("reward", numbers, [])}
    chosen = dict(named)
    for role, names in found.items():
        chosen.setdefault(role, next((n for n in names if n not in chosen.values()), "COLUMN"))
    free = [name for name in numbers if name not in chosen.values() and _likely("trials", name)]
    for name in _ranked("trials", free, [])[:1]:
        if table.frame[chosen["reward"]].max() != 1 if chosen["reward"] in numbers else False:
            chosen.setdefault("trials", name)
    lines = [f"Name the columns of {table.source} with --arm and --reward."] + [
        f"These could be the {role}: {', '.join(map(quoted, names[:LISTED])) or 'none'}."
        for role, names in found.items()
    ]
    return InputError("\n".join([*lines, "For example:", f"  {_call(sources, chosen)}"]))


def _sample(source: Any, options: FileOptions) -> Table:
    def every_column(header: Sequence[str]) -> dict[str, str]:
        names = Counter(cell.strip() for cell in header[:MOST_COLUMNS])
        return {
            name: name for name, count in names.items() if count == 1 and name not in ("", "line")
        }

    (wanted := Wanted()).optional = every_column
    table = read_table(source, wanted, options)
    table.frame = table.frame.gather_every(max(table.frame.height // SAMPLE, 1))
    return table


def _holds_numbers(table: Table, role: str) -> bool:
    try:
        table.parse_numbers(role)
    except InputError as error:
        return "decimal mark" in str(error)
    return bool(table.frame.select(pl.col(role).is_not_null().any()).item())


def _likely(role: str, name: str) -> bool:
    return bool(re.search(LIKELY[role], name.lower()))


def _ranked(role: str, names: list[str], later: list[str]) -> list[str]:
    def rank(name: str) -> tuple[bool, ...]:
        doubtful = role != "trials" and _likely("trials", name)
        return (
            not _likely(role, name),
            bool(re.search(UNLIKELY, name.lower())),
            name in later,
            doubtful,
        )

    return sorted(names, key=rank)


def _call(sources: Sequence[Any], chosen: Mapping[str, str]) -> str:
    paths = [os.fspath(each) for each in sources if isinstance(each, str | os.PathLike)]
    if COMMAND.get():
        flags = [word for role, name in chosen.items() for word in (f"--{role.split()[0]}", name)]
        return shlex.join(["brazo", COMMAND.get(), *paths, *flags])
    return ", ".join(f"{role}={name!r}" for role, name in chosen.items())
