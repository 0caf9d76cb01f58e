"""Brings the experiments in a store of format 1, 2 or 3 up to the present one.

Their verdicts are replayed from the stored decisions. The policy keeps what it had learned.
"""

import json
from dataclasses import fields, replace
from typing import Any

import numpy as np

from brazo.stats.sums import Tally
from brazo.store.backends.database import Sql
from brazo.store.packing import unpack_format_3
from brazo.store.record import DELETED, RUNNING, Record, state_text
from brazo.store.rows import FORGOTTEN_REWARDS
from brazo.store.settings import FIRST
from brazo.store.state import (
    END,
    NEVER,
    START,
    Batch,
    Claims,
    ExperimentState,
    Marked,
    Model,
    Paused,
)

# In formats 1 and 2 the sums were doubles: for each arm, this many of its own and then three for
# each arm.
ARM_FIELDS, LEARNED, FADED_TO = 12, slice(3, 6), 11
Counts = dict[str, Any]  # what the older formats kept of an experiment, as JSON


def upgrade_experiments(sql: Sql, version: int, now: float) -> None:
    query = f"SELECT id, arms, kept, frontier, verdict FROM experiments WHERE state <> '{DELETED}'"
    for id, arms, *texts in sql.execute(query).fetchall():
        counts, frontier, verdict = (json.loads(text or "{}") for text in texts)
        empty = state_text(ExperimentState.start(len(json.loads(arms))))
        sql.execute("UPDATE experiments SET kept = ? WHERE id = ?", [empty, id])
        record = Record(sql, id, now)
        record.settings, record.changed = replace(record.settings, confirm=0), True
        _copy_counts(record, counts)
        _copy_operations(record, counts)
        if version < 3:
            _from_format_2(record, counts, verdict)
        else:
            _from_format_3(record, counts, frontier)
        _copy_verdict(record, counts, verdict)
        record.save()
    sql.execute("UPDATE experiments SET sums = ?, verdict = NULL, frontier = ''", [b""])


def _copy_counts(record: Record, counts: Counts) -> None:
    state, served, answers = record.state, record.state.served, record.state.answers
    served.decisions, served.has_reservations = counts["decisions"], counts.get("prefetched", True)
    served.features, served.cut = counts.get("features", {}), counts.get("cut", 0)
    served.batch = Batch(**counts["batch"]) if "batch" in counts else None
    query = "SELECT time FROM decisions WHERE experiment = ? AND number = 1"
    served.started = (record.sql.execute(query, [record.id]).fetchone() or [0.0])[0]
    answers.accepted, answers.several = counts["rewards"], "several" in counts
    for name in ("duplicate", "late", "unknown", "ignored", "early", "full", "conflicting"):
        setattr(answers, name, counts.get(name, 0))
    late = counts.get("late_by_arm") or [0] * len(record.arms)
    for arm, count, late_count in zip(state.by_arm, counts["served"], late, strict=True):
        arm.served, arm.late = count, late_count
    state.events, state.taught.warm = counts.get("events", 0), counts.get("warm")
    state.marked = Marked(*counts.get("marked", ()))
    if "lesson" in counts:
        saved, faded_to = counts.get("saved", 0), counts.get("faded_to")
        state.model = Model(tuple(counts["lesson"]), saved, faded_to, counts.get("relearn_at"))


def _copy_operations(record: Record, counts: Counts) -> None:
    operations = record.state.operations
    operations.widths = [(0, len(record.arms) - len(record.retired))]
    if harmed := counts.get("harmed"):
        witnesses = (arm for arm in record.retired if record.arms[arm] not in harmed)
        operations.witnesses = dict.fromkeys(witnesses, int(counts["decisions"]))
    operations.windows, operations.exposure = counts.get("windows", []), counts.get("exposure")
    operations.split_was_set, operations.split = "split" in counts, counts.get("split")
    operations.pause = Paused(**counts["pause"]) if "pause" in counts else None
    operations.stopped_from = counts.get("stopped_by_verdict")
    operations.stop_is_firm = True  # an upgrade alone must restart nothing
    operations.despite_harm = record.winner in counts.get("harmed", {})
    if record.stage != RUNNING:
        operations.stops.append(counts["decisions"])


def _copy_verdict(record: Record, counts: Counts, verdict: Counts) -> None:
    """The looks that made its claims are taken again, so that those stand if the data bear them."""
    standing, operations = record.state.standing, record.state.operations
    standing.claims = Claims(
        **{f.name: verdict[f.name] for f in fields(Claims) if f.name in verdict}
    )
    standing.harmed, standing.trial_looks = counts.get("harmed", {}), counts.get("looks", 0)
    standing.ruled_out = [record.arms[arm] for arm in counts.get("beaten", [])]
    standing.dropped = [record.arms[arm] for arm in counts.get("dropped", [])]
    if record.stage == RUNNING:
        operations.overruled = standing.claims.winner or standing.claims.good_enough
    query = "SELECT count(*) FROM decisions WHERE experiment = ? AND time <= ?"
    for entry in record.history():
        if entry["event"] == "verdict":
            operations.stops.append(entry["closed"])
        elif entry["event"] == "guardrail harmed":
            closed_by = entry["time"] - record.settings.window
            operations.stops += record.sql.execute(query, [record.id, closed_by]).fetchone()


def _from_format_3(record: Record, counts: Counts, old: Counts) -> None:
    frontier, sql = record.state.frontier, record.sql
    frontier.place = max(old.get("time", -NEVER), -NEVER), old.get("number", 0)
    frontier.closed, frontier.expired = counts["closed"], max(old.get("expired", -NEVER), -NEVER)
    time, number, _ = old.get("learned") or (*START, 0)
    learned = max(frontier.place, (float(time), int(number)))
    record.state.taught.up_to = END if record.closes_early else learned
    query = (
        "SELECT arm, count(*) FILTER (WHERE (time, number) <= (?, ?)), "
        "count(*) FILTER (WHERE rewards = ?) FROM decisions WHERE experiment = ? GROUP BY arm"
    )
    found = sql.execute(query, [*frontier.place, FORGOTTEN_REWARDS, record.id])
    for arm, closed, forgotten in found.fetchall():
        record.state.by_arm[arm].closed, record.state.by_arm[arm].forgotten = closed, forgotten
    row = sql.execute("SELECT packed FROM sums WHERE experiment = ?", [record.id]).fetchone()
    record.learning = unpack_format_3(row[0] if row else b"", len(record.arms))


def _from_format_2(record: Record, counts: Counts, verdict: Counts) -> None:
    record.settings, arms = replace(record.settings, repeats=FIRST), len(record.arms)
    query = "SELECT sums FROM experiments WHERE id = ?"
    values = np.frombuffer(record.sql.execute(query, [record.id]).fetchone()[0], "<f8")
    had = next(k for k in range(arms + 1) if k * (ARM_FIELDS + 3 * k) == len(values))
    table = np.zeros((arms, ARM_FIELDS))
    table[:had] = values.reshape(had, ARM_FIELDS + 3 * had)[:, :ARM_FIELDS]
    record.learning.tally = Tally(*table[:, LEARNED].T)
    record.learning.faded_to = float(table[0, FADED_TO])
    query = "SELECT time, number FROM decisions WHERE experiment = ? AND number = ?"
    settled = record.sql.execute(query, [record.id, counts["settled"]]).fetchone()
    record.state.taught.up_to = START if settled is None else (settled[0], settled[1])
    if record.closes_early:
        record.state.taught.up_to = END
    if verdict:
        record.note("verdict", **verdict)
