"""A live experiment's verdict, as a function of its blocks and its inquiry.

Every look is judged anew by today's data and today's arms. Nothing is remembered between calls, so
a revised reward gives what it would have given on time.
"""

from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple

import numpy as np

from brazo.stats.blocks import COUNTED, WITH_LATE, WITHOUT_REPEATS, Blocks
from brazo.stats.changes import BORNE_OUT, Fall, Stretch, first_fall, recent_lead
from brazo.stats.course import Course, advance, verdict_at
from brazo.stats.design import Design
from brazo.stats.guardrails import harmed_by, within_tolerance
from brazo.stats.inquiry import MAIN, Inquiry
from brazo.stats.statistics import Pairs, Statistics
from brazo.stats.sums import ratio
from brazo.stats.verdict import NO_WINNER, Doubts, Guarded, Question, Verdict, judge

UPLOAD_PATIENCE = 900.0  # seconds for which the other arms' part of an upload is awaited
AWAITED = 5.0  # rewards that an arm should have had since its last, for it to be awaited
# A new race starts at the split that looks most like a change, so it needs more evidence.
AFTER_A_TURN = 0.1


class Evidence:
    """One metric's running statistics, from block `start` on, with a first axis of blocks."""

    def __init__(self, inquiry: Inquiry, name: str, blocks: Blocks, start: int = 0) -> None:
        metric, paired = inquiry.metrics[name], blocks.paired
        self.start, binary = start, metric.design.binary
        self.due = np.array(metric.due or [0.0] * len(inquiry.arms))[paired]
        self.readings: dict[str, Statistics] = {}
        centres = blocks.readings[COUNTED].centres(binary)[start:]
        for reading, moments in blocks.readings.items():
            own = moments[start:].running(centres, binary)
            added = moments[start:].pairs(centres, paired, binary)
            pairs = Pairs(*(getattr(added, each.name).cumsum(axis=0) for each in fields(Pairs)))
            self.readings[reading] = Statistics(
                tally=own.tally[:, paired],
                nonzero=own.nonzero[:, paired],
                missing=own.missing[:, paired],
                squares=own.squares[:, paired],
                cubes=own.cubes[:, paired],
                comparisons=pairs,
            )
            if reading == COUNTED:
                self.pairs, self.all_arms = pairs, replace(own, comparisons=pairs)[-1]

    def at(self, blocks: Any) -> tuple[Statistics, Doubts]:
        """As they stood at the end of those blocks, which count from the experiment's first."""
        found = {name: each[blocks - self.start] for name, each in self.readings.items()}
        with_late = found.get(WITH_LATE, found[COUNTED] if self.due.any() else None)
        return found[COUNTED], Doubts(with_late, self.due, found.get(WITHOUT_REPEATS))


class Turn(NamedTuple):
    """A lead that fell beyond chance. Blocks count from the experiment's first."""

    arm: int
    rival: int
    start: int  # the first block after it
    noticed: int


@dataclass
class Replay:
    """Arms are numbered among the paired ones."""

    evidence: Evidence  # since the last turn
    course: Course
    claimed: int = 0  # the block with which the claims last changed
    beaten: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))  # at the last look
    trial_looks: int = 0  # how many of a trial's own looks have been taken
    turn: Turn | None = None
    provisional_until: float | None = None  # it may be past, if the recent data are unclear
    runner_up: int | None = None


def awaited_arms(inquiry: Inquiry, name: str, blocks: Blocks) -> tuple[np.ndarray, int]:
    """Just after an upload: the paired arms that have no reward among the latest decisions, where
    the upload would have brought several, and the first block of those. Their part of the upload
    is probably still to come.
    """
    upload, moments = inquiry.metrics[name].upload, blocks.readings[COUNTED]
    awaited, first = np.zeros(len(blocks.paired), bool), len(blocks)
    if upload is None or inquiry.now >= upload.time + UPLOAD_PATIENCE:
        return awaited, first
    events, made = moments.nonzero, moments.count + moments.missing
    # Blocks with more events after them than the upload had are older news, and are not held.
    later_events = events.sum() - events.sum(axis=1).cumsum()
    fresh_from = int((later_events < upload.count).argmax())
    for place, arm in enumerate(blocks.paired):
        silent_from = max(int(np.flatnonzero(events[:, arm]).max(initial=-1)) + 1, int(fresh_from))
        own, everyone = made[silent_from:, arm].sum(), made[silent_from:].sum()
        brought = min(events[silent_from:].sum(), upload.count)
        if own * ratio(brought, everyone - own) >= AWAITED:
            awaited[place], first = True, min(first, silent_from)
    return awaited, first


