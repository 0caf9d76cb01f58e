"""`analyze`: a verdict that holds under adaptive assignment, peeking and drift."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from brazo._base.checks import checked_alpha, checked_seed, number, numbers
from brazo._base.errors import InputError
from brazo.analysis.findings import Analysis, ArmSummary, Gap
from brazo.logs import checks
from brazo.logs.log import Log, read_log
from brazo.logs.summarising import late_reading, statistics_of
from brazo.presentation.text import call_text
from brazo.problems.uncertainty import draw_means, times_best
from brazo.stats.boundary import one_sided_risk
from brazo.stats.intervals import (
    anytime_differences,
    anytime_means,
    fixed_differences,
    fixed_means,
    fixed_test,
)
from brazo.stats.statistics import Statistics
from brazo.stats.verdict import MISSING, NO_WINNER, Question, judge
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
    alpha: float = 0.05,
    margin: float | None = None,
    split: Split | None = None,
    seed: int = 0,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> Analysis:
    """`table` is a path, a pandas or Polars frame, or a dict of columns.

    `probability` is that of the arm played; columns named p_<arm> give every arm's. `margin` is the
    smallest difference that matters, and `split` the intended shares. `fixed` gives the ordinary
    test, for a finished experiment whose size and split were set in advance.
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
        "seed": seed,
    }
    reading = FileOptions(encoding, decimal, sheet)
    log = read_log(table, columns, reading)
    minimize = minimize or log.minimize
    arms, sign = len(log.names), -1.0 if minimize else 1.0
    if arms < 2:
        raise InputError(" ".join([f"{log.table.source} has only one arm.", *log.table.notes]))
    alpha, adaptive = checked_alpha(alpha), checks.adaptation(log)
    if fixed and adaptive:
        raise InputError(
            f"--fixed needs a split set in advance, but this log is adaptive: {adaptive}."
        )
    risk, statistics = one_sided_risk(alpha, arms), statistics_of(log)
    test = fixed_differences if fixed else anytime_differences
    question = Question(log.binary, minimize, alpha, not log.missing_matters)
    verdict = judge(statistics, question, late=late_reading(log), test=test)
    if log.missing_matters and log.table.missing.keys() - {*log.names, None}:
        verdict = verdict._replace(winner=NO_WINNER, obstacle=MISSING)  # an arm never answered
    leader, (estimate, low, high) = int(verdict.leader), verdict.differences
    rivals = np.flatnonzero(np.arange(arms) != leader)
    nearest = rivals[verdict.differences.oriented(sign).low[rivals].argmin()]
    beaten = verdict.beaten[rivals]
    near = np.maximum(-low, high)[rivals] < (0 if margin is None else number("margin", margin, 0))
    base = leader if control is None else log.number_of(control, "The control")
    from_base = verdict.differences if base == leader else test(statistics, base, log.binary, risk)
    p_values = np.full(arms, np.nan)
    if fixed:
        p_values = fixed_test(statistics.tally, base, log.binary, risk)[1]
    gaps = np.stack([*from_base.oriented(-1), p_values], 1)
    concurrent = log.probability is not None or log.times is not None
    warnings = [
        *log.table.notes,
        *checks.traffic(log, None if split is None else shares(log, split)),
        *checks.repeated_units(log),
        *checks.missing_rewards(log),
        *checks.drift(log, concurrent or not adaptive),
        *checks.outlier(log, leader, sign),
    ]
    if log.scored and log.probabilities is None and (log.surplus < 0).any():
        warnings.append("Such an arm gets no interval; give --time, or every arm's probability.")
    if log.by_context:
        warnings.append(
            "Arms were chosen by context, so plain means are of different people. A difference is "
            "between giving everyone one arm or the other; use evaluate for who should get which."
        )
    if not statistics.ready(log.binary).all():
        warnings.append("Some arms have too few non-zero rewards for an interval; 10 are needed.")
    analysis = Analysis(
        arms=_summaries(log, statistics, alpha / (2 * arms), fixed, sign, checked_seed(seed)),
        differences=[
            Gap(log.names[k], log.names[base], *gaps[k].tolist()) for k in range(arms) if k != base
        ],
        leader=log.names[leader],
        winner=log.names[leader] if verdict.winner != NO_WINNER else None,
        obstacle=verdict.obstacle,
        closest=Gap(
            log.names[leader], log.names[nearest], estimate[nearest], low[nearest], high[nearest]
        ),
        equivalent=[log.names[k] for k in rivals[near]]
        if (beaten | near).all() and not verdict.obstacle
        else [],
        reward_lost=float(np.nansum((log.counts * (sign * estimate).clip(0))[rivals])),
        alpha=alpha,
        fixed=bool(fixed),
        could_be_fixed=not fixed and not adaptive,
        method=_method(log, fixed),
        warnings=list(map(str, warnings)),
    )
    analysis.code = call_text("analyze", table, {**columns, **settings, **vars(reading)})
    return analysis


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
    log: Log, statistics: Statistics, risk: float, fixed: bool, sign: float, seed: int
) -> list[ArmSummary]:
    sums = log.counts, log.means, log.deviations
    intervals = (
        fixed_means(*sums, log.binary, risk)
        if fixed
        else anytime_means(statistics, log.binary, risk)
    )
    draws = int(np.clip(ALL_DRAWS // len(log.names), 200, 100_000))
    drawn = sign * draw_means(*sums, log.binary, draws, np.random.default_rng(seed))
    behind = drawn.max(axis=1, keepdims=True) - drawn
    best = times_best(drawn) / draws
    columns = np.stack([log.means, *intervals[1:], best, behind.mean(axis=0)], axis=1).tolist()
    return [
        ArmSummary(name, int(n), *row)
        for name, n, row in zip(log.names, log.counts, columns, strict=True)
    ]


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
