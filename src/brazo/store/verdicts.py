"""Records what an experiment has established, and withdraws what has lost its grounds.

A verdict is about the arms that it compared. Each one stays in the history.
"""

from typing import Any

import numpy as np

from brazo.analysis.claims import claims_of
from brazo.presentation.document import finite
from brazo.stats.course import Course, advance, verdict_at
from brazo.stats.guardrails import harmed_by
from brazo.stats.intervals import anytime_differences
from brazo.stats.verdict import NO_WINNER, Verdict, judge, lead_of
from brazo.store.record import CONCLUDED, RUNNING, Record
from brazo.store.settings import MAIN


def current(
    record: Record, metric: str = MAIN, base: int | None = None, look: int | None = None
) -> Verdict:
    """On all closed decisions. A trial's intervals are those of the last look taken, by default:
    the next look's threshold is lower, and holds only for the patients of that look.

    `base` is an arm to treat as the control.
    """
    settings, evidence = record.settings.of(metric), record.metrics[metric].evidence
    look = max(record.counts.get("looks", 0) - 1, 0) if look is None else look
    look = min(look, len(settings.looks) - 1)
    question, harmful = settings.question(record.arms), record.harmful()
    if metric != MAIN:
        question, harmful = question._replace(strict=True), harmful & False
    question = question if base is None else question._replace(control=base)
    doubts = evidence.doubts(settings, record.now)
    found = verdict_at(
        settings, question, evidence.statistics, look, record.active(), doubts, harmful
    )
    if metric != MAIN or not (suspected := record.counts.get("suspected")):
        return found
    barred = np.isin(record.arms, list(suspected))
    found = found._replace(better=found.better & ~barred)
    return (
        found._replace(winner=NO_WINNER, good_enough=NO_WINNER) if barred[found.leader] else found
    )


def _suspects(record: Record, metric: str) -> np.ndarray:
    """The arms that look harmful on the rewards so far, with the late ones or without.

    Slow or missing rewards may leave that unproved, and still it must bar a win.
    """
    evidence, question = (
        record.metrics[metric].evidence,
        record.settings.of(metric).question(record.arms),
    )
    readings = filter(None, (evidence.statistics, evidence.with_late))
    question, base = question._replace(strict=True), question.control
    bases = np.flatnonzero(record.active()) if base is None else [base]
    leads = (
        lead_of(arm, each, question, None, anytime_differences)
        for each in readings
        for arm in bases
    )
    return np.asarray(np.any([lead.plain.low > 0 for lead in leads], axis=0) & record.active())


def guard(record: Record) -> None:
    """Note the arms that harm a guardrail. Like any claim, that stays once it has been shown."""
    before = record.counts.get("harmed", {})
    harmed = (
        {} if record.frontier.doubts_after is not None else {k: [*v] for k, v in before.items()}
    )
    for metric in record.settings.guardrails:
        for arm in (record.arms[k] for k in np.flatnonzero(harmed_by(current(record, metric)))):
            if metric not in harmed.setdefault(arm, []):
                harmed[arm].append(metric)
            if metric not in before.get(arm, ()):
                record.note("guardrail harmed", arm=arm, metric=metric)
    if harmed != before:
        record.counts["harmed"], record.changed = harmed, True
        record.counts.pop("batch", None)
    suspected = {
        record.arms[k]: metric
        for metric in record.settings.guardrails
        for k in np.flatnonzero(_suspects(record, metric))
        if record.arms[k] not in harmed
    }
    if suspected != record.counts.get("suspected", {}):
        record.counts["suspected"] = suspected
    if (claims := record.verdict) and (harmed.keys() | suspected.keys()) & _favoured(claims):
        verb = "harms" if harmed.keys() & _favoured(claims) else "seems to harm"
        withdraw(record, f"an arm that it favoured {verb} a guardrail")


def _favoured(claims: dict[str, Any]) -> set[str]:
    return {claims["winner"], claims["good_enough"], *claims["better_than_control"]} - {None}


def course_of(record: Record) -> Course:
    claims, course = record.verdict or {}, Course.start(len(record.arms))
    course.winner, course.good_enough = (
        NO_WINNER if claims.get(key) is None else record.number_of(claims[key])
        for key in ("winner", "good_enough")
    )
    course.better, course.worse = (
        np.isin(record.arms, claims.get(key, []))
        for key in ("better_than_control", "worse_than_control")
    )
    course.dropped[record.counts.get("dropped", [])] = True
    course.futile, course.stopped = claims.get("futile", False), claims.get("final", False)
    return course


def review(record: Record) -> None:
    """A trial's verdict waits for its looks. A contextual experiment has no winner."""
    guard(record)
    if record.contextual or record.settings.looks:
        return
    found = current(record)
    if record.verdict and (reason := _lost_grounds(record, found)):
        withdraw(record, reason)
    _advance(record, found, 0)
    winner = course_of(record).winner
    beaten = found.beaten
    if winner != NO_WINNER:
        beaten = np.arange(len(record.arms)) != _watch_the_winner(record, winner)
    if (listed := np.flatnonzero(beaten).tolist()) != record.counts.get("beaten", []):
        record.counts["beaten"], record.changed = listed, True


def take_look(record: Record) -> None:
    look = record.counts.get("looks", 0)
    if not course_of(record).stopped:
        record.note("look", number=look + 1, closed=record.counts["closed"])
        guard(record)
        _advance(record, current(record, look=look), look)
    record.counts["looks"] = look + 1


