"""A result in words and tables, for the terminal and for reports."""

import math
from typing import Any

from brazo.presentation.document import Document, Grid, finite
from brazo.presentation.text import Numeral, Text, figure, percent, quoted
from brazo.problems.changing import Phased
from brazo.problems.environment import Reacting
from brazo.problems.summary import arm_table, bound_note


def describe(result: Any) -> Document:
    document = Document([verdict(result), *context_verdict(result), policy_table(result)])
    document += departures(result)
    if hasattr(result, "problem") and result.problem.means.ndim == 1:
        document += [arm_table(result.problem), bound_note(result.problem)]
    return document


def departures(result: Any) -> list[str]:
    """Where a policy that was run differs from the textbook's formula."""
    first = next(iter(getattr(result, "groups", {"": result}).values()))
    return list(dict.fromkeys(each.departure for each in first.values() if each.departure))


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


def policy_table(result: Any) -> Grid:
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
    if (slots := getattr(getattr(result, "problem", None), "slots", 1)) > 1:
        rival = Text("always playing the best {n} arms", n=slots)
    if isinstance(getattr(result, "problem", None), Phased | Reacting):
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
