"""Judges a trial's log as its design says: at each look, on the patients up to that look."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from brazo._base.errors import InputError
from brazo.logs.log import Log
from brazo.logs.reading import read_probabilities
from brazo.stats.course import Course, advance, verdict_at
from brazo.stats.design import EVEN, Design
from brazo.stats.statistics import Centres, Statistics
from brazo.stats.verdict import Guarded, Verdict
from brazo.tables.header import LINE
from brazo.tables.times import time_ranks


class Judged(NamedTuple):
    statistics: Statistics
    verdict: Verdict
    course: Course
    looks: int  # how many have been taken


def judge_by_looks(log: Log, design: Design, guarded: Guarded | None) -> Judged:
    """Before the first look nothing is claimed, and the intervals hold however often one looks."""
    arms, rewards, probabilities = _in_order(log, design)
    centres, question = Centres().take(rewards, design.binary), design.question(log.names)

    def up_to(size: int) -> Statistics:
        return Statistics.of(arms[:size], rewards[:size], probabilities[:size], centres[:size])

    statistics, course = up_to(len(arms)), Course.start(len(log.names))
    anytime = replace(design, looks=[], thresholds=[], blocks=False, futility=0.0)
    judged = Judged(statistics, verdict_at(anytime, question, statistics, 0), course, 0)
    for look, size in enumerate(design.looks):
        if size > len(arms) or judged.course.stopped:
            break
        verdict = verdict_at(design, question, statistics := up_to(size), look, guarded=guarded)
        course = advance(judged.course, verdict, design, question, look)
        judged = Judged(statistics, verdict, course, look + 1)
    return judged


def _in_order(log: Log, design: Design) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every patient, also those with no outcome, in the order of enrolment."""
    if log.trials is not None:
        raise InputError("A design with looks needs a row for each patient, and no --trials.")
    table, size = log.table, len(log.names)
    roles = [f"probability of {name}" for name in log.names]
    known = all(role in table.wanted for role in roles)
    if not known and design.policy != EVEN:
        raise InputError("This design adapts, so the log needs a column p_<arm> for every arm.")
    frames = [table.frame]
    if table.missing:
        frames.append(table.unrewarded.filter(pl.col("arm").is_in(log.names)))
    parts = [replace(table, frame=frame) for frame in frames]
    probabilities = np.concatenate(
        [
            np.stack([read_probabilities(part, role, 0.0) for role in roles], 1).clip(1e-300)
            if known
            else np.full((part.frame.height, size), 1 / size)
            for part in parts
        ]
    )
    kept = [role for role in (LINE, "arm", "reward", "time") if role in table.frame.columns]
    rows = replace(
        table, frame=pl.concat([frame[kept] for frame in frames], how="vertical_relaxed")
    )
    keys = [rows.frame[LINE].to_numpy(), *([time_ranks(rows, "time")] if "time" in kept else [])]
    order, arms = np.lexsort(keys), rows.frame["arm"].cast(str).cast(pl.Enum(log.names))
    rewards = rows.frame["reward"].fill_null(
        np.nan if design.leaves_out_silence else design.silence
    )
    return (
        arms.to_physical().to_numpy().astype(np.intp)[order],
        rewards.to_numpy()[order],
        probabilities[order],
    )
