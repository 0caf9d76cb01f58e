"""Several rows of one unit, such as a user's visits, make one observation."""

import re
from typing import Any

import numpy as np
import polars as pl

from brazo._base.chunking import gathered
from brazo._base.errors import InputError
from brazo.presentation.text import Text
from brazo.tables.header import LINE
from brazo.tables.names import MONEY
from brazo.tables.table import PADDING, Table
from brazo.tables.times import moments_of

PAID = "paid"  # whether a unit had any reward, where its reward column can no longer tell
TOP, BOTTOM = "top of the ratio", "bottom of the ratio"
FEWEST_ALIKE = 5
MOSTLY_PAIRED, OFTEN_CROSSED = 0.8, 0.2  # shares of units that meet several arms


def number_units(table: Table) -> None:
    """Their names become small whole numbers. A row with none is a unit of its own."""
    name, is_number = pl.col("unit"), table.frame["unit"].dtype.is_integer()
    if not is_number:
        table.to_text("unit")  # pandas writes 7 as 7.0 in a column that has a blank
        name = name.str.strip_chars(PADDING).str.strip_suffix(".0").replace("", None)
    is_small = is_number and table.within("unit", 0, 4 * table.frame.height)
    if is_small and "group" not in table.wanted:
        blank = table.frame["unit"].is_null()
        numbers = table.frame["unit"].fill_null(0).cast(pl.Int64).to_numpy()
    else:  # two of ten million names share a hash with a chance of 3 in a million
        key = pl.struct(name, "group") if "group" in table.wanted else name
        keys = table.frame.lazy().select(key=key.hash(), blank=name.is_null()).collect()
        numbers, blank = _numbered(keys["key"].to_numpy()), keys["blank"]
    if blank.any():
        numbers = np.where(blank, numbers.max() + blank.cum_sum().to_numpy(), numbers)
        table.nameless_units = int((blank & table.frame["arm"].is_not_null()).sum())
    table.put("unit", pl.Series(numbers))


def _numbered(hashes: np.ndarray) -> np.ndarray:
    """Equal numbers for equal hashes. A plain sort is five times as fast as one that gives the
    order, so each row's place rides in the low bits of its hash.
    """
    bits = np.uint64(len(hashes).bit_length())
    packed = hashes << bits
    packed |= np.arange(len(hashes), dtype=np.uint64)
    packed.sort()
    order = (packed & ((1 << bits) - 1)).view(np.int64)
    packed >>= bits
    is_first = np.ones(len(hashes), bool)
    np.not_equal(packed[1:], packed[:-1], out=is_first[1:])
    runs, whole = is_first.cumsum(dtype=np.uint32), gathered(hashes, order)
    # A few hashes agree only in the bits that were kept.
    mixed = runs[1:][(whole[1:] != whole[:-1]) & ~is_first[1:]]
    if len(mixed):
        is_mixed = np.zeros(runs[-1] + 1, bool)
        is_mixed[mixed] = True
        rows = is_mixed[runs]
        runs[rows] = len(is_mixed) + np.unique(whole[rows], return_inverse=True)[1]
    numbers = np.empty(len(hashes), np.uint32)
    numbers[order] = runs
    return numbers.astype(np.int64)


def has_repeats(table: Table) -> bool:
    if "unit" not in table.wanted or table.frame.is_empty():
        return False
    unit = table.frame["unit"].to_numpy()
    seen = np.zeros(unit.max() + 1, bool)
    seen[unit] = True
    return int(seen.sum()) < len(unit)


def first_rows(unit: np.ndarray, moments: np.ndarray | None, size: int) -> np.ndarray:
    """Each unit's earliest row, or -1. Among rows of one time, the first in the file is taken."""
    first, rows = np.full(size, -1), np.arange(len(unit))
    first[unit[::-1]] = rows[::-1]  # of repeated places, NumPy keeps the last that it is given
    if moments is None or np.count_nonzero(first >= 0) == len(unit):
        return first
    earliest = np.full(size, moments.max())
    np.minimum.at(earliest, unit, moments)
    rows = np.flatnonzero(moments == gathered(earliest, unit))[::-1]
    first[unit[rows]] = rows
    return first


def _crossed(table: Table) -> tuple[np.ndarray, int]:
    """Which units are in more than one arm, and how many units have an arm at all."""
    if table.frame.is_empty():
        return np.zeros(0, bool), 0
    exposed = table.frame.select("unit", pl.col("arm").to_physical()).drop_nulls("arm")
    unit, arm = exposed["unit"].to_numpy(), exposed["arm"].to_numpy() + 1
    some_arm = np.zeros(table.frame["unit"].to_numpy().max() + 1, arm.dtype)
    some_arm[unit] = arm
    crossed = np.zeros(len(some_arm), bool)
    crossed[unit[some_arm[unit] != arm]] = True
    return crossed, int(np.count_nonzero(some_arm))


def are_paired(table: Table) -> bool:
    crossed, count = _crossed(table)
    return count > 1 and int(crossed.sum()) >= MOSTLY_PAIRED * count


def drop_crossed(table: Table) -> None:
    crossed, count = _crossed(table)
    if not crossed.any():
        return
    rows = pl.Series(crossed[table.frame["unit"].to_numpy()])
    table.notes.append(
        Text(
            "Left out {n:,} of {unit} for being in more than one arm, such as that of "
            "{line}. They had {rows:,} rows.",
            rows=rows.sum(),
            n=np.count_nonzero(crossed),
            unit=table.title("unit"),
            line=table.place(table.frame[LINE].filter(rows)[0]),
        )
    )
    if np.count_nonzero(crossed) > OFTEN_CROSSED * count:
        table.notes.append(Text("If they were meant to meet several arms, give --paired."))
    table.frame = table.frame.filter(~rows)


