"""From one metric's log to its analysis."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from brazo._base.checks import numbers
from brazo._base.errors import InputError
from brazo.analysis.file_periods import FilePeriods
from brazo.analysis.findings import ArmSummary, Findings, chosen, findings_of, summaries
from brazo.analysis.looks import Judged, judge_by_looks
from brazo.analysis.result import Analysis
from brazo.logs import checks
from brazo.logs.log import ALARM, Log
from brazo.logs.summarising import doubts_of, statistics_of
from brazo.presentation.text import Text, paragraph
from brazo.problems.uncertainty import chances_and_losses
from brazo.stats import intervals
from brazo.stats.course import Course, advance
from brazo.stats.design import Design
from brazo.stats.guardrails import harmed_by
from brazo.stats.intervals import Intervals
from brazo.stats.means import reconciled
from brazo.stats.outlook import outlook
from brazo.stats.paired import Paired
from brazo.stats.statistics import Statistics
from brazo.stats.sums import Tally, ratio
from brazo.stats.swings import allowing_for_swings, swings
from brazo.stats.verdict import MISSING, NO_WINNER, Guarded, Question, Test, Verdict, judge

Split = Sequence[float] | Mapping[str, float]


@dataclass(frozen=True)
class Method:
    """What a design leaves open about how a file is judged."""

    fixed: bool = False
    split: Split | None = None
    seed: int = 0
    strict: bool = False  # whether each arm's being beaten is a claim of its own
    only_winner: bool = False  # whether it is not, even at a fixed size
    harmful: Collection[str] = ()
    guardrail: bool = False
    by_period: bool = False


def analysis_of(log: Log, design: Design, method: Method) -> Analysis:
    # Each factor is checked, and a false alarm in any would refuse the whole test.
    adaptive = checks.adaptation(log, ALARM / 100 if method.only_winner else ALARM)
    names, fixed = log.names, method.fixed
    if fixed and adaptive:
        raise InputError(
            f"--fixed needs a split set in advance, but this log is adaptive: {adaptive}."
        )
    question = design.question(names)
    question = question._replace(
        strict=question.strict or method.strict or (fixed and not method.only_winner)
    )
    guarded = Guarded(np.isin(names, list(method.harmful))) if method.harmful else None
    statistics, verdict, course, looks = (
        judge_by_looks(log, design, guarded)
        if design.looks
        else _judge_once(log, design, question, fixed, guarded)
    )
    leader = int(verdict.leader)
    base = leader if question.control is None else question.control
    others, widening = np.arange(len(names)) != base, np.ones(len(names))
    if _has_periods(log):
        widening = swings(log.coarse_periods, base, log.binary).widening
    whole = statistics_of(log) if design.looks else statistics
    arms, misleading = _summaries(log, whole, verdict, design, method, widening[others].max())
    title = log.table.wanted["reward"]
    found = findings_of(title, arms, statistics, question, verdict, course, fixed)
    found.paired = log.table.paired
    found.is_rate, found.plain_means_mislead = log.binary or log.table.is_rate, misleading
    found.obstructed = found.obstructed or list(log.table.missing)
    found.final = bool(fixed or (design.looks and course.stopped))
    if method.guardrail:
        found.guardrail, found.no_events = (
            True,
            not statistics.nonzero.any() and not log.table.missing,
        )
        found.harmed = {arm: [title] for arm in chosen(names, harmed_by(verdict))}
    if not (found.final or design.looks):
        found.outlook = outlook(statistics, verdict, question)
    if fixed:
        risk = question.risk(len(names))
        p_values = _fixed_test(log, statistics, base, log.binary, risk)[1]
        p_values = np.where(widening > 1, np.nan, p_values)[others]
        for gap, p_value in zip(found.differences, p_values, strict=True):
            gap.p_value = float(p_value)
    if method.by_period and log.times is not None and not (log.by_context or design.looks):
        by_period = FilePeriods(log)
        found.periods = by_period.periods(base, question)
        found.change = by_period.change(leader, design.sign)
    contrast = statistics.comparisons.against(base, log.binary)
    behind = (design.sign * verdict.differences.estimate).clip(0)
    return Analysis(
        **vars(found),
        errors=(widening * ratio(np.sqrt(contrast.squares), contrast.weight))[others],
        reward_lost=float(np.nansum((log.counts * behind)[verdict.rivals])),
        is_ratio="per" in log.table.wanted,
        could_be_fixed=not (fixed or adaptive or design.horizon),
        method=_trial_method(design, looks) if design.looks else _method(log, fixed),
        warnings=[
            *log.table.notes,
            *warnings_of(log, method, leader, design.sign),
            *_limits(log, statistics, bool(widening.max() > 1)),
        ],
    )


def replayed_analysis(found: Findings, design: Design, closed: int, method: Method) -> Analysis:
    """Of an export, whose findings are the experiment's own."""
    racing = [arm for arm in found.arms if arm.n and not arm.retired]
    lost = 0.0
    if racing:
        n, mean, alike, sd = np.array([(a.n, a.mean, a.like_for_like, a.sd) for a in racing]).T
        tally = Tally(n, n * mean, n * sd**2)
        _set_chances(
            racing,
            tally,
            alike - mean,
            design.binary,
            design.sign,
            1.0,
            replace(method, harmful=found.harmed),
        )
        lost = float(n @ ((design.sign * alike).max() - design.sign * alike))
    how: str = paragraph(
        Text("This is the experiment's own verdict, replayed from its export."),
        Text("Intervals hold however often you look, in large samples."),
    )
    if design.looks:
        taken = int(np.searchsorted(design.looks, closed, "right"))
        how = _trial_method(design, taken)
    return Analysis(**vars(found), reward_lost=lost, method=how, warnings=[])


