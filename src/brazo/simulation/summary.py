"""A result in words and tables, for the terminal and for reports."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from brazo.presentation.document import Document, Grid, finite
from brazo.presentation.text import Numeral, Text, distinct_figures, figure, percent, quoted
from brazo.problems.changing import Phased
from brazo.problems.contextual import ContextProblem

if TYPE_CHECKING:
    from brazo.problems.problem import Problem
    from brazo.simulation.results import Outcomes

LISTED_ARMS = 12


def describe(result: Any) -> Document:
    document = Document([verdict(result), *context_verdict(result), policy_table(result)])
    if hasattr(result, "problem") and result.problem.means.ndim == 1:
        document += [arm_table(result.problem), bound_note(result.problem)]
    return document


def loss(result: Any, unit: str | None = None) -> Text:
    """The best policy's regret, in the user's units."""
    regret = figure(result[result.best].mean, 3)
    amount = Text("{regret} in {unit}", regret=regret, unit=unit or Text("total reward"))
    if getattr(getattr(result, "problem", None), "labelled", False):
        amount = Text("{regret} mistakes", regret=regret)
    if hasattr(result, "groups"):
        return Text("{amount} per group, over {n:,} groups", amount=amount, n=len(result.groups))
    return Text("{amount} over {n:,} rounds", amount=amount, n=result.horizon)


def nearest_rival(result: Any) -> Any:
    """The difference to a policy that may be as good as the best, or else to the runner-up."""
    rivals = [d for d in result.differences() if d.policy.lower() != "oracle"]
    return min(rivals, key=lambda d: (d.low > 0, d.estimate), default=None)


def verdict(result: Any, unit: str | None = None) -> Text:
    """Which policy loses least, by how much, and how sure that is."""
    values = {"best": quoted(result.best), "loss": loss(result, unit)}
    if (rival := nearest_rival(result)) is None:
        return Text("{best} loses {loss}, on average.", **values)
    values["next"] = quoted(rival.policy)
    values["margin"], values["low"], values["high"] = (figure(v, 3) for v in rival[2:])
    if math.isnan(rival.low):
        return Text("{best} lost least, {loss}, but one run cannot rank policies.", **values)
    if rival.low > 0:
        return Text(
            "{best} loses least: {loss}, which is {margin} less than {next} "
            "(95% interval {low} to {high}).",
            **values,
        )
    return Text(
        "{best} lost least, {loss}, but these runs cannot tell it from {next}: "
        "the difference is {margin} (95% interval {low} to {high}).",
        **values,
    )


def context_gain(result: Any) -> dict[str, Any] | None:
    """The best policy that uses context against the best that does not, if both were run."""
    if not getattr(getattr(result, "problem", None), "features", 0):
        return None
    ranked = sorted((k for k in result if k.lower() != "oracle"), key=lambda k: result[k].mean)
    aware, blind = (next((k for k in ranked if result[k].contextual == c), None) for c in (1, 0))
    if aware is None or blind is None:
        return None
    _, _, saved, low, high = result.difference(blind, aware)
    found = {"with": aware, "without": blind, "saved": saved, "low": finite(low)}
    return {**found, "high": finite(high), "paid": True if low > 0 else False if high < 0 else None}


def context_verdict(result: Any) -> list[Text]:
    if not (gain := context_gain(result)):
        return []
    _, _, saved, low, high = result.difference(gain["without"], gain["with"])
    opening = {
        True: Text("Context paid"),
        False: Text("Context did not pay"),
        None: Text("These runs cannot tell whether context paid"),
    }[gain["paid"]]
    sentence = Text(
        "{opening}: {aware} saves {saved} (95% interval {low} to {high}) against {blind}, the best "
        "policy without it.",
        opening=opening,
        aware=quoted(gain["with"]),
        blind=quoted(gain["without"]),
        saved=figure(saved, 3),
        low=figure(low, 3),
        high=figure(high, 3),
    )
    return [sentence]


def policy_table(result: Outcomes[Any]) -> Grid:
    behind = {
        d.policy: Numeral(f"{figure(d.estimate, 3)} ± {figure(d.high - d.estimate, 2)}")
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
    rival = Text("always playing the best arm")
    if isinstance(getattr(result, "problem", None), Phased):
        rival = Text("playing each round's best arm")
    if getattr(getattr(result, "problem", None), "features", 0):
        rival = Text("playing each request's best arm")
    caption = Text(
        "Regret is reward lost against {rival}. Runs: {runs:,}; seed: {seed}.",
        rival=rival,
        runs=result.runs,
        seed=result.seed,
    )
    return Grid([*headings, Text("Best arm"), Text("Behind (95%)")], rows, caption)


def arm_labels(problem: Problem) -> list[str]:
    """For charts, where a bare number would not read as a name."""
    return [Text("Arm {name}", name=name) if name.isdecimal() else name for name in problem.names]


def listed_arms(problem: Problem, most: int = LISTED_ARMS) -> np.ndarray:
    """All arms in their own order or, of many, the best few."""
    if problem.arms <= most:
        return np.arange(problem.arms)
    return problem.gaps.argsort(kind="stable")[:most]


def arm_table(problem: Problem, counts: np.ndarray | None = None, most: int = LISTED_ARMS) -> Grid:
    shown = listed_arms(problem, most)
    columns: dict[str, list[str]] = {Text("Arm"): [problem.names[arm] for arm in shown]}
    if counts is not None:
        columns[Text("Observed")] = [Numeral(f"{count:,}") for count in counts[shown]]
    columns[Text("Mean")] = distinct_figures(problem.means[shown].tolist())
    columns[Text("Gap")] = [figure(gap) for gap in problem.gaps[shown]]
    if isinstance(problem, ContextProblem):
        columns[Text("Best for")] = [percent(share) for share in problem.best_shares[shown]]
    if problem.has_bound:
        columns[Text("KL")] = [figure(kl) for kl in problem.divergences[shown]]
        columns[Text("Gap / KL")] = [figure(term) for term in problem.lai_robbins_terms()[shown]]
    caption = Text("Lower is better.") if problem.minimize else ""
    if len(shown) < problem.arms:
        caption = Text("The best {shown} of {n:,} arms.", shown=len(shown), n=problem.arms)
    return Grid(list(columns), list(zip(*columns.values(), strict=True)), caption)


def hardest_arm(problem: Problem) -> Text:
    gaps = problem.gaps
    if not gaps.any():
        return Text("No arm is worse than another, so no choice loses anything.")
    terms = problem.lai_robbins_terms() if problem.has_bound else 0 * gaps
    arm = terms.argmax() if terms.any() else np.where(gaps > 0, gaps, np.inf).argmin()
    values = {"arm": quoted(problem.names[arm]), "gap": figure(gaps[arm], 3)}
    if not terms.any():
        return Text("{arm} is closest to the best arm, {gap} away.", **values)
    return Text(
        "{arm} is the hardest arm. It is only {gap} from the best, so each pull says little "
        "against it (KL {kl}), and ruling it out makes up {share} of the bound.",
        kl=figure(problem.divergences[arm], 3),
        share=percent(terms[arm] / terms.sum()) if np.isfinite(terms.sum()) else percent(1),
        **values,
    )


def bound_note(problem: Problem) -> Text:
    if problem.features:
        return Text("Means and gaps are averages over requests, and no Lai-Robbins bound applies.")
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
