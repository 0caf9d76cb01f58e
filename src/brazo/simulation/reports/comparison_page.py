"""The report of a comparison of policies."""

from typing import Any

import numpy as np

from brazo.presentation.document import Grid
from brazo.presentation.page import Page, Part, Picture
from brazo.presentation.text import Numeral, Text, figure, quoted
from brazo.problems.summary import arm_table, bound_note, hardest_arm
from brazo.simulation import summary
from brazo.simulation.reports import arm_charts, learning_charts, regret_charts
lazy from brazo.problems.problem import Problem

LISTED_GROUPS = 10


def comparison_page(
    result: Any, lang: str, command: str | None, counts: np.ndarray | None = None
) -> Page:
    """`counts` has each arm's observations, if the arms came from a file."""
    grouped, settings = hasattr(result, "groups"), f"seed={result.seed}"
    sections: list[Any] = [
        (
            Text("What each policy loses"),
            [
                *summary.context_verdict(result),
                summary.policy_table(result),
                *summary.departures(result),
            ],
        ),
        (Text("How the loss builds up"), _curves(result, lang)),
    ]
    if grouped:
        sections.append((Text("The groups"), [_group_table(result)]))
    elif result.problem.means.ndim == 1:
        sections.append((Text("The arms"), arm_parts(result.problem, lang, counts)))
    arms, horizon = (
        ("problems", "horizons") if grouped else (f"bz.{result.problem!r}", result.horizon)
    )
    if (result.delay, result.batch) != (0, 1):
        settings += f", delay={result.delay}, batch={result.batch}"
    if not grouped and result.problem.slots > 1:
        settings += f", slots={result.problem.slots}" + ", cascade=True" * result.problem.cascades
    if not grouped and result.problem.reacts:
        arms = repr(result.problem)
    code = f"bz.simulate({arms}, {list(result)}, {horizon}, {result.runs}, {settings})"
    title = Text("Bandit policies compared")
    return Page(title, summary.verdict(result), [], sections, command or code, result.seed)


def _curves(result: Any, lang: str) -> list[Part]:
    problem = getattr(result, "problem", None)
    slope: str = Text("A policy that keeps wasting pulls curves up and leaves by the top.")
    if coefficient := regret_charts.bound_of(result):
        slope = Text(
            "{curves} The Lai-Robbins bound is {c} ln T, or {value} here. It says only how fast "
            "regret must grow in the long run, and leaves out a term that is large at first. So a "
            "good policy can lie below it, and will turn parallel to it.",
            curves=slope,
            c=figure(coefficient),
            value=figure(coefficient * np.log(result.horizon), 3),
        )
    return [
        Picture(
            Text("Cumulative regret"),
            Text("Each line is a mean over runs."),
            regret_charts.regret(result, lang=lang),
        ),
        Picture(
            Text("On logarithmic time"), slope, regret_charts.regret(result, log=True, lang=lang)
        ),
        Picture(
            Text("Regret by arm"),
            ""
            if problem and (problem.changes or problem.slots > 1)
            else Text("An arm costs its gap times its pulls."),
            regret_charts.regret_by_arm(result, lang=lang),
        ),
        Picture(
            Text("Unlucky runs"),
            Text("You get one run, not the mean. A long reach to the right is a risk."),
            regret_charts.spread(result, lang=lang),
        ),
        Picture(
            Text("Finding the best arm"),
            Text("A policy that learns climbs towards 100%."),
            regret_charts.best_share(result, lang=lang),
        ),
        *_shares(result, lang),
    ]


def _shares(result: Any, lang: str) -> list[Part]:
    if not np.size(getattr(result[result.best], "pulls_so_far", ())):
        return []
    caption = Text("The arms that {policy} plays, as time goes on.", policy=quoted(result.best))
    return [
        Picture(Text("Share of pulls"), caption, learning_charts.pull_shares(result, lang=lang))
    ]


def arm_parts(problem: Problem, lang: str, counts: np.ndarray | None = None) -> list[Part]:
    parts: list[Part] = [
        *([] if problem.changes else [hardest_arm(problem)]),
        arm_table(problem, counts),
        bound_note(problem),
    ]
    if not (problem.features or problem.reacts):
        parts.append(Picture(Text("What the arms pay"), "", arm_charts.arms(problem, lang=lang)))
    if problem.has_bound:
        why = Text("Near the best mean, KL shrinks faster than the gap does.")
        parts.append(
            Picture(Text("Why close arms are hard"), why, arm_charts.kl(problem, lang=lang))
        )
    return parts


def _group_table(result: Any) -> Grid:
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
