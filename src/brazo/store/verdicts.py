"""Puts a review's verdict into effect, and enters in the history how it differs from the last."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from brazo.analysis.advice import CONCLUDE
from brazo.analysis.findings import Findings
from brazo.analysis.live import LiveMetric, together
from brazo.presentation.document import plain
from brazo.stats.inquiry import MAIN
from brazo.store import stored_looks, teaching
from brazo.store.record import CONCLUDED, RUNNING, Record
from brazo.store.state import Claims, Standing


def publish(record: Record, deciding: Mapping[str, LiveMetric]) -> None:
    main, findings = deciding[MAIN], together(list(deciding), deciding)
    old = record.state.standing
    new = record.state.standing = Standing(
        claims=Claims(**findings.verdict()),
        harmed=findings.harmed,
        ruled_out=main.ruled_out,
        dropped=main.dropped,
        runner_up=main.runner_up,
        since=main.since,
        trial_looks=main.trial_looks,
    )
    new.stop_on = _stop_on(record, findings)
    record.changed |= new != old
    _note_harm(record, old, new)
    for look in range(old.trial_looks, new.trial_looks):
        record.note("look", number=look + 1, closed=record.settings.looks[look])
    if new.since != old.since:
        teaching.start_again(record, stored_looks.place_at(record, MAIN, new.since))
    if new.since > old.since and findings.change:
        record.note("difference changed", **asdict(findings.change))
    if not _each(old.claims) <= _each(new.claims):
        reason = _why_withdrawn(record, old, new, findings)
        record.note("verdict withdrawn", winner=old.claims.winner, reason=reason)
    if new.claims != old.claims and (verdict := verdict_facts(main)):
        record.note("verdict", **{key: verdict[key] for key in verdict if key != "time"})
    _stop_or_resume(record)


def verdict_facts(main: LiveMetric) -> dict[str, Any] | None:
    """The claims, the look that made them, and the leader's present differences."""
    claims = main.findings.verdict()
    if not any(claims.values()):
        return None
    return {
        **claims,
        "closed": main.claimed_size,
        "differences": list(map(plain, main.from_leader)),
        "time": main.claimed_time,
    }


def _each(claims: Claims) -> set[tuple[str, object]]:
    made: set[tuple[str, object]] = set()
    for kind, claim in asdict(claims).items():
        if claim:
            made.update((kind, each) for each in (claim if isinstance(claim, list) else [claim]))
    return made


def _note_harm(record: Record, old: Standing, new: Standing) -> None:
    for arm, metrics in new.harmed.items():
        for metric in metrics:
            if metric not in old.harmed.get(arm, ()):
                record.note("guardrail harmed", arm=arm, metric=metric)
    for arm in old.harmed:
        if arm not in new.harmed and record.number_of(arm) not in record.retired:
            record.note("harm withdrawn", arm=arm)
    if new.harmed.keys() != old.harmed.keys():
        record.state.served.batch = None


def _why_withdrawn(record: Record, old: Standing, new: Standing, findings: Findings) -> str:
    """It only words the history: the replay has already decided."""
    arms = {arm for _, arm in _each(old.claims) - _each(new.claims)}
    if arms & {record.arms[arm] for arm in record.retired}:
        return "an arm that it named was retired"
    if arms & new.harmed.keys():
        return "an arm that it favoured harms a guardrail"
    if arms & findings.suspected.keys():
        return "an arm that it favoured seems to harm a guardrail"
    if new.since > old.since:
        return "the difference has changed"
    if findings.obstacle:
        return "missing, late or repeated rewards could reverse it"
    return "it does not hold on today's data and arms"


def _stop_on(record: Record, findings: Findings) -> str | None:
    """The arm to conclude on, if the experiment's own rules say to stop."""
    settings = record.settings
    if findings.final:
        if arm := findings.advice["arm"]:
            return str(arm)
        leads = settings.control is None and findings.leader not in findings.harmed
        return findings.leader if leads and findings.leader else record.fallback
    named = findings.winner or findings.good_enough
    if not (named and settings.stop_on_verdict) or settings.looks:
        return None
    return named if findings.advice["action"] == CONCLUDE else None


def _stop_or_resume(record: Record) -> None:
    """An experiment that a verdict has stopped stays so only while that verdict says to stop.

    A trial that has ended must enrol nobody else, so only `resume` can start it again.
    """
    operations, arm = record.state.operations, record.state.standing.stop_on
    if arm == record.winner:
        operations.stop_is_firm = bool(record.settings.looks)
    elif operations.stopped_from and not operations.stop_is_firm:
        record.stage, record.winner, operations.stopped_from = operations.stopped_from, None, None
        record.note("resumed" if record.stage == RUNNING else "paused")
        if record.stage == RUNNING:
            shelve(record, False)
    if arm and arm != operations.overruled and record.stage != CONCLUDED:
        operations.stopped_from, operations.stop_is_firm = record.stage, bool(record.settings.looks)
        record.stage, record.winner, operations.despite_harm = CONCLUDED, arm, False
        record.note("concluded", arm=arm)


def shelve(record: Record, archived: bool) -> None:
    if record.archived != archived:
        record.archived = int(archived)
        record.note("archived" if archived else "taken out of the archive")
