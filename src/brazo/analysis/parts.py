"""One test's metrics, guardrails and segments, each analysed and then put together."""

import re
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from brazo._base.errors import InputError
from brazo.analysis.findings import Findings, gathered
from brazo.analysis.judging import Method, analysis_of, replayed_analysis, warnings_of
from brazo.analysis.result import Analysis
from brazo.logs import checks
from brazo.logs.adjusting import capped, with_covariates
from brazo.logs.log import DOUBTS, LOWER_IS_BETTER, MISSING_MATTERS, Log
from brazo.logs.reading import log_of
from brazo.presentation.text import Text, listed, quoted
from brazo.stats.design import Design, design_in
from brazo.stats.guardrails import guardrail_alpha
from brazo.stats.inquiry import MAIN, Inquiry
from brazo.tables.observations import drop_strays, observations
from brazo.tables.table import Table, metric_roles, roles_of
from brazo.tables.units import linearise

MOST_SEGMENTS = 1000
PEEKING = 25  # the test that segments differ gets alpha over this, since one may look again
DIRECTIONS = {"lower": True, "higher": False}
# Names that leave no doubt which way is better.
LOWER_IS_GOOD = r"refund|error|crash|latenc|churn|bounce|cancel|complain|unsub|death|fail|adverse"
HIGHER_IS_GOOD = r"retain|retention|revenue|conver|purchase|satisf|surviv|success|click|order"


@dataclass(frozen=True)
class Request:
    """What `analyze` was asked, beyond how to read the file."""

    question: dict[str, Any]  # the control, minimize, alpha and margin, where they were given
    saved: dict[str, Any] | None  # a design
    method: Method
    cap: float | None
    directions: dict[str, bool]  # by a metric's role, whether lower is better, where that was said
    guardrails: list[Findings] | None = None  # as an export's replay found them


def metric_and_direction(text: object) -> tuple[Any, bool | None]:
    """From `refunds:lower`, the column and whether lower is better."""
    name, _, direction = str(text).rpartition(":")
    return (name, DIRECTIONS[direction]) if name and direction in DIRECTIONS else (text, None)


def analysed(results: Table, request: Request) -> Analysis:
    table = observations(results)
    listed_arms = any(role.startswith("probability") for role in table.wanted)
    if not (listed_arms or request.saved or results.options.arms):
        drop_strays(table, request.question.get("control"))
    if "per" in table.wanted:
        table.wanted["reward"] = f"{table.wanted['reward']} / {table.wanted['per']}"
    log = adjusted_log(table, request, "reward")
    design, method = _design_for(log, request), request.method
    other_metrics = partial(_other_metrics, results, request, log.names)
    guardrails = other_metrics(design, True)
    harmed, _ = gathered(request.guardrails or guardrails)
    _stratify(log)
    found = analysis_of(log, design, replace(method, harmful=harmed, by_period=True))
    alike = _plain_design(log, control=found.differences[0].versus, alpha=design.alpha)
    others = other_metrics(alike, False) + guardrails
    found.harmed, found.other_metrics, known = harmed, list(others), set(found.warnings)
    for each in others:
        new = [note for note in each.warnings if note not in known]
        found.warnings += [Text("For {name}: {note}", name=quoted(each.name), note=n) for n in new]
    if "by" in table.wanted:
        _add_segments(found, table, request, design)
    return found


def analysed_export(
    findings: Findings, inquiry: Inquiry, results: Table, request: Request
) -> Analysis:
    """The findings of its replay, with the checks and the segments that any file gets."""
    design, order = inquiry.metrics[MAIN].design, results.categories("arm")
    places = {name: order.index(name) if name in order else len(order) for name in inquiry.arms}
    for each in findings.metrics:
        each.arms.sort(key=lambda arm: places[arm.name])
        each.differences.sort(key=lambda gap: places[gap.arm])
    found = replayed_analysis(findings, design, inquiry.closed, request.method)
    found.warnings = list(results.notes)
    if results.frame.drop_nulls("reward")["arm"].n_unique() < 2:
        return found
    log = log_of(table := observations(results))
    leader = log.names.index(found.leader) if found.leader in log.names else 0
    found.warnings = [*table.notes, *warnings_of(log, request.method, leader, design.sign)]
    if "by" in table.wanted and found.differences:
        _add_segments(found, table, request, design)
    return found


def adjusted_log(table: Table, request: Request, role: str) -> Log:
    log = log_of(table)
    if len(log.names) < 2:
        raise InputError(" ".join([f"{table.source} has only one arm.", *table.notes]))
    if request.cap is not None:
        log = capped(log, request.cap)
    covariates = [each for each in table.wanted if each.startswith("covariate ")]
    return with_covariates(log, covariates) if covariates and role == "reward" else log


def _design_for(log: Log, request: Request) -> Design:
    """A saved design, or else one that asks what the options ask."""
    given, saved = request.question, request.saved
    if saved is None:
        design = _plain_design(log, **{"minimize": log.minimize, **given})
    else:
        design = design_in(saved)
        clashes = [key for key in given if given[key] != getattr(design, key)]
        for key in clashes + ["fixed"] * request.method.fixed:
            raise InputError(f"The design settles the question, so {key} cannot be given as well.")
        if set(saved["arms"]) != set(log.names):
            raise InputError(
                f"The design's arms are {listed(saved['arms'])}, but the log has outcomes for "
                f"{listed(log.names)}."
            )
        if design.looks and log.adjusted is not np.asarray:
            raise InputError("A trial's thresholds were calibrated without --cap or --covariate.")
        if log.table.paired:
            raise InputError("The design is for units with one arm each, and these meet several.")
        if design.binary and not log.binary:
            raise InputError("The design is for rewards of 0 or 1, and the log has others.")
    design.check_arms(log.names)
    return design


