"""Which decisions the policy has learned from.

Where a decision may get more rewards, it is learned as it closes, since learning a success early
would favour the arm that answers sooner. Otherwise each reward is learned as it comes.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from brazo.stats.inquiry import MAIN
from brazo.store import contextual
from brazo.store.record import Record
from brazo.store.rows import Row, Rows, counted
from brazo.store.state import END, Place


def closing(record: Record, rows: list[Row]) -> None:
    """These are about to close. A policy that is up to date need not read them again."""
    taught = record.state.taught
    if taught.up_to == record.state.frontier.place and not record.closes_early:
        _learn(record, rows)
        taught.up_to = rows[-1].place


def catch_up(record: Record, most: int) -> bool:
    """Returns whether more is waiting."""
    taught, model = record.state.taught, record.state.model
    if model and model.relearn_at is not None and record.now >= model.relearn_at:
        model.relearn_at = None
        start_again(record)
    goal = END if record.closes_early else record.state.frontier.place
    if taught.up_to >= goal:
        return False
    rows = record.rows_after(taught.up_to, most, goal)
    _learn(record, rows)
    taught.up_to = rows[-1].place if len(rows) == most else goal
    return len(rows) == most


def start_again(record: Record, after: Place | None = None) -> None:
    """Forget all but the warm start, and learn anew, from after that place if one is given."""
    taught, learning, record.changed = record.state.taught, record.learning, True
    if taught.warm is not None and (record.contextual or not learning.warm.count.any()):
        # The warm start cannot be told from what came after, so the policy keeps both.
        if not record.closes_early:
            taught.up_to = min(taught.up_to, (record.now, record.state.served.decisions))
        return
    taught.after = taught.up_to = taught.after if after is None else after
    learning.forget()
    if record.contextual:
        contextual.forget(record)


def revise(record: Record, before: Sequence[Row], after: Sequence[Row]) -> None:
    taught, settings = record.state.taught, record.settings
    changed = [
        (old, new)
        for old, new in zip(before, after, strict=True)
        if taught.after < old.place <= taught.up_to
    ]
    if not changed:
        return
    was, now = (_lessons(record, rows) for rows in zip(*changed, strict=True))
    same, in_was, in_now = np.intersect1d(was.number, now.number, return_indices=True)
    same = same[was.reward[in_was] == now.reward[in_now]]
    was, now = (each[~np.isin(each.number, same)] for each in (was, now))
    if len(was):
        record.learning.remove(was, settings.half_life)
        record.changed = True
    if record.contextual:
        record.learning.add_gains(was, settings.binary, -1)
    replacing = np.isin(now.number, was.number)
    _add(record, now[replacing])
    _teach(record, now[~replacing], after)
    if (model := record.state.model) and replacing.any() and model.relearn_at is None:
        # It cannot unlearn, so it starts again once the news has come in.
        model.relearn_at = record.now + settings.window


def _lessons(record: Record, rows: Sequence[Row]) -> Rows:
    if not (rows := [row for row in rows if record.counts(row)]):
        return Rows.empty(len(record.arms))
    arrays = Rows.read(record.sql, rows, len(record.arms), MAIN, record.settings)
    rewards = counted(arrays.reward, record.settings)
    return replace(arrays, reward=rewards)[(arrays.holdout == 0) & ~np.isnan(rewards)]


def _learn(record: Record, rows: Sequence[Row]) -> None:
    _teach(record, _lessons(record, rows), rows)


def _add(record: Record, lessons: Rows) -> None:
    if len(lessons):
        settings, record.changed = record.settings, True
        record.learning.add(lessons, settings.binary, settings.half_life, record.now)
        if record.contextual:
            record.learning.add_gains(lessons, settings.binary)


def _teach(record: Record, lessons: Rows, rows: Sequence[Row]) -> None:
    _add(record, lessons)
    if record.contextual and len(lessons):
        contexts = {row.number: row.context for row in rows}
        taught = zip(lessons.arm.tolist(), lessons.reward.tolist(), lessons.number, strict=True)
        contextual.teach(record, [(arm, reward, contexts[key]) for arm, reward, key in taught])
