"""Makes a batch of decisions inside one transaction."""

import json
import os
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from brazo.context.encoder import Context
from brazo.stats.allocation import block_counts
from brazo.store import ledger, rollout
from brazo.store.allocation import Vector
from brazo.store.record import PAUSED, Record
from brazo.store.rows import read_vectors
from brazo.store.state import NEVER

DRAWN = "arm, vector, holdout"
RESERVING = (
    "ON CONFLICT (experiment, unit) DO UPDATE SET arm = excluded.arm, vector = excluded.vector, "
    "holdout = excluded.holdout"
)


class Decision(NamedTuple):
    """`reason` is "drawn" or "holdout"; or else "forced", "paused", "full", "concluded",
    "unexposed", "unavailable" or "prefetched", and then nothing is learned from it.
    """

    id: str
    arm: str
    probability: float
    probabilities: dict[str, float]
    reason: str


def uncounted(record: Record, arm: int, reason: str) -> Decision:
    probabilities = {name: float(k == arm) for k, name in enumerate(record.arms)}
    return Decision(ledger.UNCOUNTED, record.arms[arm], 1.0, probabilities, reason)


def serve(
    record: Record,
    requests: list[tuple[str | None, Context | None]],
    offered: tuple[bool, ...],
    vector_for: Callable[[bool, Context | None], Vector],
    generator: np.random.Generator,
    prefetch: bool,
) -> list[Decision]:
    """`vector_for` takes whether the unit is held out, and its context.

    A prefetch stores no context, since the unit may never see its arm.
    """
    served, arms, id, frontier = record.state.served, record.arms, record.id, record.state.frontier
    now, settings, by_arm = max(record.now, frontier.place[0]), record.settings, record.state.by_arm
    each_time = record.contextual or settings.batched
    known, reserved, by_vector = _earlier(
        record, [unit for unit, _ in requests if unit is not None]
    )
    luck, limited = generator.random((len(requests), 2)).tolist(), rollout.exposure(record) < 1
    secrets = memoryview(os.urandom(8 * len(requests))).cast("Q")
    vectors: dict[int, Vector] = {}
    decisions, new, reservations, bystanders = [], [], [], []
    most = settings.horizon or NEVER
    for (unit, context), (u, v), secret in zip(requests, luck, secrets, strict=True):
        if not (row := known.get(unit)):
            if record.stage == PAUSED:
                bystanders.append(unit)
                decisions.append(uncounted(record, fallback(record, offered), PAUSED))
                continue
            if served.decisions >= most:
                decisions.append(uncounted(record, fallback(record, offered), "full"))
                continue
            if limited and not rollout.is_exposed(record, unit, generator.random()):
                decisions.append(uncounted(record, fallback(record, offered), "unexposed"))
                continue
            if context and not prefetch:
                context = record.admit(context)
            if not (drawn := reserved.get(unit)) or not offered[drawn[0]]:
                held = int(v < record.settings.holdout)
                if held not in vectors or each_time:
                    vectors[held] = vector_for(bool(held), context)
                    by_vector[vectors[held].id] = vectors[held].by_name
                drawn = bisect_right(vectors[held].edges, u), vectors[held].id, held
                if settings.blocks and not prefetch and offered == record.offered():
                    drawn = _from_block(record, generator), *drawn[1:]
                if prefetch and unit is not None:
                    reserved[unit] = drawn
                    reservations.append((id, unit, *drawn))
            if prefetch:
                decisions.append(uncounted(record, drawn[0], "prefetched"))
                continue
            served.decisions += 1
            by_arm[drawn[0]].served += 1
            row = (served.decisions, secret >> 4, *drawn)
            text = json.dumps(context, separators=(",", ":")) if context else None
            new.append((id, unit, now, text, *row))
            if unit is not None:
                known[unit] = row
        number, secret, arm, vector, held = row
        if offered[arm]:
            probabilities, name, reason = (
                by_vector[vector],
                arms[arm],
                "holdout" if held else "drawn",
            )
            decisions.append(
                Decision(f"{number}-{secret:x}", name, probabilities[name], probabilities, reason)
            )
        else:  # the unit keeps its arm for later, and sees another for now
            decisions.append(uncounted(record, fallback(record, offered), "unavailable"))
    record.sql.insert(f"decisions (experiment, unit, time, context, number, secret, {DRAWN})", new)
    record.sql.insert(f"reservations (experiment, unit, {DRAWN})", reservations, RESERVING)
    note_bystanders(record, bystanders)
    if reservations:
        served.has_reservations = True
    if new:
        frontier.due = min(frontier.due, now + record.settings.window)
        if len(new) == served.decisions:
            served.started = now
    return decisions


def note_bystanders(record: Record, units: Sequence[str | None]) -> None:
    rows = [(record.id, unit) for unit in units if unit is not None]
    record.sql.insert("bystanders", rows, "ON CONFLICT DO NOTHING")


def fallback(record: Record, offered: tuple[bool, ...]) -> int:
    arm = record.number_of(record.serving)
    return arm if offered[arm] else offered.index(True)


def _from_block(record: Record, generator: np.random.Generator) -> int:
    batch = record.state.served.batch
    assert batch
    if batch.left is None:
        size = batch.end - record.state.served.decisions
        batch.left = block_counts(np.array(batch.split), size, generator).tolist()
    arm = bisect_right([*accumulate(batch.left)], generator.integers(sum(batch.left)))
    batch.left[arm] -= 1
    return arm


def _earlier(
    record: Record, units: list[str]
) -> tuple[dict[Any, Any], dict[Any, Any], dict[int, Any]]:
    """These units' decisions and reservations, and the probabilities behind them."""
    decided = record.sql.find(
        f"unit, number, secret, {DRAWN}", "decisions", "unit", units, record.id
    )
    wanted = units if record.state.served.has_reservations else []
    reserved = record.sql.find(f"unit, {DRAWN}", "reservations", "unit", wanted, record.id)
    ids = list({row[-2] for row in decided + reserved})
    vectors = read_vectors(record.sql, ids, len(record.arms))
    return (
        {row[0]: row[1:] for row in decided},
        {row[0]: row[1:] for row in reserved},
        {
            id: dict(zip(record.arms, probabilities, strict=True))
            for id, probabilities in vectors.items()
        },
    )