def _plain_design(log: Log, **question: Any) -> Design:
    silence = "missing" if log.missing_matters else "ignored"
    return Design(reward="binary" if log.binary else "real", silence=silence, **question)


def _other_metrics(
    results: Table,
    request: Request,
    arms: list[str],
    main: Design,
    guards: bool,
) -> list[Analysis]:
    roles = {
        results.wanted[role]: role for role in metric_roles(results.wanted) if role != "reward"
    }
    roles, found = {n: r for n, r in roles.items() if r.startswith("guardrail") == guards}, []
    for name, role in roles.items():
        table = observations(
            results.with_rows(results.frame.filter(pl.col("arm").is_in(arms))), role
        )
        for mark in (*DOUBTS, LOWER_IS_BETTER, MISSING_MATTERS):  # these describe the main reward
            table.wanted.pop(mark, None)
        log, lower = adjusted_log(table, request, role), _direction(results, request, role)
        design = _plain_design(
            log,
            minimize=bool(lower),
            control=main.control if main.control in log.names else None,
            alpha=guardrail_alpha(main.alpha, len(roles)) if guards else main.alpha,
        )
        method = replace(request.method, split=None, strict=True, guardrail=guards)
        _stratify(log)
        found.append(each := analysis_of(log, design, method))
        if (
            guards
            and lower is None
            and (each.better_than_control or (each.harmed and not main.control))
        ):
            raise InputError(
                f"The arms differ on the guardrail {quoted(name)}, so say which way is better: "
                f"give it as {quoted(name + ':lower')} or {quoted(name + ':higher')}."
            )
    return found


def _direction(results: Table, request: Request, role: str) -> bool | None:
    """Whether lower is better, if that was said, is marked in an export, or a name shows it."""
    name = results.wanted[role]
    if role in request.directions:
        return request.directions[role]
    if (mark := f"direction of {name}") in results.wanted:
        return DIRECTIONS.get(str(results.frame[mark][0]))
    lower, higher = (re.search(words, name.lower()) for words in (LOWER_IS_GOOD, HIGHER_IS_GOOD))
    negated = re.search(r"(^|_|\b)(no|not|non|free|without)(_|\b)", name.lower())
    return None if negated or bool(lower) == bool(higher) else bool(lower)


def _stratify(log: Log) -> None:
    """If the arms got different mixes of segments or of other factors, plain means would compare
    the mixes.
    """
    table = log.table
    for role in roles_of(table.wanted, "by", "factor"):
        codes = table.frame[role].to_physical().cast(pl.Int64).fill_null(-1).to_numpy() + 1
        if codes.max() > MOST_SEGMENTS:
            raise InputError(
                f"{table.title(role)} has over {MOST_SEGMENTS:,} segments; group them first."
            )
        if log.scored or table.paired or not checks.split_differs(log.sums_by(codes)[0]):
            continue
        both = codes if log.strata is None else log.strata * (codes.max() + 1) + codes
        log.strata = np.unique(both, return_inverse=True)[1]
        table.notes.append(
            Text(
                "The split differs by {column}, so arms are compared within each of its values.",
                column=table.title(role),
            )
        )


def _add_segments(found: Analysis, table: Table, request: Request, main: Design) -> None:
    """All are compared with one base, and share alpha."""
    base, left_out = found.differences[0].versus, []
    parts = table.frame.sort("by", nulls_last=True, maintain_order=True).partition_by(
        "by", as_dict=True
    )
    for (name,), rows in parts.items():
        label, part = "(blank)" if name is None else str(name), table.with_rows(rows)
        if rows["arm"].n_unique() < 2 or not (rows["arm"] == base).any():
            left_out.append(label)
            continue
        part.missing, part.unrewarded, part.notes = {}, pl.DataFrame(), []
        linearise(part)
        log = adjusted_log(part, request, "reward")
        design = _plain_design(
            log, minimize=main.minimize, control=base, alpha=main.alpha / len(parts)
        )
        found.segments.append(analysis_of(log, design, replace(request.method, split=None)))
        found.segments[-1].name = label
    if left_out:
        found.warnings.append(
            Text(
                "These segments have nothing to compare with {base}: {names}.",
                base=quoted(base),
                names=listed(left_out),
            )
        )
    if found.segments[1:]:
        alpha = main.alpha if request.method.fixed else main.alpha / PEEKING
        found.segments_differ = _least_chance(found.segments) * len(found.differences) < alpha


def _least_chance(segments: list[Analysis]) -> float:
    """Cochran's test that an arm's difference is the same in every segment, for the worst arm."""
    seen: dict[str, list[tuple[float, float]]] = {}
    for each in segments:
        for gap, error in zip(each.differences, each.errors, strict=True):
            if error > 0 and np.isfinite(gap.high - gap.low):
                seen.setdefault(gap.arm, []).append((gap.estimate, error**-2))
    chances = [1.0]
    for estimates, weights in (np.array(pairs).T for pairs in seen.values() if pairs[1:]):
        statistic = weights @ (estimates - weights @ estimates / weights.sum()) ** 2
        chances.append(float(special.chdtrc(len(weights) - 1, statistic)))
    return min(chances)
