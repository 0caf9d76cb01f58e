"""Replays an experiment's export, by the question that it carries."""

import msgspec
import numpy as np
import polars as pl

from brazo._base.chunking import chunks
from brazo._base.errors import InputError
from brazo.analysis.findings import Findings
from brazo.analysis.live import LiveMetric, replayed, together
from brazo.logs.exported import POSITION, QUESTION, SECONDS, STORED, reading_column
from brazo.logs.log import LATE_REWARD, WITHOUT_REPEATS
from brazo.logs.reading import read_probabilities
from brazo.stats.blocks import READINGS, Blocks
from brazo.stats.inquiry import MAIN, Inquiry
from brazo.tables.table import Table

CELLS_AT_ONCE = 2**20


def inquiry_in(results: Table) -> Inquiry | None:
    """None unless the table is one experiment's export, with its question."""
    if not {QUESTION, POSITION, SECONDS} <= results.wanted.keys():
        return None
    cells = results.frame[QUESTION].cast(pl.String).drop_nulls()
    if len(texts := cells.filter(cells != "").unique()) != 1:
        return None
    try:
        return msgspec.json.decode(texts[0], type=Inquiry)
    except msgspec.MsgspecError as error:
        raise InputError(
            f"{results.source}: the column {QUESTION} cannot be read ({error!s:.200}). Export the "
            "experiment again, or delete that column."
        ) from None


def replayed_export(results: Table, inquiry: Inquiry) -> Findings:
    table = results.with_rows(results.frame)
    for role in (POSITION, SECONDS):
        table.parse_numbers(role, fractions=True)
        table.require(pl.col(role).is_not_null(), role, "is blank")
    table.require(pl.col(POSITION).is_first_distinct(), POSITION, "is there twice")
    table.require(pl.col(POSITION).is_between(1, inquiry.closed), POSITION, "is out of range")
    names = pl.col("arm").cast(pl.String)
    table.require(names.is_in(inquiry.arms).fill_null(False), "arm", "is not one of the arms")
    table.frame = table.frame.sort(POSITION)
    arms = table.frame.select(names.cast(pl.Enum(inquiry.arms)).to_physical()).to_series()
    offered = [
        read_probabilities(table, _role(table, "probability of", a), 0.0) for a in inquiry.arms
    ]
    probabilities, played = np.stack(offered, axis=1), arms.to_numpy().astype(np.intp)
    own = probabilities[np.arange(len(played)), played]
    table.require(pl.lit(pl.Series(own > 0)), "arm", "has the probability 0")
    ends, times = inquiry.looks.ends(inquiry.closed), table.frame[SECONDS].to_numpy()
    sizes = ends[np.searchsorted(ends, table.frame[POSITION].to_numpy())]
    periods = inquiry.looks.periods(times)
    # Each part holds whole looks, and is small enough for its working arrays.
    firsts = [rows.start for rows in chunks(len(sizes), CELLS_AT_ONCE // len(inquiry.arms))]
    edges = np.unique([*np.searchsorted(sizes, sizes[firsts]), len(sizes)]).tolist()
    each: dict[str, LiveMetric] = {}
    for name in inquiry.order:
        binary = inquiry.metrics[name].design.binary
        readings = _readings(table, name, binary)
        parts = []
        for rows in map(slice, edges, edges[1:], strict=False):
            decisions = sizes[rows], periods[rows], times[rows], played[rows], probabilities[rows]
            parts.append(Blocks.of(*decisions, [rewards[rows] for rewards in readings], binary))
        blocks = Blocks.joined(parts, len(inquiry.arms), inquiry.paired, binary)
        each[name] = replayed(inquiry, name, blocks, each)
    return together(list(inquiry.metrics), each)


def _role(table: Table, kind: str, name: str) -> str:
    if (role := f"{kind} {name}") not in table.wanted:
        raise InputError(
            f"{table.source} has lost its column for {name!r}. Export the experiment again, or "
            f"delete the column {QUESTION}."
        )
    return role


def _readings(table: Table, name: str, binary: bool) -> list[np.ndarray]:
    """The rewards that count, those with the late ones, and those without possible retries."""

    def numbers(role: str) -> np.ndarray:
        table.parse_numbers(role, fractions=True)
        if binary:
            table.require(pl.col(role).is_in([0.0, 1.0]).fill_null(True), role, "is not 0 or 1")
        return table.frame[role].to_numpy()

    if name == MAIN:
        counted = numbers("reward")
        others = (
            numbers(r) if r in table.wanted else counted for r in (LATE_REWARD, WITHOUT_REPEATS)
        )
        return [counted, *(np.where(np.isnan(each), counted, each) for each in others)]
    shown = numbers(_role(table, STORED, name))
    roles = (f"{STORED} {reading_column(name, reading)}" for reading in READINGS)
    return [numbers(role) if role in table.wanted else shown for role in roles]
