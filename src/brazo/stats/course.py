"""What an experiment has established so far, and the one step that changes it.

A store, a file and a plan all take this step. Arrays may have a first axis of many runs.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import special

from brazo.stats.design import Design
from brazo.stats.intervals import anytime_differences, look_differences
from brazo.stats.statistics import Statistics, of_arm
from brazo.stats.verdict import NO_WINNER, Doubts, Guarded, Question, Verdict, judge


@dataclass
class Course:
    """A claim outlasts the look that made it, since its error rate already counts every look."""

    winner: Any
    good_enough: Any  # an arm within the margin of the best, or NO_WINNER
    better: np.ndarray  # than the control
    worse: np.ndarray
    dropped: np.ndarray
    futile: Any
    stopped: Any

    @classmethod
    def start(cls, shape: Any) -> Self:
        *runs, _ = shape = np.atleast_1d(shape)
        better, worse, dropped = np.zeros((3, *shape), bool)
        nobody, never = np.full(runs, NO_WINNER), np.zeros(runs, bool)
        return cls(nobody, nobody, better, worse, dropped, never, never)

    @property
    def named(self) -> Any:
        """The winner or, with none, the arm that is good enough."""
        return np.where(self.winner == NO_WINNER, self.good_enough, self.winner)

    def ruled_out(self, beaten: np.ndarray) -> np.ndarray:
        """The arms that traffic may leave: all but a winner, or else those `beaten` at present."""
        winner = np.asarray(self.winner)[..., None]
        return np.where(winner == NO_WINNER, beaten, np.arange(beaten.shape[-1]) != winner)


def verdict_at(
    design: Design,
    question: Question,
    statistics: Statistics,
    look: int,
    active: Any = True,
    doubts: Doubts | None = None,
    guarded: Guarded | None = None,
) -> Verdict:
    """By the design's own test. `look` counts from 0, and matters only if it has looks."""
    if not design.looks:
        return judge(statistics, question, active, doubts, anytime_differences, guarded)
    to_beat = np.full(statistics.tally.count.shape[-1:] * 2, design.thresholds[look])
    if question.control is not None:
        to_beat[:, question.control] = design.better_thresholds[look]
        to_beat[question.control] = design.worse_thresholds[look]
    test = partial(look_differences, to_beat.T if design.minimize else to_beat)
    return judge(statistics, question, active, None, test, guarded)


def advance(
    course: Course, verdict: Verdict, design: Design, question: Question, look: int
) -> Course:
    """The course after one more verdict. A run that has stopped stays as it is."""
    going = ~np.asarray(course.stopped)
    each, arms = going[..., None], np.arange(course.better.shape[-1])
    if not design.looks:
        course = _upheld(course, verdict, question, going)

    def first(old: Any, new: Any) -> Any:
        return np.where(going & (old == NO_WINNER), new, old)

    winner = first(course.winner, verdict.winner)
    good_enough = first(course.good_enough, verdict.good_enough)
    better, worse = course.better | each & verdict.better, course.worse | each & verdict.worse
    answered = (winner != NO_WINNER) | (good_enough != NO_WINNER)
    futile, last = np.zeros_like(answered), look + 1 == len(design.looks)
    if design.looks:
        answered = answered | of_arm(better, verdict.leader)[..., 0]
        if design.futility and not last:
            futile = (
                going & ~answered & (prospect(verdict, design, question, look) < design.futility)
            )
    return Course(
        winner=winner,
        good_enough=good_enough,
        better=better,
        worse=worse,
        dropped=course.dropped | each & design.drop & verdict.beaten & (arms != question.control),
        futile=course.futile | futile,
        stopped=course.stopped | futile | last | answered & design.stop_on_verdict,
    )


def _upheld(course: Course, verdict: Verdict, question: Question, going: np.ndarray) -> Course:
    """Without the claims whose lead is gone, or is undone by missing, late or repeated rewards."""
    lost = going & ((verdict.leader != course.winner) | verdict.overturned)
    enough = np.broadcast_to(course.good_enough, np.shape(verdict.leader))
    behind = question.sign * of_arm(verdict.differences.estimate, enough)[..., 0]
    undone = verdict.overturned & (verdict.leader == enough) & (verdict.good_enough != enough)
    slipped = going & ((behind > (question.margin or 0)) | undone)
    return replace(
        course,
        winner=np.where(lost, NO_WINNER, course.winner),
        good_enough=np.where(slipped, NO_WINNER, enough),
        better=course.better & ~(going[..., None] & verdict.not_better),
        worse=course.worse & ~(going[..., None] & verdict.not_worse),
    )


def prospect(verdict: Verdict, design: Design, question: Question, look: int) -> Any:
    """The predictive probability, under a flat prior, of passing the last look's threshold.

    With a control, success is any arm beating it. Otherwise the leader must beat every arm.
    """
    if verdict.from_control is None:
        (estimate, low, _), levels = verdict.differences.oriented(question.sign), design.thresholds
    else:
        estimate, low, _ = verdict.from_control.oriented(-question.sign)
        levels = design.better_thresholds
    with np.errstate(all="ignore"):
        z = np.where(np.isfinite(low), levels[look] * estimate / (estimate - low), np.nan)
    base = verdict.leader if question.control is None else question.control
    z = np.nan_to_num(z, nan=np.inf)  # a pair with no interval yet is never given up on
    others = np.arange(z.shape[-1]) != np.asarray(base)[..., None]
    if question.control is None:
        z = z.min(axis=-1, where=others, initial=np.inf)
    else:
        z = z.max(axis=-1, where=others, initial=-np.inf)
    done = design.looks[look] / design.looks[-1]
    return special.ndtr((z.clip(-40, 40) / done**0.5 - levels[-1]) * (done / (1 - done)) ** 0.5)
