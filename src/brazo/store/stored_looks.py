"""Each metric's blocks of sums, stored with a row for each look.

A row depends only on the decisions between two looks. It is never patched: when one of their
rewards changes, it is marked stale and summed again from them.
"""

import json
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np

from brazo.stats.arrivals import DOUBLINGS, Arrivals
from brazo.stats.blocks import Blocks, Moments
from brazo.stats.looks import Looks
from brazo.store.record import Record
from brazo.store.rows import Row, Rows, arrivals_of, counted
from brazo.store.state import START, Place

OWN = "FROM looks WHERE experiment = ? AND metric = ?"
COLUMNS = "experiment, metric, time, number, after, size, stale, layout, blocks, extras"
ROW_COST = 20  # reading a decision costs about as much as summing it for this many arms


@dataclass
class Extras:
    """Sums by arm that only a store needs."""

    arrivals: Arrivals
    times: np.ndarray  # of the decisions
    silent: np.ndarray  # decisions with no reward
    held_out: np.ndarray
    held_out_total: np.ndarray

    ROWS = 2 * len(DOUBLINGS) + 4

    @classmethod
    def of(cls, table: np.ndarray) -> Self:
        count, gain = np.split(table[:-4], 2)
        return cls(Arrivals(count, gain), *table[-4:])


class Span(NamedTuple):
    """The decisions between two looks, by their positions in the order of closing."""

    after: int
    size: int


def delete_all(record: Record) -> None:
    record.sql.execute("DELETE FROM looks WHERE experiment = ?", [record.id])


def mark_stale(record: Record, metric: str, places: list[Place]) -> None:
    """The next review sums the looks of those decisions again. `places` is in order."""
    query = f"SELECT time, number {OWN} AND (time, number) >= (?, ?) ORDER BY time, number LIMIT 1"
    change = (
        "UPDATE looks SET stale = ? WHERE experiment = ? AND metric = ? AND time = ? "
        "AND number = ? AND stale = 0"
    )
    first, own = 0, [record.id, metric]
    while first < len(places):
        if not (look := record.sql.execute(query, [*own, *places[first]]).fetchone()):
            return
        record.sql.execute(change, [record.state.review.number + 1, *own, *look])
        first = bisect_right(places, tuple(look), first)


def place_at(record: Record, metric: str, size: int) -> Place:
    """Of the last decision in the look of that size."""
    query = f"SELECT time, number {OWN} AND size = ?"
    found = record.sql.execute(query, [record.id, metric, size]).fetchone()
    return (found[0], found[1]) if found else START


