"""A problem's arms in words and tables."""

from typing import Any

import numpy as np

from brazo.presentation.document import Grid
from brazo.presentation.text import Numeral, Text, distinct_figures, figure, percent, quoted

LISTED_ARMS = 12


def arm_labels(problem: Any) -> list[str]:
    """For charts, where a bare number would not read as a name."""
    return [
        Text("Arm {name}", name=name) if name.isdecimal() or len(name) == 1 else name
        for name in problem.names
    ]


def listed_arms(problem: Any, most: int = LISTED_ARMS) -> np.ndarray:
    """All arms in their own order or, of many, the best few."""
    if problem.arms <= most:
        return np.arange(problem.arms)
    return np.asarray(problem.gaps.argsort(kind="stable")[:most])


def arm_table(problem: Any, counts: np.ndarray | None = None, most: int = LISTED_ARMS) -> Grid:
    shown = listed_arms(problem, most)
    columns: dict[str, list[str]] = {Text("Arm"): [problem.names[arm] for arm in shown]}
    if counts is not None:
        columns[Text("Observed")] = [Numeral(f"{count:,}") for count in counts[shown]]
    columns[Text("Mean")] = distinct_figures(problem.means[shown].tolist())
    columns[Text("Gap")] = [figure(gap) for gap in problem.gaps[shown]]
    if hasattr(problem, "best_shares"):
        columns[Text("Best for")] = [percent(share) for share in problem.best_shares[shown]]
    if problem.has_bound:
        columns[Text("KL")] = [figure(kl) for kl in problem.divergences[shown]]
        columns[Text("Gap / KL")] = [figure(term) for term in problem.lai_robbins_terms()[shown]]
    caption = Text("Lower is better.") if problem.minimize else ""
    if len(shown) < problem.arms:
        caption = Text("The best {shown} of {n:,} arms.", shown=len(shown), n=problem.arms)
    return Grid(list(columns), list(zip(*columns.values(), strict=True)), caption)


def hardest_arm(problem: Any) -> Text:
    gaps = problem.gaps
    if not gaps.any():
        return Text("No arm is worse than another, so no choice loses anything.")
    terms = problem.lai_robbins_terms() if problem.has_bound else 0 * gaps
    arm = terms.argmax() if terms.any() else np.where(gaps > 0, gaps, np.inf).argmin()
    values = {"arm": quoted(problem.names[arm]), "gap": figure(gaps[arm], 3)}
    if not terms.any():
        return Text("{arm} is closest to the best arm, {gap} away.", **values)
    return Text(
        "{arm} costs most to rule out, and makes up {share} of the bound. It is {gap} from the "
        "best, and each pull gives {kl} nats of evidence against it.",
        kl=figure(problem.divergences[arm], 3),
        share=percent(terms[arm] / terms.sum()) if np.isfinite(terms.sum()) else percent(1),
        **values,
    )


def bound_note(problem: Any) -> Text:
    if problem.features:
        return Text("Means and gaps are averages over requests, and no Lai-Robbins bound applies.")
    if problem.reacts:
        return Text("Means and gaps are those of a first round, and no Lai-Robbins bound applies.")
    if problem.cascades:
        return Text("Gaps are from the last arm of the best set. No bound is given for a cascade.")
    if problem.slots > 1 and problem.has_bound:
        return Text(
            "Gaps are from the last arm of the best set. As T grows without limit, the best "
            "possible regret approaches {c} ln T (Anantharam, Varaiya and Walrand, 1987).",
            c=figure(problem.lai_robbins()),
        )
    if problem.changes:
        return Text(
            "The arms change, so means and gaps are averages, and no Lai-Robbins bound applies."
        )
    if not problem.has_bound:
        return Text("No Lai-Robbins bound applies: these rewards follow no one known family.")
    return Text(
        "Lai-Robbins: as T grows without limit, the best possible regret approaches {c} ln T. "
        "That is no floor at a finite horizon.",
        c=figure(problem.lai_robbins()),
    )
