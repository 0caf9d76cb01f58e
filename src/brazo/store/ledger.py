"""A decision's life after it is made: it takes one reward, and closes.

Decisions close in the order in which they were made, so the verdict never depends on which rewards
come sooner. If the window is lengthened, or the clock proves to have been ahead, they are all
closed again from the start.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from brazo.store import contextual, verdicts
from brazo.store.evidence import Evidence, counted
from brazo.store.packing import MAIN
from brazo.store.record import Frontier, Record
from brazo.store.rows import ROW, Row, Rows

UNCOUNTED = "uncounted"  # the id of a forced or fallback arm
ID = re.compile(r"([0-9]{1,15})-([0-9a-f]{1,15})")
AT_ONCE = 5000  # decisions closed in one step, so that a backlog stalls no request
CLOCK_SLACK = 0.1  # of the window; a clock that goes back by less reopens nothing
CLOCK_PATIENCE = 60.0
Reward = tuple[str | None, str | None, float]


def settle(record: Record, most: int = AT_ONCE) -> bool:
    """Close the decisions that are ready. Returns whether more may be waiting."""
    _mind_the_clock(record)
    if record.now < record.frontier.due:
        return False
    frontier, counts = record.frontier, record.counts
    while True:
        look = next(iter(record.settings.looks[counts.get("looks", 0) :]), math.inf)
        rows, waiting = _ready(record, int(min(most, look - counts["closed"])))
        if rows:
            _close(record, rows)
        most -= len(rows)
        if counts["closed"] < look:
            break
        verdicts.take_look(record)
    if not most:
        return True
    frontier.due = math.inf if waiting is None else waiting.time + record.settings.window
    if frontier.moved == record.now or frontier.doubts_after is not None:
        verdicts.review(record)
    frontier.doubts_after = None
    return False


def settle_in_passing(record: Record, most: int = AT_ONCE) -> None:
    """As `settle`, but heavy traffic closes decisions by the second and not one at a time."""
    pace = 0.0 if record.settings.batched else min(1.0, record.settings.window / 100)
    if not 0 < record.now - record.frontier.moved < pace:
        settle(record, most)


def _mind_the_clock(record: Record) -> None:
    """Open the decisions again if they closed by a clock that was ahead.

    If some of them have not even been made by the present clock, it is more likely that this one is
    behind, so it must first keep that up for `CLOCK_PATIENCE` seconds.
    """
    frontier, now, window = record.frontier, record.now, record.settings.window
    if now >= max(frontier.time, frontier.expired + window) - CLOCK_SLACK * window:
        frontier.behind_since = None
        return
    if now < frontier.expired:
        frontier.behind_since = min(now, frontier.behind_since or now)
    if now >= frontier.expired or now - (frontier.behind_since or now) >= CLOCK_PATIENCE:
        start_again(record, now)


def start_again(record: Record, doubts_after: float) -> None:
    """Open every decision, so that all are closed and learned anew."""
    old, counts, learning = record.frontier, record.counts, record.learning
    record.frontier, record.changed = Frontier(doubts_after=doubts_after), True
    record.metrics[MAIN].evidence = Evidence.empty(len(record.arms))
    counts.update(closed=0, silent=0, looks=0)
    if record.verdict and record.settings.looks:
        verdicts.withdraw(record, "the looks are being taken again")
    if record.settings.leaves_out_silence:  # it learned each reward as it came, and nothing else
        return
    if "warm" in counts and (record.contextual or not learning.warm.count.any()):
        # The warm start cannot be told from what came after, so the policy keeps both.
        record.frontier.learned = max(
            old.learned or [], [old.time, old.number, counts["decisions"]]
        )
        return
    learning.forget()
    if record.contextual:
        contextual.forget(record)


def _ready(record: Record, most: int) -> tuple[list[Row], Row | None]:
    """The next decisions that can close, and the first that cannot."""
    now, window, early = record.now, record.settings.window, record.settings.leaves_out_silence
    query = (
        f"SELECT {ROW} FROM decisions WHERE experiment = ? AND (time, number) > (?, ?) "
        "ORDER BY time, number LIMIT ?"
    )

    def can_close(row: Row) -> bool:
        return now - row.time >= window or (early and row.reward is not None and row.time <= now)

    ready: list[Row] = []
    while size := min(16 + 8 * len(ready), most - len(ready)):  # mostly, only a few are ready
        after = ready[-1].place if ready else (record.frontier.time, record.frontier.number)
        rows = list(map(Row._make, record.sql.execute(query, [record.id, *after, size]).fetchall()))
        ready += (more := list(takewhile(can_close, rows)))
        if len(more) < size:
            return ready, next(iter(rows[len(more) :]), None)
    return ready, None


def _close(record: Record, rows: list[Row]) -> None:
    settings, frontier = record.settings, record.frontier
    silent = [row for row in rows if row.reward is None or (row.delay or 0) >= settings.window]
    expired = silent if settings.leaves_out_silence else rows
    frontier.time, frontier.number = rows[-1].place
    frontier.expired, frontier.moved = expired[-1].time if expired else frontier.expired, record.now
    record.counts["closed"] += len(rows)
    record.counts["silent"] += len(silent)
    arrays, record.changed = Rows.read(record.sql, rows, len(record.arms)), True
    record.evidence.close(arrays, settings)
    # Where silence has a value, learning a success early would favour the arm that answers sooner.
    if not settings.leaves_out_silence:
        if frontier.learned:
            _learn(record, [row for row in rows if not frontier.was_learned(row)])
        else:
            _learn(record, rows, arrays)


def _learn(record: Record, rows: list[Row], arrays: Rows | None = None) -> None:
    if not (taught := [row for row in rows if not row.holdout]):
        return
    settings, record.changed = record.settings, True
    arrays = arrays or Rows.read(record.sql, rows, len(record.arms))
    arrays = replace(arrays, reward=counted(arrays, settings))[arrays.holdout == 0]
    record.learning.add(arrays, settings.binary, settings.half_life, record.now)
    if record.contextual:
        rewards = zip(taught, arrays.reward.tolist(), strict=True)
        contextual.teach(record, [(row.arm, reward, row.context) for row, reward in rewards])


def take_rewards(record: Record, rewards: Sequence[Reward]) -> list[str]:
    """Each is (decision id, unit, value), with one of the first two. A late one is kept too."""
    _mind_the_clock(record)
    counts, window = record.counts, record.settings.window
    found, answers, taken = _rewarded(record, rewards), [], dict[int, Row]()
    for decision, unit, value in rewards:
        if not (row := found.get(decision if unit is None else (unit,))):
            answer = "ignored" if decision == UNCOUNTED else "unknown"
        elif (row := taken.get(row.number, row)).reward is not None:
            answer = "duplicate"
        else:
            delay = max(record.now - row.time, window * record.frontier.has_passed(row))
            taken[row.number] = row._replace(reward=value, delay=delay)
            answer = "late" if delay >= window else "accepted"
            counts["late_by_arm"][row.arm] += answer == "late"
        counts["rewards" if answer == "accepted" else answer] += 1
        answers.append("late" if row and (row.delay or 0) >= window else answer)
    query = "UPDATE decisions SET reward = ?, delay = ? WHERE experiment = ? AND number = ?"
    record.sql.execute_many(query, [(r.reward, r.delay, record.id, n) for n, r in taken.items()])
    on_time = [row for row in taken.values() if (row.delay or 0) < window]
    if late := [row for row in taken.values() if record.frontier.has_passed(row)]:
        arrays, record.changed = Rows.read(record.sql, late, len(record.arms)), True
        record.evidence.note_arrivals(arrays, record.settings)
        if record.verdict and record.frontier.doubts_after is None:
            verdicts.review(record)
    if on_time and record.settings.leaves_out_silence:
        _learn(record, on_time)
        record.frontier.due = -math.inf
        settle_in_passing(record, max(AT_ONCE, 2 * len(on_time)))
    return answers


def _rewarded(record: Record, rewards: Sequence[Reward]) -> dict[object, Row]:
    """The decisions that they may name, by id and by (unit,)."""
    numbers = [int(m[1]) for decision, _, _ in rewards if (m := ID.fullmatch(str(decision)))]
    units = [unit for _, unit, _ in rewards if unit is not None]
    found: dict[object, Row] = {}
    for key, values in (("number", numbers), ("unit", units)):
        for secret, unit, *stored in record.sql.find(
            f"secret, unit, {ROW}", "decisions", key, values, record.id
        ):
            row = Row._make(stored)
            found[f"{row.number}-{secret:x}"] = found[unit,] = row
    return found


def lengthen_window(record: Record, window: float) -> None:
    old, counts = record.settings.window, record.counts
    record.settings = replace(record.settings, window=window)
    counts["windows"] = [*counts.get("windows", ()), old]
    record.note("window lengthened", before=old, after=window)
    start_again(record, -math.inf)
    query = (
        f"SELECT {ROW} FROM decisions WHERE experiment = ? AND number > ? AND number <= ? "
        "AND delay >= ? AND delay < ?"
    )
    for first in range(0, counts["decisions"] if counts["late"] else 0, 20 * AT_ONCE):
        found = record.sql.execute(query, [record.id, first, first + 20 * AT_ONCE, old, window])
        rows = list(map(Row._make, found.fetchall()))
        if record.settings.leaves_out_silence:
            _learn(record, rows)
        for row in rows:
            counts["late_by_arm"][row.arm] -= 1
        counts.update(late=counts["late"] - len(rows), rewards=counts["rewards"] + len(rows))