def _looks(inquiry: Inquiry, name: str, blocks: Blocks) -> np.ndarray:
    """The blocks that end in a look which can be taken."""
    is_last = np.diff(blocks.size, append=np.inf) > 0
    looks = np.flatnonzero(is_last & np.isin(blocks.size, inquiry.looks.up_to(inquiry.closed)))
    return looks[looks < awaited_arms(inquiry, name, blocks)[1]]


def replay(inquiry: Inquiry, blocks: Blocks, whole: Evidence, guarded: Guarded) -> Replay:
    """The main metric's course. After a lead has fallen, the race starts afresh from there."""
    design, question, arms = (
        inquiry.metrics[MAIN].design,
        inquiry.question(MAIN),
        len(blocks.paired),
    )
    found = Replay(whole, Course.start(arms), beaten=np.zeros(arms, bool))
    if design.looks:
        return _trial(inquiry, blocks, guarded, found)
    looks = _looks(inquiry, MAIN, blocks)
    if inquiry.by_context or not len(looks):
        return found
    scales = bool(blocks.readings[COUNTED].lowest.min() >= 0)
    while True:
        statistics, doubts = found.evidence.at(looks)
        verdicts = judge(statistics, question, inquiry.active, doubts, guarded=guarded)
        pairs = found.evidence.pairs[looks - found.evidence.start]
        first = 0 if found.turn is None else int(np.searchsorted(looks, found.turn.noticed))
        if not (fallen := _first_fall(verdicts, pairs, question, first, scales)):
            break
        (noticed, last_before), arm, rival = fallen
        found.turn = Turn(arm, rival, int(looks[last_before]) + 1, int(looks[noticed]))
        found.evidence = Evidence(inquiry, MAIN, blocks, found.turn.start)
        looks, question = looks[last_before + 1 :], after_a_turn(inquiry)
    found.course, claimed, named = _followed(verdicts, design, question, first)
    found.claimed, found.beaten = int(looks[claimed]), verdicts.beaten[-1]
    if inquiry.confirm and found.course.named != NO_WINNER:
        times = blocks.last_time[looks] + inquiry.metrics[MAIN].window
        racing = verdicts.rivals[-1] | (np.arange(arms) == verdicts.leader[-1])
        _confirm(inquiry, found, pairs, times, named, racing)
    return found


def after_a_turn(inquiry: Inquiry) -> Question:
    question = inquiry.question(MAIN)
    assert question.risks is not None
    return question._replace(risks=AFTER_A_TURN * question.risks)


def _first_fall(
    verdicts: Verdict, pairs: Pairs, question: Question, first: int, scales: bool
) -> tuple[Fall, int, int] | None:
    """Only a lead that has been claimed is watched, so equal arms get no second chance."""
    claims = np.zeros(pairs.weight.shape, bool)
    claims[np.arange(len(claims)), verdicts.leader] = verdicts.beaten
    if question.control is not None:
        claims[:, question.control] |= verdicts.worse
        claims[:, :, question.control] |= verdicts.better
    claims[:first] = False
    rivals, falls = max(verdicts.rivals[-1].sum(), 1), []
    for arm, rival in np.argwhere(claims.any(axis=0)).tolist():
        running = Stretch.of(pairs, arm, rival, question.sign)
        if fall := first_fall(running, int(claims[:, arm, rival].argmax()), rivals, scales):
            falls.append((fall, arm, rival))
    return min(falls, default=None)


def _followed(
    verdicts: Verdict, design: Design, question: Question, first: int
) -> tuple[Course, int, int]:
    """The course after every look from the `first`, and the looks at which its claims and its
    named arm last changed. Each pass tries all looks at once, and moves to the first that matters.
    """
    design = replace(design, stop_on_verdict=False)  # the store stops, and may be overruled
    course, claimed, named = Course.start(verdicts.beaten.shape[-1]), first, first
    while True:
        after = advance(course, verdicts, design, question, 0)
        claims = (after.winner != course.winner) | (after.good_enough != course.good_enough)
        claims |= ((after.better != course.better) | (after.worse != course.worse)).any(axis=1)
        moves = np.flatnonzero((claims | (after.dropped != course.dropped).any(axis=1))[first:])
        if not len(moves):
            return course, claimed, named
        look = first + int(moves[0])
        claimed = look if claims[look] else claimed
        named = look if after.named[look] != course.named else named
        course = Course(*(getattr(after, each.name)[look] for each in fields(Course)))
        first = look + 1


