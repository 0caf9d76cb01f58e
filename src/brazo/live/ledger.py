"""A decision's life after it is made: it takes one reward, and closes exactly once."""

import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from brazo.live.record import CONCLUDED, Record

UNCOUNTED = "uncounted"  # the id of a forced or fallback arm
ID = re.compile(r"([0-9]{1,15})-([0-9a-f]{1,15})")
AT_ONCE = 5000  # decisions closed in one step, so that a backlog stalls no request
Row = tuple[Any, ...]  # arm, reward, vector, holdout, time


def settle(record: Record, now: float) -> bool:
    """Close decisions whose windows have ended. Returns whether more may be waiting."""
    counts, silence = record.counts, record.settings.silence
    if counts["settled"] == counts["decisions"]:
        return False
    query = (
        "SELECT arm, reward, vector, holdout, time FROM decisions "
        "WHERE experiment = ? AND number > ? ORDER BY number LIMIT ?"
    )
    ended, rows = [], record.sql.execute(query, [record.id, counts["settled"], AT_ONCE])
    for row in rows:
        if row[4] + record.settings.window > now:
            break
        ended.append(row)
    rows.close()
    silent = sum(row[1] is None for row in ended)
    counts["settled"] += len(ended)
    counts["silent"] += silent
    counts["closed"] += silent if silence == "missing" else len(ended)
    if ended and silence != "missing":
        _learn(record, [(r[0], silence if r[1] is None else r[1], *r[2:]) for r in ended], now)
    return len(ended) == AT_ONCE


def take_rewards(
    record: Record, rewards: Sequence[tuple[str | None, str | None, float]], now: float
) -> list[str]:
    """Each is (decision id, unit, value), with one of the first two."""
    answers, closing, counts = [], [], record.counts
    columns = "SELECT number, arm, reward, vector, holdout, time FROM decisions"
    for decision, unit, value in rewards:
        row = None
        if unit is not None:
            query = f"{columns} INDEXED BY units WHERE experiment = ? AND unit = ?"
            row = record.sql.execute(query, [record.id, unit]).fetchone()
        elif parts := ID.fullmatch(str(decision)):
            query = f"{columns} WHERE experiment = ? AND number = ? AND secret = ?"
            row = record.sql.execute(
                query, [record.id, int(parts[1]), int(parts[2], 16)]
            ).fetchone()
        if row is None:
            answer = "ignored" if decision == UNCOUNTED else "unknown"
        elif row[2] is not None:
            answer = "duplicate"
        elif row[0] <= counts["settled"] or row[5] + record.settings.window <= now:
            answer = "late"
        else:
            answer, query = (
                "accepted",
                "UPDATE decisions SET reward = ? WHERE experiment = ? AND number = ?",
            )
            record.sql.execute(query, [value, record.id, row[0]])
            closing.append((row[1], value, *row[3:]))
        counts["rewards" if answer == "accepted" else answer] += 1
        answers.append(answer)
    # Where silence has a value, learning a success early would favour the arm that answers sooner.
    if closing and record.settings.silence == "missing":
        counts["closed"] += len(closing)
        _learn(record, closing, now)
    return answers


def read_vectors(sql: Any, ids: Sequence[int]) -> dict[int, tuple[list[float], float | None]]:
    query = (
        "SELECT id, probabilities, centre FROM vectors WHERE id IN (SELECT value FROM json_each(?))"
    )
    return {
        id: (json.loads(text), centre) for id, text, centre in sql.execute(query, [json.dumps(ids)])
    }


def _learn(record: Record, rows: list[Row], now: float) -> None:
    arms, rewards, vectors, holdout, times = map(np.array, zip(*rows, strict=True))
    ids, which = np.unique(vectors, return_inverse=True)
    known, size = read_vectors(record.sql, ids.tolist()), len(record.arms)
    chances = np.array([known[id][0] + [0.0] * (size - len(known[id][0])) for id in ids])
    centres = np.array([known[id][1] for id in ids], dtype=float)
    record.sums.add(
        (arms, 1.0 * rewards, centres[which], holdout, times),
        chances[which],
        record.settings.half_life,
    )
    record.changed = True
    if record.verdict is None:
        _judge(record, now)


def _judge(record: Record, now: float) -> None:
    settings, rivals = record.settings, record.active()
    leader, (estimate, low, high) = record.sums.leader(
        rivals, -1.0 if settings.minimize else 1.0, settings.alpha
    )
    rivals[leader] = False
    if not rivals.any() or not ((high < 0) if settings.minimize else (low > 0))[rivals].all():
        return
    winner = record.arms[leader]
    differences = [
        {
            "arm": winner,
            "versus": record.arms[k],
            "estimate": estimate[k],
            "low": low[k],
            "high": high[k],
        }
        for k in np.flatnonzero(rivals)
    ]
    record.verdict = {
        "winner": winner,
        "time": now,
        "closed": record.counts["closed"],
        "differences": differences,
    }
    if settings.stop_on_verdict and record.state != CONCLUDED:
        record.state, record.winner = CONCLUDED, winner
