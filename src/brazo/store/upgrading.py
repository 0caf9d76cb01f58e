"""Brings the experiments in a store of format 1 or 2 up to format 3.

Their evidence is built again from the stored decisions. The policy keeps what it had learned.
"""

import math
from dataclasses import replace

import numpy as np

from brazo.analysis.claims import claims_of
from brazo.stats.course import Course
from brazo.stats.sums import Tally
from brazo.store import verdicts
from brazo.store.backends.database import Sql
from brazo.store.packing import MetricSums
from brazo.store.record import Frontier, Record
from brazo.store.settings import FIRST, MAIN

# The old sums were doubles: for each arm, this many of its own and then three for each arm.
ARM_FIELDS, LEARNED, FADED_TO = 12, slice(3, 6), 11


def upgrade_experiments(sql: Sql, version: int, now: float) -> None:
    if version >= 3:
        return
    for id, stored in sql.execute("SELECT id, sums FROM experiments").fetchall():
        record = Record(sql, id, now)
        record.settings = replace(record.settings, repeats=FIRST)
        counts, arms, values = record.counts, len(record.arms), np.frombuffer(stored, "<f8")
        had = next(k for k in range(arms + 1) if k * (ARM_FIELDS + 3 * k) == len(values))
        table = np.zeros((arms, ARM_FIELDS))
        table[:had] = values.reshape(had, ARM_FIELDS + 3 * had)[:, :ARM_FIELDS]
        record.metrics, record.changed = {MAIN: MetricSums.empty(arms)}, True
        record.learning.tally = Tally(*table[:, LEARNED].T)
        record.learning.faded_to = float(table[0, FADED_TO])
        query = "SELECT time, number FROM decisions WHERE experiment = ? AND number = ?"
        settled = sql.execute(query, [id, counts.pop("settled")]).fetchall()
        # Where silence is missing, the old rule could name a winner by its quicker rewards.
        record.frontier = Frontier(
            doubts_after=-math.inf if record.settings.leaves_out_silence else None,
            learned=[*settled[0], counts["decisions"]] if settled else None,
        )
        del counts["time"]
        counts.update(closed=0, silent=0, late_by_arm=[0] * arms)
        if record.verdict:
            record.verdict = {**claims_of(Course.start(arms), record.arms), **record.verdict}
            record.verdict["final"] = False
            record.note("verdict", **record.verdict)
        verdicts.match_arms(record)
        record.save()
    sql.execute("UPDATE experiments SET sums = ?", [b""])