def _confirm(
    inquiry: Inquiry, found: Replay, pairs: Pairs, times: np.ndarray, named: int, racing: np.ndarray
) -> None:
    """A win is confirmed once its time is up, and the recent data bear it out against each rival.

    `times` says when each look could be taken, and a look holds until the next. A pause shows
    nothing, so the data must reach at least halfway to the deadline.
    """
    arm, design = int(found.course.named), inquiry.metrics[MAIN].design
    rivals = np.flatnonzero(racing & ~found.course.dropped & (np.arange(len(racing)) != arm))
    leads = np.full((len(racing), len(times)), np.inf)
    for rival in rivals.tolist():
        leads[rival] = recent_lead(Stretch.of(pairs, arm, rival, design.sign), design.margin or 0)
    deadline = times[named] + inquiry.confirm
    is_due = np.append(times[1:] > deadline, True) & (inquiry.now >= deadline)
    is_due &= times >= deadline - inquiry.confirm / 2
    if not (is_due & (leads.min(axis=0) >= BORNE_OUT))[named:].any():
        found.provisional_until = float(deadline)
        found.runner_up = int(leads[:, -1].argmin()) if len(rivals) else None


def _trial(inquiry: Inquiry, blocks: Blocks, guarded: Guarded, found: Replay) -> Replay:
    design, question = inquiry.metrics[MAIN].design, inquiry.question(MAIN)
    for look, size in enumerate(design.looks):
        if size > inquiry.closed or found.course.stopped:
            break
        block = max(int(np.searchsorted(blocks.size, size, "right")) - 1, 0)
        verdict = verdict_at(design, question, found.evidence.at(block)[0], look, guarded=guarded)
        found.course = advance(found.course, verdict, design, question, look)
        found.claimed, found.trial_looks = block, look + 1
    return found


class Watched(NamedTuple):
    """What one guardrail has shown of each paired arm."""

    harmful: np.ndarray
    suspected: np.ndarray
    cleared: np.ndarray  # any harm is within the tolerance
    complete_at: float = 0.0  # when the looks that first showed harm will have had all their events


def watch(inquiry: Inquiry, name: str, blocks: Blocks, evidence: Evidence) -> Watched:
    """Harm that any look has shown stands, since a harmful arm gets no more data."""
    looks, questions = _looks(inquiry, name, blocks), [inquiry.question(name)]
    shown = np.zeros((len(looks), len(blocks.paired)), bool)
    suspected, cleared = np.zeros((2, len(blocks.paired)), bool)
    if not len(looks):
        return Watched(np.zeros_like(cleared), suspected, cleared)
    if questions[0].control is not None and not inquiry.active[questions[0].control]:
        questions.append(inquiry.question(name, controlled=False))  # later arms never met it
    statistics, doubts = evidence.at(looks)
    for question in questions:
        for racing in inquiry.guarding(blocks.size[looks]):
            shown |= harmed_by(judge(statistics, question, racing, doubts)) & inquiry.active
        for reading in filter(None, (statistics, doubts.with_late)):
            # Doubtful rewards may leave harm unproved, and still it must bar a win.
            plainly = replace(reading[-1], missing=np.zeros(len(suspected)))
            suspected |= harmed_by(judge(plainly, question, inquiry.active))
    harmful, ends = np.any(shown, axis=0), blocks.last_time[looks] + inquiry.metrics[name].window
    if question.tolerance:
        with_late = judge(doubts.with_late or statistics, question, inquiry.active)
        cleared |= within_tolerance(with_late, question)[ends <= inquiry.now].any(axis=0)
    complete_at = float(ends[shown.argmax(axis=0)].max(where=harmful, initial=0.0))
    return Watched(np.asarray(harmful), suspected & ~harmful, cleared & ~harmful, complete_at)
