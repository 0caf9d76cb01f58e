"""A decision's life after it is made: it takes one reward, and closes exactly once."""

import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from brazo.live.database import Sql
from brazo.live.personal import teach
from brazo.live.record import CONCLUDED, Record

UNCOUNTED = "uncounted"  # the id of a forced or fallback arm
ID = re.compile(r"([0-9]{1,15})-([0-9a-f]{1,15})")
AT_ONCE = 5000  # decisions closed in one step, so that a backlog stalls no request
ROW = "arm, reward, vector, holdout, time, context"
Row = tuple[Any, ...]
Reward = tuple[str | None, str | None, float]


def settle(record: Record, now: float) -> bool:
    """Close decisions whose windows have ended. Returns whether more may be waiting."""
    counts, silence = record.counts, record.settings.silence
    if counts["settled"] == counts["decisions"]:
        return False
    query = (
        f"SELECT {ROW} FROM decisions WHERE experiment = ? AND number > ? ORDER BY number LIMIT ?"
    )
    ended: list[Row] = []
    while size := min(1 + 8 * len(ended), AT_ONCE - len(ended)):  # mostly, none or few have ended
        rows = record.sql.execute(query, [record.id, counts["settled"] + len(ended), size])
        more = [row for row in rows.fetchall() if row[4] + record.settings.window <= now]
        ended += more
        if len(more) < size:
            break
    silent = sum(row[1] is None for row in ended)
    counts["settled"] += len(ended)
    counts["silent"] += silent
    counts["closed"] += silent if silence == "missing" else len(ended)
    if ended and silence != "missing":
        _learn(record, [(r[0], silence if r[1] is None else r[1], *r[2:]) for r in ended], now)
    return len(ended) == AT_ONCE


def take_rewards(record: Record, rewards: Sequence[Reward], now: float) -> list[str]:
    """Each is (decision id, unit, value), with one of the first two."""
    answers, closing, counts = [], [], record.counts
    found, accepted = _rewarded(record, rewards), {}
    for decision, unit, value in rewards:
        number, row = found.get(decision if unit is None else (unit,), (0, ()))
        if not row:
            answer = "ignored" if decision == UNCOUNTED else "unknown"
        elif row[1] is not None or number in accepted:
            answer = "duplicate"
        elif number <= counts["settled"] or row[4] + record.settings.window <= now:
            answer = "late"
        else:
            answer, accepted[number] = "accepted", value
            closing.append((row[0], value, *row[2:]))
        counts["rewards" if answer == "accepted" else answer] += 1
        answers.append(answer)
    query = "UPDATE decisions SET reward = ? WHERE experiment = ? AND number = ?"
    record.sql.execute_many(query, [(value, record.id, n) for n, value in accepted.items()])
    # Where silence has a value, learning a success early would favour the arm that answers sooner.
    if closing and record.settings.silence == "missing":
        counts["closed"] += len(closing)
        _learn(record, closing, now)
    return answers


def _rewarded(record: Record, rewards: Sequence[Reward]) -> dict[Any, tuple[int, Row]]:
    """The decisions that they may name, by id and by (unit,)."""
    numbers = [int(m[1]) for decision, _, _ in rewards if (m := ID.fullmatch(str(decision)))]
    units = [unit for _, unit, _ in rewards if unit is not None]
    found: dict[Any, tuple[int, Row]] = {}
    for key, values in (("number", numbers), ("unit", units)):
        rows = record.sql.find(f"number, secret, unit, {ROW}", "decisions", key, values, record.id)
        for number, secret, unit, *row in rows:
            found[f"{number}-{secret:x}"] = found[unit,] = number, tuple(row)
    return found


def read_vectors(
    sql: Sql, ids: list[int], arms: int
) -> dict[int, tuple[list[float], float | None]]:
    """Probabilities and centre by id. Arms added since have 0."""
    rows = sql.find("id, probabilities, centre", "vectors", "id", ids)
    return {id: ([*json.loads(text), *[0.0] * arms][:arms], centre) for id, text, centre in rows}


def _learn(record: Record, rows: list[Row], now: float) -> None:
    arms, rewards, vectors, holdout, times = map(np.array, list(zip(*rows, strict=True))[:5])
    ids, which = np.unique(vectors, return_inverse=True)
    known = read_vectors(record.sql, ids.tolist(), len(record.arms))
    chances = np.array([known[id][0] for id in ids])
    centres = np.array([known[id][1] for id in ids], dtype=float)
    record.sums.add(
        (arms, 1.0 * rewards, centres[which], holdout, times),
        chances[which],
        record.settings.half_life,
    )
    record.changed = True
    if record.personal:  # the arms then serve different people, so no one of them wins
        teach(record, [(row[0], row[1], row[5]) for row in rows if not row[3]])
    elif record.verdict is None:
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
