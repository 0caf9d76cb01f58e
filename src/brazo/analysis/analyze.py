"""`analyze`: a verdict that holds under adaptive assignment, peeking and drift."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from brazo._base.checks import checked_seed, numbers
from brazo._base.errors import InputError
from brazo.analysis.claims import claims_of
from brazo.analysis.findings import Analysis, ArmSummary, Gap
from brazo.analysis.looks import Judged, judge_by_looks
from brazo.logs import checks
from brazo.logs.log import Log, read_log
from brazo.logs.summarising import late_reading, statistics_of
from brazo.presentation.text import call_text
from brazo.problems.uncertainty import draw_means, times_best
from brazo.stats.course import Course, advance
from brazo.stats.design import Design, Source, design_in, read_design
from brazo.stats.intervals import (
    anytime_differences,
    anytime_means,
    fixed_differences,
    fixed_means,
    fixed_test,
)
from brazo.stats.means import reconciled
from brazo.stats.outlook import Outlook, outlook
from brazo.stats.statistics import Statistics
from brazo.stats.verdict import MISSING, NO_WINNER, Verdict, judge
from brazo.tables.table import FileOptions

ALL_DRAWS = 1_200_000
Split = Sequence[float] | Mapping[str, float]


def analyze(
    table: Any,
    *,
    arm: str | None = None,
    reward: str | None = None,
    trials: str | None = None,
    probability: str | None = None,
    time: str | None = None,
    unit: str | None = None,
    control: str | None = None,
    minimize: bool = False,
    fixed: bool = False,
    alpha: float | None = None,
    margin: float | None = None,
    split: Split | None = None,
    design: Source | None = None,
    seed: int = 0,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> Analysis:
    """Say whether an experiment has a winner, by a rule that allows for peeking and drift.

    Parameters
    ----------
    table : path, data frame or dict of columns
        The log.
    arm, reward : str, optional
        The columns that hold each row's arm and reward.
    trials : str, optional
        A column of counts. Each row is then `reward` successes in `trials` tries.
    probability : str, optional
        The column with the probability of the arm played. Columns named p_<arm> give every arm's.
    time, unit : str, optional
        The columns that say when each row happened, and who it is about.
    control : str, optional
        The arm that others are compared with.
    minimize : bool
        Whether lower rewards are better.
    fixed : bool
        Whether to use the ordinary test, for a finished experiment whose size and split were set in
        advance.
    alpha : float, optional
        The largest chance of a false claim. The default is 0.05.
    margin : float, optional
        The smallest difference that matters.
    split : list or dict, optional
        The intended shares, which the traffic is checked against.
    design : path or dict, optional
        A design that `plan` saved. It settles the question and the looks.
    seed : int
        It fixes the draws behind "chance best".
    encoding, decimal, sheet : str, optional
        As for `compare`.

    Returns
    -------
    Analysis
        It has the `winner` or None, `better_than_control`, the `arms`, their `differences` and any
        `warnings`. It prints as tables, and `report(path)` writes a page.

    Examples
    --------
    >>> totals = {"page": ["old", "new"], "sales": [150, 240], "visits": [2000, 2000]}
    >>> bz.analyze(totals, arm="page", reward="sales", trials="visits").winner
    'new'
    """
    columns = {
        "arm": arm,
        "reward": reward,
        "trials": trials,
        "probability": probability,
        "time": time,
        "unit": unit,
    }
    settings: dict[str, Any] = {
        "control": control,
        "minimize": minimize,
        "fixed": fixed,
        "alpha": alpha,
        "margin": margin,
        "split": split,
        "design": design and os.fspath(design) if not isinstance(design, Mapping) else design,
        "seed": seed,
    }
    reading = FileOptions(encoding, decimal, sheet)
    log = read_log(table, columns, reading)
    if len(log.names) < 2:
        raise InputError(" ".join([f"{log.table.source} has only one arm.", *log.table.notes]))
    asked = {key: settings[key] for key in ("control", "minimize", "alpha", "margin")}
    rules, adaptive = _design_for(log, design, asked, fixed), checks.adaptation(log)
    if fixed and adaptive:
        raise InputError(
            f"--fixed needs a split set in advance, but this log is adaptive: {adaptive}."
        )
    question = rules.question(log.names)
    judged = judge_by_looks(log, rules) if rules.looks else _judge_once(log, rules, fixed)
    statistics, verdict, course, _ = judged
    warnings = [
        *log.table.notes,
        *checks.traffic(log, None if split is None else shares(log, split)),
        *checks.repeated_units(log),
        *checks.missing_rewards(log),
        *checks.drift(log, log.probability is not None or log.times is not None or not adaptive),
        *checks.outlier(log, int(verdict.leader), rules.sign),
        *_limits(log, statistics),
    ]
    leader, (estimate, low, high) = int(verdict.leader), verdict.differences
    rivals = np.flatnonzero(verdict.rivals)
    nearest = rivals[verdict.differences.oriented(rules.sign).low[rivals].argmin()]
    near = verdict.rivals & (np.maximum(-low, high) < (rules.margin or 0))
    settled = (verdict.beaten | near)[rivals].all() and not verdict.obstacle
    base = leader if question.control is None else question.control
    p_values = np.full(len(log.names), np.nan)
    if fixed:
        p_values = fixed_test(statistics.tally, base, log.binary, question.risk(len(log.names)))[1]
    gaps = np.stack([*(verdict.from_control or verdict.differences).oriented(-1), p_values], 1)
    arms, misleading = _summaries(
        log,
        statistics_of(log) if rules.looks else statistics,
        verdict,
        rules,
        fixed,
        checked_seed(seed),
    )
    final = bool(fixed or (rules.looks and course.stopped))
    return Analysis(
        arms=arms,
        plain_means_mislead=misleading,
        differences=[
            Gap(name, log.names[base], *gaps[k].tolist())
            for k, name in enumerate(log.names)
            if k != base
        ],
        leader=log.names[leader],
        control=rules.control,
        **claims_of(course, log.names),
        obstacle=verdict.obstacle,
        closest=Gap(
            log.names[leader], log.names[nearest], estimate[nearest], low[nearest], high[nearest]
        ),
        equivalent=[log.names[k] for k in np.flatnonzero(near)] if settled else [],
        outlook=Outlook() if final or rules.looks else outlook(statistics, verdict, question),
        reward_lost=float(np.nansum((log.counts * (rules.sign * estimate).clip(0))[rivals])),
        alpha=rules.alpha,
        fixed=bool(fixed),
        final=final,
        could_be_fixed=not (fixed or adaptive or design),
        method=_trial_method(rules, judged.looks) if rules.looks else _method(log, fixed),
        warnings=list(map(str, warnings)),
        code=call_text("analyze", table, {**columns, **settings, **vars(reading)}),
    )


def _design_for(log: Log, source: Source | None, asked: dict[str, Any], fixed: bool) -> Design:
    """A saved design, or else one that asks what the options ask."""
    given = {key: value for key, value in asked.items() if value is not None and value is not False}
    if source is None:
        design = Design(
            reward="binary" if log.binary else "real",
            silence="missing" if log.missing_matters else "ignored",
            **{"minimize": log.minimize, **given},
        )
    else:
        design = design_in(saved := read_design(source))
        for key in [key for key in given if given[key] != getattr(design, key)] + ["fixed"] * fixed:
            raise InputError(f"The design settles the question, so {key} cannot be given as well.")
        for name in set(saved["arms"]) ^ set(log.names):
            where = "is not in the design" if name in log.names else "has no outcomes in the log"
            raise InputError(f"The arm {name!r} {where}.")
        if design.binary and not log.binary:
            raise InputError("The design is for rewards of 0 or 1, and the log has others.")
    design.check_arms(log.names)
    return design


def _judge_once(log: Log, design: Design, fixed: bool) -> Judged:
    statistics, question = statistics_of(log), design.question(log.names)
    test = fixed_differences if fixed else anytime_differences
    verdict = judge(statistics, question, late=late_reading(log), test=test)
    if log.missing_matters and log.table.missing.keys() - {*log.names, None}:
        verdict = verdict._replace(winner=NO_WINNER, obstacle=MISSING)  # an arm never answered
    course = advance(Course.start(len(log.names)), verdict, design, question, 0)
    return Judged(statistics, verdict, course, 0)


def _limits(log: Log, statistics: Statistics) -> Iterator[str]:
    if log.scored and log.probabilities is None and (log.surplus < 0).any():
        yield "Such an arm gets no interval; give --time, or every arm's probability."
    if log.by_context:
        yield (
            "Arms were chosen by context, so plain means are of different people. A difference is "
            "between giving everyone one arm or the other; use evaluate for who should get which."
        )
    if not statistics.ready(log.binary).all():
        yield "Some arms have too few non-zero rewards for an interval; 10 are needed."


def shares(log: Log, given: Split) -> np.ndarray:
    """By name, or in the arms' natural order."""
    if hasattr(given, "items"):
        named = {log.number_of(name, "In the split,"): share for name, share in given.items()}
        given = [named[k] for k in sorted(named)]
    weights = numbers("The split", given, 1e-100)
    if weights.shape != (len(log.names),):
        raise InputError(f"The split needs a share for each of the {len(log.names)} arms.")
    return np.asarray(weights / weights.sum())