def warnings_of(log: Log, method: Method, leader: int, sign: float) -> Iterator[Text]:
    yield from checks.traffic(log, None if method.split is None else _shares(log, method.split))
    yield from checks.pairing(log)
    yield from checks.repeated_units(log)
    yield from checks.missing_rewards(log)
    timed = log.probability is not None or log.times is not None
    yield from checks.drift(log, timed or not checks.adaptation(log))
    if not log.table.paired:  # there, a unit that is far out in every arm does no harm
        yield from checks.outlier(log, leader, sign)


def _has_periods(log: Log) -> bool:
    """With logged probabilities, each row is known to have been randomised by itself."""
    return log.times is not None and not log.scored


def _fixed_test(
    log: Log, statistics: Statistics, arm: Any, binary: bool, risk: float
) -> tuple[Intervals, Any]:
    """With its p-values."""
    if isinstance(paired := statistics.comparisons, Paired):
        return paired.fixed(arm, binary, risk)
    if log.strata is not None:
        return intervals.stratified_test(statistics, arm, binary, risk)
    return intervals.fixed_test(statistics.tally, arm, binary, risk)


def _fixed_differences(
    log: Log, statistics: Statistics, arm: Any, binary: bool, risk: float
) -> Intervals:
    return _fixed_test(log, statistics, arm, binary, risk)[0]


def _paired_differences(statistics: Statistics, arm: Any, binary: bool, risk: float) -> Intervals:
    return cast("Paired", statistics.comparisons).anytime(arm, binary, risk)


def _judge_once(
    log: Log, design: Design, question: Question, fixed: bool, guarded: Guarded | None
) -> Judged:
    statistics = statistics_of(log)
    test: Test = intervals.fixed_differences if fixed else intervals.anytime_differences
    if fixed and (log.table.paired or log.strata is not None):
        test = partial(_fixed_differences, log)
    elif log.table.paired:
        test = _paired_differences
    if _has_periods(log):
        test = allowing_for_swings(test, log.coarse_periods, fixed)
    active = log.active if np.any(log.active) else True
    verdict = judge(statistics, question, active, doubts_of(log), test, guarded)
    if log.missing_matters and log.table.missing.keys() - {*log.names, None}:
        verdict = verdict._replace(winner=NO_WINNER, obstacle=MISSING)  # an arm never answered
    course = advance(Course.start(len(log.names)), verdict, design, question, 0)
    return Judged(statistics, verdict, course, 0)


def _limits(log: Log, statistics: Statistics, swinging: bool) -> Iterator[Text]:
    if swinging:
        yield Text(
            "The difference swings between periods far beyond chance, so the periods are the "
            "sample, and the intervals are wider."
        )
    if log.scored and log.probabilities is None and (log.surplus < 0).any():
        yield Text("Such an arm gets no interval; give --time, or every arm's probability.")
    if log.by_context:
        yield Text(
            "Arms were chosen by context, so plain means are of different people. A difference is "
            "between giving everyone one arm or the other; use evaluate for who should get which."
        )
    if not (log.table.paired or statistics.ready(log.binary).all()):
        yield Text("Some arms have too few non-zero rewards for an interval; 10 are needed.")


