"""The report of a comparison of policies."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from brazo import charts
from brazo.presentation.document import Grid
from brazo.presentation.page import Page, Part, Picture
from brazo.presentation.text import Numeral, Text, figure, quoted
from brazo.simulation import summary
from brazo.simulation.groups import GroupedResult

if TYPE_CHECKING:
    from brazo.problems.problem import Problem
    from brazo.simulation.comparison import Comparison

LISTED_GROUPS = 10


def comparison_page(comparison: Comparison, lang: str, command: str) -> Page:
    result = comparison.result
    tables: list[Part] = [*summary.context_verdict(result), summary.policy_table(result)]
    if comparison.evidence:
        tables = [comparison.observed_verdict(), *tables, comparison.redrawn_verdict()]
        tables.append(summary.policy_table(comparison.redrawn)._replace(caption=""))
    sections = [
        (Text("What each policy loses"), tables),
        (Text("How the loss builds up"), _curves(result, lang)),
    ]
    if isinstance(result, GroupedResult):
        sections.append((Text("The groups"), [_group_table(result)]))
    elif result.problem.means.ndim == 1:
        counts = comparison.evidence[""].counts if comparison.evidence else None
        sections.append((Text("The arms"), arm_parts(result.problem, lang, counts)))
    notes = [*filter(None, [comparison.doubt()]), *comparison.notes]
    if comparison.evidence:
        notes.append(Text("The charts hold if the observed means are the true ones."))
    return Page(
        Text("Bandit policies compared"), comparison.answer(), notes, sections, command, result.seed
    )


def _curves(result: Any, lang: str) -> list[Part]:
    problem = getattr(result, "problem", None)
    slope: str = Text("A policy that keeps wasting pulls curves up and leaves by the top.")
    if problem and problem.has_bound and problem.means.ndim == 1:
        slope = Text(
            "{curves} In the long run, the best policies turn parallel to the Lai-Robbins slope. "
            "It is no floor.",
            curves=slope,
        )
    return [
        Picture(
            Text("Cumulative regret"),
            Text("Lines are means over runs. Bands show the spread of regret between runs."),
            charts.regret(result, lang=lang),
        ),
        Picture(Text("On logarithmic time"), slope, charts.regret(result, log=True, lang=lang)),
        Picture(
            Text("Regret by arm"),
            "" if problem and problem.changes else Text("An arm costs its gap times its pulls."),
            charts.regret_by_arm(result, lang=lang),
        ),
        Picture(
            Text("Unlucky runs"),
            Text("You get one run, not the mean. A long reach to the right is a risk."),
            charts.spread(result, lang=lang),
        ),
        Picture(
            Text("Finding the best arm"),
            Text("A policy that learns climbs towards 100%."),
            charts.best_share(result, lang=lang),
        ),
    ]


def arm_parts(problem: Problem, lang: str, counts: np.ndarray | None = None) -> list[Part]:
    parts: list[Part] = [
        *([] if problem.changes else [summary.hardest_arm(problem)]),
        summary.arm_table(problem, counts),
        summary.bound_note(problem),
    ]
    if not problem.features:
        parts.append(Picture(Text("What the arms pay"), "", charts.arms(problem, lang=lang)))
    if problem.has_bound:
        why = Text("Near the best mean, KL shrinks faster than the gap does.")
        parts.append(Picture(Text("Why close arms are hard"), why, charts.kl(problem, lang=lang)))
    return parts


def _group_table(result: GroupedResult) -> Grid:
    best = result.best
    costliest = sorted(result.groups.items(), key=lambda item: -item[1][best].mean)[:LISTED_GROUPS]
    rows = [
        [
            name,
            Numeral(f"{part.problem.arms:,}"),
            Numeral(f"{part.horizon:,}"),
            figure(np.mean(part.problem.best_mean)),
            figure(part.problem.gaps.max()),
            figure(np.mean(part.problem.lai_robbins())) if part.problem.has_bound else "",
            figure(part[best].mean, 3),
        ]
        for name, part in costliest
    ]
    headings = [Text("Group"), Text("Arms"), Text("Rounds"), Text("Best mean"), Text("Widest gap")]
    caption = Text(
        "The {n} groups in which {best} loses most. Gap / KL is summed over arms: it is the "
        "Lai-Robbins coefficient, large where an arm is close to the best.",
        n=len(rows),
        best=quoted(best),
    )
    return Grid([*headings, Text("Gap / KL"), Text("Regret")], rows, caption)
