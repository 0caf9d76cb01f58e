"""From one metric's log to its analysis."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from brazo._base.checks import numbers
from brazo._base.errors import InputError
from brazo.analysis.claims import claims_of
from brazo.analysis.findings import Analysis, ArmSummary
from brazo.analysis.gaps import gaps_of
from brazo.analysis.looks import Judged, judge_by_looks
from brazo.logs import checks
from brazo.logs.log import Log
from brazo.logs.summarising import doubts_of, statistics_of
from brazo.presentation.text import Text, paragraph
from brazo.problems.uncertainty import chances_and_losses
from brazo.stats import intervals
from brazo.stats.course import Course, advance
from brazo.stats.design import Design
from brazo.stats.guardrails import harmed_by
from brazo.stats.means import reconciled
from brazo.stats.outlook import Outlook, outlook
from brazo.stats.statistics import Statistics
from brazo.stats.sums import ratio
from brazo.stats.swings import allowing_for_swings, swings
from brazo.stats.verdict import MISSING, NO_WINNER, Question, Verdict, judge

Split = Sequence[float] | Mapping[str, float]


@dataclass(frozen=True)
class Method:
    """What a design leaves open about how a file is judged."""

    fixed: bool = False
    split: Split | None = None
    seed: int = 0
    strict: bool = False  # whether each arm's being beaten is a claim of its own
    harmful: Collection[str] = ()


def analysis_of(log: Log, design: Design, method: Method) -> Analysis:
    names, fixed, adaptive = log.names, method.fixed, checks.adaptation(log)
    if fixed and adaptive:
        raise InputError(
            f"--fixed needs a split set in advance, but this log is adaptive: {adaptive}."
        )
    question = design.question(names)
    question = question._replace(strict=question.strict or method.strict or fixed)
    harmful = np.isin(names, list(method.harmful)) if method.harmful else None
    statistics, verdict, course, looks = (
        judge_by_looks(log, design, harmful)
        if design.looks
        else _judge_once(log, design, question, fixed, harmful)
    )
    leader, (estimate, low, high) = int(verdict.leader), verdict.differences
    base = leader if question.control is None else question.control
    gaps, others = (
        gaps_of(statistics, verdict, question, names, fixed),
        np.arange(len(names)) != base,
    )
    widening = np.ones(len(names))
    if _has_periods(log):
        widening = swings(log.coarse_periods, base, log.binary).widening
    if fixed:
        p_values = intervals.fixed_test(
            statistics.tally, base, log.binary, question.risk(len(names))
        )[1]
        for gap, p_value in zip(
            gaps, np.where(widening > 1, np.nan, p_values)[others], strict=True
        ):
            gap.p_value = float(p_value)
    contrast = statistics.comparisons.against(base, log.binary)
    near = verdict.rivals & (np.maximum(-low, high) < (design.margin or 0))
    settled = (verdict.beaten | near)[verdict.rivals].all() and not verdict.obstacle
    whole = statistics_of(log) if design.looks else statistics
    arms, misleading = _summaries(log, whole, verdict, design, method, widening[others].max())
    final, title = bool(fixed or (design.looks and course.stopped)), log.table.wanted["reward"]
    return Analysis(
        name=title,
        metric=title,
        is_rate=log.binary or log.table.is_rate,
        minimize=design.minimize,
        arms=arms,
        plain_means_mislead=misleading,
        differences=gaps,
        errors=(widening * ratio(np.sqrt(contrast.squares), contrast.weight))[others],
        leader=names[leader],
        control=design.control,
        **claims_of(course, names),
        obstacle=verdict.obstacle,
        obstructed=[names[k] for k in np.flatnonzero(verdict.obstructed)]
        or list(log.table.missing),
        equivalent=[names[k] for k in np.flatnonzero(near)] if settled else [],
        trailing=[names[k] for k in np.flatnonzero(harmed_by(verdict))],
        outlook=Outlook() if final or design.looks else outlook(statistics, verdict, question),
        reward_lost=float(
            np.nansum((log.counts * (design.sign * estimate).clip(0))[verdict.rivals])
        ),
        alpha=design.alpha,
        final=final,
        could_be_fixed=not (fixed or adaptive or design.horizon),
        method=_trial_method(design, looks) if design.looks else _method(log, fixed),
        warnings=[
            *log.table.notes,
            *checks.traffic(log, None if method.split is None else _shares(log, method.split)),
            *checks.repeated_units(log),
            *checks.missing_rewards(log),
            *checks.drift(
                log, log.probability is not None or log.times is not None or not adaptive
            ),
            *checks.outlier(log, leader, design.sign),
            *_limits(log, statistics, widening.max() > 1),
        ],
    )


def _has_periods(log: Log) -> bool:
    """With logged probabilities, each row is known to have been randomised by itself."""
    return log.times is not None and not log.scored


def _judge_once(log: Log, design: Design, question: Question, fixed: bool, harmful: Any) -> Judged:
    statistics = statistics_of(log)
    test = intervals.fixed_differences if fixed else intervals.anytime_differences
    if _has_periods(log):
        test = allowing_for_swings(test, log.coarse_periods, fixed)  # type: ignore[assignment]
    verdict = judge(
        statistics,
        question,
        log.active if np.sum(log.active) > 1 else True,
        doubts_of(log),
        test,
        harmful,
    )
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
    if not statistics.ready(log.binary).all():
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
    means = reconciled(log.counts, intervals.Intervals(log.means, low, high), verdict, design.sign)
    shift = means.like_for_like - means.plain
    odds = chances_and_losses(
        statistics.tally, log.binary, design.sign, shift, widening, method.seed
    )
    shown = np.clip(means, 0, 1) if log.binary else means
    rows = zip(log.names, log.counts, np.stack([*shown, *odds], axis=1).tolist(), strict=True)
    return [ArmSummary(name, int(n), *row) for name, n, row in rows], means.misleading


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
