"""A live experiment's findings. The store and the analysis of its export both get them here."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from brazo._base.rounding import SUMMING, all_denoised
from brazo.analysis.findings import ArmSummary, Findings, chosen, findings_of, gathered, summaries
from brazo.analysis.gaps import Gap, gaps_of
from brazo.analysis.periods import Change, live_periods, time_label
from brazo.stats.blocks import Blocks
from brazo.stats.course import Course, verdict_at
from brazo.stats.inquiry import MAIN, Inquiry
from brazo.stats.intervals import Intervals, anytime_means
from brazo.stats.means import Means, reconciled
from brazo.stats.outlook import outlook
from brazo.stats.replay import Evidence, after_a_turn, awaited_arms, replay, watch
from brazo.stats.verdict import NO_WINNER, Guarded, Question, Verdict, judge


@dataclass
class LeaderGap:
    """The leader's mean less a rival's."""

    arm: str
    versus: str
    estimate: float
    low: float
    high: float


@dataclass
class LiveMetric:
    """One metric's findings, and what only a store needs of its replay."""

    findings: Findings
    awaited: list[str]  # arms whose part of an upload has not come
    readings: list[str]
    claimed_size: int = 0  # the closed decisions with which the claims last changed
    claimed_time: float = 0.0
    trial_looks: int = 0
    since: int = 0  # the closed decisions before the last change
    ruled_out: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    runner_up: str | None = None
    step: float | None = None  # the size of a reward that matters, once every arm has shown it
    from_leader: list[LeaderGap] = field(default_factory=list)
    from_first: list[Gap] = field(default_factory=list)  # against the control or the first arm


def replayed(
    inquiry: Inquiry, name: str, blocks: Blocks, earlier: Mapping[str, LiveMetric]
) -> LiveMetric:
    """`earlier` has the metrics that come before this one in the inquiry's order."""
    if name == MAIN:
        return _main(inquiry, blocks, earlier)
    metric, evidence, base = inquiry.metrics[name], Evidence(inquiry, name, blocks), None
    if not metric.guardrail and metric.design.control is None:
        base = earlier[MAIN].findings.leader  # so that all metrics read one way
    question = inquiry.question(name, base)
    statistics, doubts = evidence.at(len(blocks) - 1)
    verdict = judge(statistics, question, inquiry.active, doubts)
    found = _findings(inquiry, name, blocks, evidence, question, verdict, None)
    found.findings.control = metric.design.control
    if metric.guardrail:
        _add_harm(found.findings, inquiry, name, blocks, evidence)
    return found


def together(declared: list[str], each: Mapping[str, LiveMetric]) -> Findings:
    """The main metric's findings, with the others in the order in which they were declared."""
    others = [each[name].findings for name in declared if name != MAIN and name in each]
    return replace(each[MAIN].findings, other_metrics=others)


def _add_harm(
    findings: Findings, inquiry: Inquiry, name: str, blocks: Blocks, evidence: Evidence
) -> None:
    names, watched = inquiry.names, watch(inquiry, name, blocks, evidence)
    kept = [
        harm.arm
        for harm in inquiry.kept_harm
        if harm.metric == name and inquiry.closed < harm.until
    ]
    harmful = (watched.harmful | np.isin(names, kept)) & inquiry.active
    findings.guardrail = True
    if inquiry.now < watched.complete_at:
        findings.provisional_until = watched.complete_at
    findings.harmed = {arm: [name] for arm in chosen(names, harmful)}
    findings.suspected = dict.fromkeys(chosen(names, watched.suspected & ~harmful), name)
    findings.cleared = chosen(names, watched.cleared & ~harmful)
    counted, design = evidence.at(len(blocks) - 1), inquiry.metrics[name].design
    tally = (counted[1].with_late or counted[0]).tally
    findings.no_events = not tally.count.any()
    if not design.leaves_out_silence:
        findings.no_events = bool((tally.total == design.silence * tally.count).all())


