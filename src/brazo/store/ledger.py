"""A decision's life after it is made: it takes its rewards, and closes.

Decisions close in the order in which they were made, so the verdict never depends on which rewards
come sooner. If the window is lengthened, or the clock proves to have been ahead, they are all
closed again from the start.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from brazo.store import contextual, timeline, verdicts
from brazo.store.evidence import Evidence, counted
from brazo.store.record import Frontier, Record
from brazo.store.rows import FORGOTTEN_REWARDS, ROW, Row, Rows, arrivals_of
from brazo.store.settings import MAIN

UNCOUNTED = "uncounted"  # the id of a forced or fallback arm
AT_ONCE = 5000  # decisions closed in one step, so that a backlog stalls no request
CLOCK_SLACK = 0.1  # of the window; a clock that goes back by less reopens nothing
CLOCK_PATIENCE = 60.0


def settle(record: Record, most: int = AT_ONCE) -> bool:
    """Close the decisions that are ready. Returns whether more may be waiting."""
    mind_the_clock(record)
    if record.now >= record.counts.get("relearn_at", math.inf):
        del record.counts["relearn_at"]
        start_again(record, math.inf)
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
    if frontier.moved == record.now:
        timeline.mark(record)
    frontier.doubts_after = None
    return False


def settle_in_passing(record: Record, most: int = AT_ONCE) -> None:
    """As `settle`, but heavy traffic closes decisions by the second and not one at a time."""
    pace = 0.0 if record.settings.batched else min(1.0, record.settings.window / 100)
    if not 0 < record.now - record.frontier.moved < pace:
        settle(record, most)


def mind_the_clock(record: Record) -> None:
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
    for sums in record.metrics.values():
        sums.evidence = Evidence.empty(len(record.arms))
    counts.update(closed=0, silent=0, looks=0, left_out={})
    if record.verdict and record.settings.looks:
        verdicts.withdraw(record, "the looks are being taken again")
    if record.closes_early:  # it learned each reward as it came, and nothing else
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
    now, window, early = record.now, record.settings.window, record.closes_early
    query = (
        f"SELECT {ROW} FROM decisions WHERE experiment = ? AND (time, number) > (?, ?) "
        "ORDER BY time, number LIMIT ?"
    )

    def can_close(row: Row) -> bool:
        answered = row.reward is not None or row.forgotten
        return now - row.time >= window or (early and answered and row.time <= now)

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
    (frontier.time, frontier.number), frontier.moved = rows[-1].place, record.now
    record.counts["closed"] += len(rows)
    if forgotten := [record.arms[row.arm] for row in rows if row.rewards == FORGOTTEN_REWARDS]:
        record.counts["left_out"] = Counter(record.counts.get("left_out")) + Counter(forgotten)
        if not (rows := [row for row in rows if not row.forgotten]):
            return
    arrays, record.changed = _arrays(record, rows), True
    silent = np.flatnonzero(np.isnan(arrays[MAIN].reward))
    expired = [rows[k] for k in silent[-1:]] if record.closes_early else rows
    frontier.expired = expired[-1].time if expired else frontier.expired
    record.counts["silent"] += len(silent)
    for name, own in settings.by_metric.items():
        record.metrics[name].evidence.close(arrays[name], own, record.contextual and name == MAIN)
        record.metrics[name].evidence.note_arrivals(arrivals_of(rows, name, own), own)
    # Where more may come, learning a success early would favour the arm that answers sooner.
    if not record.closes_early:
        if frontier.learned:
            _learn(record, [row for row in rows if not frontier.was_learned(row)])
        else:
            _learn(record, rows, arrays[MAIN])


def _arrays(record: Record, rows: Sequence[Row]) -> dict[str, Rows]:
    return Rows.read(record.sql, rows, len(record.arms), record.settings)


def _lessons(record: Record, arrays: Rows) -> Rows:
    rewards = counted(arrays.reward, record.settings)
    return replace(arrays, reward=rewards)[(arrays.holdout == 0) & ~np.isnan(rewards)]


def _learn(record: Record, rows: list[Row], arrays: Rows | None = None) -> None:
    if not rows or not len(lessons := _lessons(record, arrays or _arrays(record, rows)[MAIN])):
        return
    settings, record.changed = record.settings, True
    record.learning.add(lessons, settings.binary, settings.half_life, record.now)
    if record.contextual:
        contexts = {row.number: row.context for row in rows}
        taught = zip(lessons.arm.tolist(), lessons.reward.tolist(), lessons.number, strict=True)
        contextual.teach(record, [(arm, reward, contexts[key]) for arm, reward, key in taught])


def rewarded(record: Record, before: list[Row], after: list[Row]) -> None:
    """Take account of new rewards, given their decisions as they were and as they are."""
    early = record.closes_early
    if early and any(row.rewards and len(row.received()) > 1 for row in after):
        record.counts["several"] = True  # from now on, each decision waits out its window
        start_again(record, -math.inf)
        return
    pairs = [
        pair for pair in zip(before, after, strict=True) if record.frontier.has_passed(pair[0])
    ]
    if pairs:
        _revise(record, *zip(*pairs, strict=True))
    if early:
        _learn(record, after)
        record.frontier.due = -math.inf
        settle_in_passing(record, max(AT_ONCE, 2 * len(after)))


def _revise(record: Record, before: Sequence[Row], after: Sequence[Row]) -> None:
    """Closed decisions have had rewards that are late, or that came with the time they happened."""
    old, new, record.changed = _arrays(record, before), _arrays(record, after), True
    for name, own in record.settings.by_metric.items():
        record.metrics[name].evidence.revise(old[name], new[name], own)
        record.metrics[name].evidence.note_arrivals(arrivals_of(after, name, own, before), own)
    was, now = old[MAIN].reward, new[MAIN].reward
    if (moved := ~np.isnan(now) & (was != now)).any():
        record.counts["silent"] -= int(np.isnan(was[moved]).sum())
        if not record.closes_early:
            _relearn(record, old[MAIN][moved], new[MAIN][moved])
    if (record.verdict or record.settings.guardrails) and record.frontier.doubts_after is None:
        verdicts.review(record)


def _relearn(record: Record, old: Rows, new: Rows) -> None:
    settings = record.settings
    record.learning.remove(_lessons(record, old), settings.half_life)
    record.learning.add(_lessons(record, new), settings.binary, settings.half_life, record.now)
    if record.contextual:  # its model cannot unlearn, so it starts again once the news has come in
        record.counts.setdefault("relearn_at", record.now + settings.window)


def lengthen_window(record: Record, window: float) -> None:
    old, counts = record.settings.window, record.counts
    record.settings = replace(record.settings, window=window)
    counts["windows"] = [*counts.get("windows", ()), old]
    record.note("window lengthened", before=old, after=window)
    start_again(record, -math.inf)
    query = (
        f"SELECT {ROW} FROM decisions WHERE experiment = ? AND number > ? AND number <= ? "
        "AND (delay >= ? OR rewards IS NOT NULL)"
    )
    for first in range(0, counts["decisions"] if counts["late"] else 0, 20 * AT_ONCE):
        found = record.sql.execute(query, [record.id, first, first + 20 * AT_ONCE, old]).fetchall()
        rows = [
            row
            for row in map(Row._make, found)
            for each in row.received()
            if old <= (each.delay or 0) < window
        ]
        if record.closes_early:
            _learn(record, rows)
        for row in rows:
            counts["late_by_arm"][row.arm] -= 1
        counts.update(late=counts["late"] - len(rows), rewards=counts["rewards"] + len(rows))
