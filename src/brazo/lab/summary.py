"""A result in words and tables, for the terminal and for reports."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from brazo.document import Document, Grid
from brazo.text import Text, distinct_figures, figure, percent, quoted

if TYPE_CHECKING:
    from brazo.lab.results import Outcomes
    from brazo.problems.problem import Problem

LISTED_ARMS = 12


def describe(result: Any) -> Document:
    document = Document([verdict(result), policy_table(result)])
    if hasattr(result, "problem") and result.problem.means.ndim == 1:
        document += [arm_table(result.problem), bound_note(result.problem)]
    return document


def verdict(result: Any) -> Text:
    """Which policy loses least, by how much, and how sure that is."""
    best, regret = quoted(result.best), figure(result[result.best].mean, 3)
    if hasattr(result, "groups"):
        span = Text("per group, over {n:,} groups", n=len(result.groups))
    else:
        span = Text("over {n:,} rounds", n=result.horizon)
    rivals = [d for d in result.differences() if d.policy.lower() != "oracle"]
    if not rivals:
        return Text(
            "{best} loses {regret} {span}, on average.", best=best, regret=regret, span=span
        )
    nearest = min(rivals, key=lambda difference: difference.estimate)
    values = {"best": best, "regret": regret, "span": span, "next": quoted(nearest.policy)}
    values["margin"], values["low"], values["high"] = (figure(v, 3) for v in nearest[2:])
    if math.isnan(nearest.low):
        return Text(
            "{best} lost least, {regret} {span}, but one run cannot rank policies.", **values
        )
    if all(rival.low > 0 for rival in rivals):
        return Text(
            "{best} loses least: {regret} {span}, which is {margin} less than {next} "
            "(95% interval {low} to {high}).",
            **values,
        )
    nearest = min((d for d in rivals if d.low <= 0), key=lambda difference: difference.estimate)
    values["next"] = quoted(nearest.policy)
    values["margin"], values["low"], values["high"] = (figure(v, 3) for v in nearest[2:])
    return Text(
        "{best} lost least, {regret} {span}, but these runs cannot tell it from {next}: "
        "the difference is {margin} (95% interval {low} to {high}).",
        **values,
    )


def policy_table(result: Outcomes[Any]) -> Grid:
    behind = {
        d.policy: f"{figure(d.estimate, 3)} ± {figure(d.high - d.estimate, 2)}"
        for d in result.differences()
    }
    rows = [
        [
            label,
            figure(outcome.mean),
            figure(outcome.stderr, 2),
            *(figure(value, 3) for value in outcome.quantile([0.5, 0.95])),
            percent(outcome.best_share),
            behind.get(label, ""),
        ]
        for label, outcome in result.items()
    ]
    headings = [
        Text("Policy"),
        Text("Regret"),
        Text("Std. error"),
        Text("Median"),
        Text("Worst 5%"),
    ]
    caption = Text(
        "Regret is reward lost against always playing the best arm. Runs: {runs:,}; seed: {seed}.",
        runs=result.runs,
        seed=result.seed,
    )
    return Grid([*headings, Text("Best arm"), Text("Behind (95%)")], rows, caption)


def listed_arms(problem: Problem, most: int = LISTED_ARMS) -> np.ndarray:
    """All arms in their own order or, of many, the best few."""
    if problem.arms <= most:
        return np.arange(problem.arms)
    return problem.gaps.argsort(kind="stable")[:most]


def arm_table(problem: Problem, counts: np.ndarray | None = None, most: int = LISTED_ARMS) -> Grid:
    shown = listed_arms(problem, most)
    columns = {Text("Arm"): [problem.names[arm] for arm in shown]}
    if counts is not None:
        columns[Text("Observed")] = [f"{count:,}" for count in counts[shown]]
    columns[Text("Mean")] = distinct_figures(problem.means[shown].tolist())
    columns[Text("Gap")] = [figure(gap) for gap in problem.gaps[shown]]
    if problem.has_bound:
        columns[Text("KL")] = [figure(kl) for kl in problem.divergences[shown]]
        columns[Text("Gap / KL")] = [figure(term) for term in problem.lai_robbins_terms()[shown]]
    caption = Text("Lower is better.") if problem.minimize else ""
    if len(shown) < problem.arms:
        caption = Text("The best {shown} of {n:,} arms.", shown=len(shown), n=problem.arms)
    return Grid(list(columns), list(zip(*columns.values(), strict=True)), caption)


def bound_note(problem: Problem) -> Text:
    if not problem.has_bound:
        return Text("No Lai-Robbins bound applies: these rewards follow no one known family.")
    return Text(
        "Lai-Robbins: as T grows without limit, the best possible regret approaches {c} ln T. "
        "That is no floor at a finite horizon.",
        c=figure(problem.lai_robbins()),
    )