def _cells(table: Table) -> np.ndarray:
    """A number for each observation: the unit or, if units are paired, the unit in one arm."""
    if "unit" not in table.wanted:
        return np.arange(table.frame.height)
    if not table.paired:
        return table.frame["unit"].to_numpy()
    arms = table.frame["arm"].to_physical().cast(pl.Int64).fill_null(-1).to_numpy() + 1
    cells = table.frame["unit"].to_numpy() * (arms.max() + 1) + arms
    return cells if cells.max() < 8 * len(cells) else np.unique(cells, return_inverse=True)[1]


def repeats_itself(table: Table, fewest: int = FEWEST_ALIKE) -> bool:
    """Whether each unit has one value on all its rows, as when a join has copied it there."""
    known = table.frame["reward"].is_not_nan().fill_null(False).to_numpy()
    cells, rewards = _cells(table)[known], table.frame["reward"].to_numpy()[known]
    for part in (slice(100_000), slice(None)):  # most files fail early
        value = np.zeros(cells.max(initial=0) + 1)
        value[cells[part]] = rewards[part]
        if (value[cells[part]] != rewards[part]).any():
            return False
    return int(((np.bincount(cells, minlength=1) > 1) & (value != 0)).sum()) >= fewest


def usual_combination(table: Table) -> str:
    if "per" in table.wanted:
        return "rate"
    if table.paired:
        return "mean"
    if "trials" in table.wanted:
        return "rate"
    if not (table.within("reward", 0, 1) and table.frame["reward"].is_in([0.0, 1.0]).all()):
        return "total"
    if table.has_events or table.options.event is not None:
        is_money = table.options.event is None and re.search(MONEY, table.wanted["reward"].lower())
        return "total" if is_money else "any"
    return "mean" if repeats_itself(table, 0) else "rate"


def combine_units(table: Table, how: str) -> None:
    """A unit takes its time, its probabilities and all else from its first row."""
    if table.wanted.keys() & {"variance", "sd"}:
        raise InputError("Summaries have lost their units' rows, so --unit does not go with them.")
    if "unit" in table.wanted and not (table.paired or table.has_events):
        drop_crossed(table)
    if table.frame.is_empty():
        return
    frame, cells = table.frame, _cells(table)
    moments = moments_of(table, "time").to_physical().to_numpy() if "time" in table.wanted else None
    is_first = np.zeros(len(cells) + 1, bool)
    is_first[first_rows(cells, moments, cells.max() + 1)] = True
    rows = np.flatnonzero(is_first[:-1])
    if moments is not None:
        rows = rows[np.argsort(moments[rows], kind="stable")]

    own = cells[rows]

    def summed(values: pl.Series) -> Any:
        return gathered(np.bincount(cells, values.fill_null(0).to_numpy()), own)

    known = frame["reward"].is_not_null()
    sized = next((role for role in ("per", "trials") if role in table.wanted), None)
    top, is_counted = summed(frame["reward"]), how in ("mean", "rate") or not known.all()
    count = summed(known.cast(pl.Float64)) if is_counted else np.ones(len(rows))
    bottom = summed(frame[sized] * known) if sized else count
    with np.errstate(all="ignore"):
        value = 1.0 * (top != 0) if how == "any" else top / bottom if how == "mean" else top
    reward = pl.Series("reward", value).set(pl.Series(count == 0), None)
    table.frame = frame.drop("reward")[rows].with_columns(reward, pl.Series(PAID, top != 0))
    if how == "rate":
        table.frame = table.frame.with_columns(pl.Series(TOP, top), pl.Series(BOTTOM, bottom))
        linearise(table)
    shares = how in ("mean", "rate") and bool(((top >= 0) & (top <= bottom)).all())
    table.is_rate = shares and (bool((top == top.round()).all()) or not table.paired)
    table.notes += _how_combined(table, how, len(rows) < len(cells))
    table.wanted.pop("trials", None)


def _how_combined(table: Table, how: str, had_repeats: bool) -> list[Text]:
    unit = table.title("unit") if "unit" in table.wanted else Text("row")
    names = {"unit": unit, "reward": table.title("reward")}
    said = {
        "total": Text(
            "Each {unit} is one observation: the total of its rows of {reward}.", **names
        ),
        "mean": Text("Each {unit} is one observation: the mean of its rows of {reward}.", **names),
        "rate": Text("{reward} is a rate per row, and each {unit} is one observation.", **names),
        "any": Text(
            "Each {unit} is one observation: 1 if any of its rows of {reward} counts.", **names
        ),
    }
    notes = [said[how]] * (had_repeats or not table.paired)
    if "per" in table.wanted:
        notes = [
            Text(
                "Each mean is total {reward} over total {per}, and each {unit} is one observation.",
                per=table.title("per"),
                **names,
            )
        ]
    if table.nameless_units:
        notes.append(
            Text(
                "{n:,} rows have no {unit}, and each counts as one of its own. Remove them if they "
                "are not separate people.",
                n=table.nameless_units,
                unit=unit,
            )
        )
    return notes


def linearise(table: Table) -> None:
    """Rewards whose mean is the arm's ratio of sums, and whose variance is the delta method's."""
    if TOP not in table.frame:
        return
    known, arm = pl.col("reward").is_not_null(), [r for r in ("arm", "group") if r in table.wanted]
    top, bottom = pl.col(TOP), pl.col(BOTTOM)
    rate, usual = (top.sum() / bottom.sum()).over(arm), (bottom.sum() / known.sum()).over(arm)
    value = pl.when(known & (usual > 0)).then(rate + (top - rate * bottom) / usual)
    table.frame = table.frame.with_columns(reward=value)