def refresh(record: Record, metric: str, looks: Looks, budget: int) -> tuple[int, bool]:
    """Sum the looks of the present review that are stale or absent, until the budget is spent.

    Returns what that cost, and whether it is done.
    """
    review, own = record.state.review, [record.id, metric]
    ends = looks.ends(review.closed).tolist()
    wanted = list(zip([0, *ends], ends, strict=False))
    query = f"SELECT after, size, stale, time, number {OWN}"
    stored = {(row[0], row[1]): row[2:] for row in record.sql.execute(query, own).fetchall()}
    unwanted = stored.keys() - set(wanted)
    _delete(record, metric, [stored.pop(span)[1:] for span in unwanted])
    places = {size: (time, number) for (_, size), (_, time, number) in stored.items()}
    lacking = [Span(*s) for s in wanted if s not in stored or 0 < stored[s][0] <= review.number]
    cost, each = 0, ROW_COST + len(record.arms)
    for spans in _runs(lacking, budget // each):
        if cost >= budget:
            return cost, False
        _delete(record, metric, [places[span.size] for span in spans if span.size in places])
        rows = record.rows_after(places.get(spans[0].after, START), spans[-1].size - spans[0].after)
        _store(record, metric, looks, spans, rows)
        places[spans[-1].size] = rows[-1].place
        cost += each * len(rows)
    return cost, True


def _delete(record: Record, metric: str, places: Sequence[Place]) -> None:
    query = f"DELETE {OWN} AND time = ? AND number = ?"
    record.sql.execute_many(query, [(record.id, metric, *place) for place in places])


def _runs(spans: list[Span], most: int) -> Iterator[list[Span]]:
    """Spans that follow each other, with at most so many decisions unless one alone has more."""
    run: list[Span] = []
    for span in spans:
        if run and (span.after != run[-1].size or span.size - run[0].after > most):
            yield run
            run = []
        run.append(span)
    if run:
        yield run


def _store(record: Record, metric: str, looks: Looks, spans: list[Span], rows: list[Row]) -> None:
    ends, first = np.array([span.size for span in spans]), spans[0].after
    which = np.searchsorted(ends, first + 1 + np.arange(len(rows)))  # each decision's look
    kept = [k for k, row in enumerate(rows) if record.counts(row)]
    layout, blocks, extras = "", [b""] * len(spans), [b""] * len(spans)
    if kept:
        own, counting = record.settings.of(metric), [rows[k] for k in kept]
        arrays = Rows.read(record.sql, counting, len(record.arms), metric, own)
        readings = arrays.reward, arrays.with_late, arrays.without_repeats
        summed = Blocks.of(
            ends[which[kept]],
            looks.periods(arrays.time),
            arrays.time,
            arrays.arm,
            arrays.probabilities,
            [counted(rewards, own) for rewards in readings],
            own.binary,
        )
        layout = json.dumps([summed.paired.tolist(), list(summed.readings)])
        table = _as_records(summed, own.binary)
        blocks = [part.tobytes() for part in np.split(table, summed.size.searchsorted(ends[1:]))]
        sums = _extras(record, metric, counting, arrays, which[kept], len(spans), summed.paired)
        extras = [part.tobytes() for part in sums]
    stored = [
        (record.id, metric, *rows[span.size - first - 1].place, *span, 0, layout, *packed)
        for span, *packed in zip(spans, blocks, extras, strict=True)
    ]
    record.sql.insert(f"looks ({COLUMNS})", stored)


def _extras(
    record: Record,
    metric: str,
    rows: list[Row],
    arrays: Rows,
    which: np.ndarray,
    looks: int,
    offered: np.ndarray,
) -> np.ndarray:
    """For each look, the table that `Extras.of` reads."""
    own, size = record.settings.of(metric), looks * len(offered)
    cells = which * len(offered) + offered.searchsorted(arrays.arm)
    rewards = counted(arrays.reward, own)
    held = (arrays.holdout > 0) & ~np.isnan(rewards)
    terms = arrays.time, np.isnan(arrays.reward), held, np.where(held, rewards, 0.0)
    row, delays, gains = arrivals_of(rows, metric, own)
    arrivals = Arrivals.of(cells[row], delays / record.settings.window, gains, size)
    table = np.vstack(
        [arrivals.count, arrivals.gain, *(np.bincount(cells, t, size) for t in terms)]
    )
    return table.reshape(Extras.ROWS, looks, len(offered)).swapaxes(0, 1).astype("<f8")


def _record_type(arms: int, readings: Sequence[str], binary: bool) -> np.dtype[Any]:
    """A block as it is stored. Its parts are in the order of their declaration."""
    empty = Moments.empty(0, arms, arms, binary)
    moments = [(each.name, "<f8", getattr(empty, each.name).shape[1:]) for each in fields(empty)]
    times = [("size", "<i8"), ("first_time", "<f8"), ("last_time", "<f8")]
    return np.dtype([*times, *((reading, moments) for reading in readings)])


def _as_records(blocks: Blocks, binary: bool) -> np.ndarray:
    table = np.empty(len(blocks), _record_type(len(blocks.paired), list(blocks.readings), binary))
    table["size"], table["first_time"] = blocks.size, blocks.first_time
    table["last_time"] = blocks.last_time
    for reading, moments in blocks.readings.items():
        for name, values in vars(moments).items():
            table[reading][name] = values
    return table


def load(record: Record, metric: str, paired: np.ndarray) -> tuple[Blocks, Extras]:
    binary, alike = record.settings.of(metric).binary, defaultdict(list)
    query = f"SELECT layout, blocks, extras {OWN} AND layout <> '' ORDER BY time, number"
    for layout, *packed in record.sql.execute(query, [record.id, metric]).fetchall():
        alike[layout].append(packed)
    parts, sums = [], np.zeros((Extras.ROWS, len(record.arms)))
    for layout, packed in alike.items():
        arms, readings = json.loads(layout)
        blocks, extras = map(b"".join, zip(*packed, strict=True))
        table = np.frombuffer(blocks, _record_type(len(arms), readings, binary))
        moments = {
            name: Moments(*(table[name][each.name] for each in fields(Moments)))
            for name in readings
        }
        times = table["first_time"], table["last_time"]
        parts.append(Blocks(table["size"], *times, moments, np.array(arms)))
        sums[:, arms] += np.frombuffer(extras, "<f8").reshape(-1, Extras.ROWS, len(arms)).sum(0)
    return Blocks.joined(parts, len(record.arms), paired, binary), Extras.of(sums)