def _advance(record: Record, found: Verdict, look: int) -> None:
    settings, before = record.settings, course_of(record)
    course = advance(before, found, settings, record.question, look)
    if course.dropped.any():
        record.counts["dropped"] = np.flatnonzero(course.dropped).tolist()
    claims, final = claims_of(course, record.arms), bool(settings.looks and course.stopped)
    if claims == claims_of(before, record.arms) and not final:
        return
    differences = [
        {
            "arm": record.arms[found.leader],
            "versus": record.arms[k],
            **{end: finite(values[k]) for end, values in found.differences._asdict().items()},
        }
        for k in np.flatnonzero(found.rivals)
    ]
    facts = {
        **claims,
        "final": final,
        "closed": record.counts["closed"],
        "differences": differences,
    }
    record.verdict = {**facts, "time": record.now}
    record.note("verdict", **facts)
    if course.stopped and record.state != CONCLUDED:
        record.counts["stopped_by_verdict"] = record.state
        record.state, record.winner = CONCLUDED, chosen(record, found) or _unbeaten(record, found)
        record.note("concluded", arm=record.winner)


def _unbeaten(record: Record, found: Verdict) -> str:
    """The arm to serve when a trial ends with no answer: the control, or else the leader."""
    if record.settings.control is None and not record.harmful()[found.leader]:
        return record.arms[int(found.leader)]
    return record.fallback


def _watch_the_winner(record: Record, winner: int) -> int:
    """The arm to serve: the winner, unless another has beaten it on the data since.

    Comparisons weigh little while one arm has nearly all the traffic, so the verdict itself would
    take far too long to see a winner collapse. The watch starts again each time that it is decided.
    """
    evidence, counts = record.evidence, record.counts
    best = record.number_of(counts["overtaken_by"]) if "overtaken_by" in counts else winner
    if evidence.watched_from is not None:
        offered = record.active() & ~record.harmful()
        question = record.question._replace(control=None, strict=True)
        since = judge(evidence.statistics - evidence.watched_from, question, offered)
        if since.beaten[best]:
            best, counts["overtaken_by"] = since.leader, record.arms[since.leader]
            record.note("overtaken", arm=record.arms[best])
            record.learning.forget()
        elif since.winner == NO_WINNER:
            return best
    if best == winner:
        counts.pop("overtaken_by", None)
    evidence.watched_from, record.changed = evidence.statistics, True
    return best


def chosen(record: Record, found: Verdict) -> str | None:
    """The arm that the verdict says to serve, if it says so and that arm still leads."""
    claims, leader = record.verdict or {}, record.arms[found.leader]
    named = claims.get("winner") or claims.get("good_enough")
    if named and "overtaken_by" not in record.counts and (named == leader or claims.get("final")):
        return str(named)
    if (
        len(safe := np.flatnonzero(record.active() & ~record.harmful()))
        == 1
        < record.active().sum()
    ):
        return record.arms[int(safe[0])]
    better = claims.get("better_than_control", []) if claims.get("final") else []
    return leader if leader in better else None


def contradicted(record: Record, found: Verdict) -> bool:
    """Whether another arm has taken the lead since a winner was named."""
    return bool(record.verdict and record.verdict["winner"] and not chosen(record, found))


def _lost_grounds(record: Record, found: Verdict) -> str | None:
    standing, doubts_after = course_of(record), record.frontier.doubts_after
    assert record.verdict
    if doubts_after is not None and record.verdict["time"] > doubts_after:
        fresh = advance(Course.start(len(record.arms)), found, record.settings, record.question, 0)
        if claims_of(fresh, record.arms) != claims_of(standing, record.arms):
            return "it did not hold when the decisions were counted again"
    statistics, control = record.evidence.statistics, record.question.control
    doubts = record.evidence.doubts(record.settings, record.now)
    # Each arm that is claimed to beat others, with those others.
    claims: list[tuple[Any, Any]] = [(arm, [control]) for arm in np.flatnonzero(standing.better)]
    claims += [(control, standing.worse)] * bool(standing.worse.any())
    for arm, others in claims:
        lead = lead_of(arm, statistics, record.question, doubts, anytime_differences)
        if (lead.overturned | (lead.plain.estimate < 0))[others].any():
            return "later rewards went against it"
    for arm in {standing.winner, standing.good_enough} - {NO_WINNER}:
        if doubts.with_late or doubts.without_repeats or statistics.missing.any():
            lead = lead_of(arm, statistics, record.question, doubts, anytime_differences)
            if (
                lead.overturned
                & record.active()
                & ~record.harmful()
                & (np.arange(len(record.arms)) != arm)
            ).any():
                return "missing, late or repeated rewards could reverse it"
    return None


def withdraw(record: Record, reason: str) -> None:
    """An experiment that the verdict had stopped goes back to the state that it was in."""
    assert record.verdict
    record.note("verdict withdrawn", winner=record.verdict["winner"], reason=reason)
    record.verdict = record.evidence.watched_from = None
    for key in ("beaten", "dropped", "overtaken_by"):
        record.counts.pop(key, None)
    if before := record.counts.pop("stopped_by_verdict", None):
        record.state, record.winner = before, None
        record.note("resumed" if before == RUNNING else "paused")


def match_arms(record: Record) -> None:
    """Withdraw a verdict that is not about today's arms."""
    record.counts.pop("batch", None)
    if not (claims := record.verdict):
        return
    compared = {gap[side] for gap in claims["differences"] for side in ("arm", "versus")}
    active = {arm for arm, offered in zip(record.arms, record.active(), strict=True) if offered}
    if not active >= _favoured(claims):
        withdraw(record, "an arm that it favoured was retired")
    elif not compared >= active - {*record.counts.get("harmed", ())}:
        withdraw(record, "an arm was added")