def _summaries(
    log: Log, statistics: Statistics, verdict: Verdict, design: Design, fixed: bool, seed: int
) -> tuple[list[ArmSummary], bool]:
    """Each arm's figures, and whether their plain means mislead."""
    sums, risk = (log.counts, log.means, log.deviations), design.alpha / (2 * len(log.names))
    if fixed:
        plain = fixed_means(*sums, log.binary, risk)
    else:
        plain = anytime_means(statistics, log.binary, risk)._replace(estimate=log.means)
    means = reconciled(log.counts, plain, verdict, design.sign)
    draws = int(np.clip(ALL_DRAWS // len(log.names), 200, 100_000))
    drawn = draw_means(*sums, log.binary, draws, np.random.default_rng(seed))
    drawn = design.sign * (drawn + (means.like_for_like - means.plain))
    behind = drawn.max(axis=1, keepdims=True) - drawn
    shown = np.clip(means, 0, 1) if log.binary else means
    columns = np.stack([*shown, times_best(drawn) / draws, behind.mean(axis=0)], axis=1).tolist()
    rows = zip(log.names, log.counts, columns, strict=True)
    return [ArmSummary(name, int(n), *row) for name, n, row in rows], means.misleading


def _trial_method(design: Design, looks: int) -> str:
    if not looks:
        return f"The design's first look is at {design.looks[0]:,} patients, so nothing is claimed."
    return (
        f"This is look {looks} of {len(design.looks)}, on the first {design.looks[looks - 1]:,} "
        "patients. Each difference's interval is as wide as that look's threshold."
    )


def _method(log: Log, fixed: bool) -> str:
    if fixed:
        return (
            "This is the ordinary fixed-size test. It is valid for one look, at a size set in "
            "advance."
        )
    how = (
        "No probabilities or times were given, so this assumes that the arms' means did not drift."
    )
    if log.scored:
        used = (
            "every arm's probability"
            if log.probabilities and not log.by_context
            else "inverse-probability scores"
        )
        how = f"They use {used}; under drift, a difference is its weighted average over time."
    elif log.times is not None:
        how = (
            "Arms are compared within periods, assuming a steady split in each; under drift, a "
            "difference is its weighted average over time."
        )
    exact = log.binary and log.probabilities is not None and log.shuffled and not log.by_context
    return f"Intervals hold however often you look{'' if exact else ', in large samples'}. {how}"