def _shares(log: Log, given: Split) -> np.ndarray:
    """By name, or in the arms' natural order."""
    if hasattr(given, "items"):
        named = {log.number_of(name, "In the split,"): share for name, share in given.items()}
        given = [named[k] for k in sorted(named)]
    weights = numbers("The split", given, 1e-100)
    if weights.shape != (len(log.names),):
        raise InputError(f"The split needs a share for each of the {len(log.names)} arms.")
    return np.asarray(weights / weights.sum())


def _summaries(
    log: Log,
    statistics: Statistics,
    verdict: Verdict,
    design: Design,
    method: Method,
    widening: float,
) -> tuple[list[ArmSummary], bool]:
    """Each arm's figures, and whether their plain means mislead."""
    risk = design.alpha / (2 * len(log.names))
    if method.fixed:
        _, low, high = intervals.fixed_means(
            log.counts, log.means, log.deviations, log.binary, risk
        )
    else:
        _, low, high = intervals.anytime_means(statistics, log.binary, risk)
    if widening > 1:
        low, high = (log.means + widening * (end - log.means) for end in (low, high))
    means = reconciled(log.counts, Intervals(log.means, low, high), verdict, design.sign)
    arms = summaries(log.names, statistics, means, log.binary)
    for arm, active in zip(arms, np.broadcast_to(log.active, len(arms)), strict=True):
        arm.retired = not active
    shift = means.like_for_like - means.plain
    tally, binary = statistics.tally, log.binary
    if isinstance(paired := statistics.comparisons, Paired):
        deviations = paired.residual_variances(int(verdict.leader)) * (tally.count - 1)
        tally, binary = Tally(tally.count, tally.total, deviations), False
    _set_chances(arms, tally, shift, binary, design.sign, widening, method)
    return arms, means.misleading


def _set_chances(
    arms: list[ArmSummary],
    tally: Tally,
    shift: np.ndarray,
    binary: bool,
    sign: float,
    widening: float,
    method: Method,
) -> None:
    """Among the arms that harm no guardrail."""
    safe = [k for k, arm in enumerate(arms) if arm.name not in method.harmful]
    for arm in arms:
        arm.probability_best = 0.0
    if not safe:
        return
    chances, losses = chances_and_losses(
        tally[safe], binary, sign, shift[safe], widening, method.seed
    )
    for k, chance, loss in zip(safe, chances.tolist(), losses.tolist(), strict=True):
        arms[k].probability_best, arms[k].expected_loss = chance, loss


def _trial_method(design: Design, looks: int) -> Text:
    if not looks:
        return Text(
            "The design's first look is at {n:,} patients, so nothing is claimed.",
            n=design.looks[0],
        )
    return Text(
        "This is look {look} of {looks}, on the first {n:,} patients. Each difference's interval "
        "is as wide as that look's threshold.",
        look=looks,
        looks=len(design.looks),
        n=design.looks[looks - 1],
    )


def _method(log: Log, fixed: bool) -> Text:
    if log.table.paired:
        within = Text("Each difference is the mean of the units' own differences.")
        if fixed:
            return paragraph(
                within, Text("The test is valid for one look, at a size set in advance.")
            )
        if log.binary:
            return paragraph(within, Text("Intervals hold however often you look."))
        return paragraph(within, Text("Intervals hold however often you look, in large samples."))
    if fixed:
        return Text(
            "This is the ordinary fixed-size test. It is valid for one look, at a size set in "
            "advance."
        )
    how = Text(
        "No probabilities or times were given, so this assumes that the arms' means did not drift."
    )
    averaged = Text("Under drift, a difference is its weighted average over time.")
    if log.scored and log.probabilities and not log.by_context:
        how = paragraph(Text("They use every arm's probability."), averaged)
    elif log.scored:
        how = paragraph(Text("They use inverse-probability scores."), averaged)
    elif log.times is not None:
        how = paragraph(
            Text("Arms are compared within periods, assuming a steady split in each."), averaged
        )
    if log.binary and log.probabilities is not None and log.shuffled and not log.by_context:
        return paragraph(Text("Intervals hold however often you look."), how)
    return paragraph(Text("Intervals hold however often you look, in large samples."), how)