def _main(inquiry: Inquiry, blocks: Blocks, earlier: Mapping[str, LiveMetric]) -> LiveMetric:
    names, metric, question = inquiry.names, inquiry.metrics[MAIN], inquiry.question(MAIN)
    guardrails = [earlier[name].findings for name in inquiry.order[: inquiry.order.index(MAIN)]]
    harmed, suspected = gathered(guardrails)
    guarded = Guarded(np.isin(names, list(harmed)), np.isin(names, list(suspected)))
    whole = Evidence(inquiry, MAIN, blocks)
    past = replay(inquiry, blocks, whole, guarded)
    question = after_a_turn(inquiry) if past.turn else question
    statistics, doubts = past.evidence.at(len(blocks) - 1)
    # A trial's intervals are those of the last look taken: the next look's threshold is lower,
    # and holds only for the patients of that look.
    look = max(past.trial_looks - 1, 0)
    verdict = verdict_at(metric.design, question, statistics, look, inquiry.active, doubts, guarded)
    found = _findings(inquiry, MAIN, blocks, past.evidence, question, verdict, past.course)
    findings = found.findings
    findings.harmed, findings.suspected = harmed, suspected
    findings.final = bool(metric.design.looks and past.course.stopped)
    findings.full, findings.provisional_until = inquiry.full, past.provisional_until
    if not (inquiry.by_context or metric.design.looks or past.course.named != NO_WINNER):
        findings.outlook = outlook(statistics, verdict, question)
    if not (inquiry.by_context or metric.design.looks):
        base = int(verdict.leader if question.control is None else question.control)
        counts = whole.at(np.arange(len(blocks)))[0].tally.count
        findings.periods = live_periods(
            blocks, whole.pairs, counts, inquiry.looks, names, base, question
        )
    if turn := past.turn:
        start = time_label(blocks.first_time[turn.start])
        findings.change = Change(names[turn.arm], names[turn.rival], f"{start} UTC", True)
        found.since = int(blocks.size[turn.start - 1])
    found.claimed_size = int(blocks.size[past.claimed])
    found.claimed_time = float(blocks.last_time[past.claimed] + metric.window)
    found.trial_looks = past.trial_looks
    found.from_leader = [
        LeaderGap(
            names[verdict.leader], names[rival], *(float(end[rival]) for end in verdict.differences)
        )
        for rival in np.flatnonzero(verdict.rivals)
    ]
    if (statistics.ready(question.binary) | (statistics.tally.count == 0))[inquiry.active].all():
        found.step = float(np.max(statistics.step(question.binary)))
    if not metric.design.looks:
        found.ruled_out = chosen(names, past.course.ruled_out(past.beaten))
    found.dropped = chosen(names, past.course.dropped)
    found.runner_up = None if past.runner_up is None else names[past.runner_up]
    from_first = inquiry.question(MAIN, metric.design.control or names[0])
    against = judge(statistics, from_first, inquiry.active)
    found.from_first = gaps_of(statistics, against, from_first, names)
    return found


def _findings(
    inquiry: Inquiry,
    name: str,
    blocks: Blocks,
    evidence: Evidence,
    question: Question,
    verdict: Verdict,
    course: Course | None,
) -> LiveMetric:
    statistics, paired = evidence.at(len(blocks) - 1)[0], blocks.paired
    means, in_race = _means(inquiry, evidence, question, verdict)
    arms: list[ArmSummary] = summaries(inquiry.arms, evidence.all_arms, means, question.binary)
    for arm in inquiry.retired:
        arms[arm].retired = True
    findings = findings_of(
        inquiry.metrics[name].title,
        [arms[arm] for arm in paired],
        statistics,
        question,
        verdict,
        course or Course.start(len(paired)),
    )
    active = set(chosen(inquiry.names, inquiry.active))
    findings.arms = arms
    findings.differences = [gap for gap in findings.differences if gap.arm in active]
    if statistics.tally.count.any() and not inquiry.by_context:
        findings.plain_means_mislead = in_race.misleading
    awaited = chosen(inquiry.names, awaited_arms(inquiry, name, blocks)[0])
    return LiveMetric(findings, awaited, sorted(blocks.readings))


def _means(
    inquiry: Inquiry, evidence: Evidence, question: Question, verdict: Verdict
) -> tuple[Means, Means]:
    """Those of all the arms, and of the paired ones."""
    risk, paired = question.alpha / (2 * len(inquiry.arms)), inquiry.paired
    estimate, low, high = anytime_means(evidence.all_arms, question.binary, risk)
    estimate = all_denoised(estimate, SUMMING * np.abs(estimate))
    own = Intervals(estimate[paired], low[paired], high[paired])
    in_race = reconciled(evidence.all_arms.tally.count[paired], own, verdict, question.sign)
    figures = np.array([estimate, estimate, low, high])
    figures[:, paired] = in_race
    return Means(*figures), in_race
