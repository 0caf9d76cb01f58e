"""A multivariate test: a verdict for each factor, and whether the factors interact."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from brazo._base.checks import checked_alpha
from brazo._base.errors import InputError
from brazo.analysis import claims
from brazo.analysis.parts import PEEKING, Request, adjusted_log, analysed
from brazo.analysis.result import Analysis
from brazo.logs.checks import adaptation
from brazo.logs.factors import by_factor
from brazo.logs.log import Log
from brazo.presentation.answer import Answer
from brazo.presentation.document import Document, Grid, finite
from brazo.presentation.page import Page
from brazo.presentation.text import Text, figure, listed, paragraph, quoted
from brazo.stats.interaction import interaction_chances
from brazo.tables.observations import observations
from brazo.tables.table import Table, roles_of

FOR_INTERACTION = 0.1  # of alpha. The factors share the rest by their numbers of comparisons.
MOST_COMBINATIONS, MOST_CELLS, MOST_PERIODS = 2000, 4000, 20


class Interaction(NamedTuple):
    factors: tuple[str, str]
    p_value: float
    found: bool


@dataclass(repr=False)
class Factorial(Answer):
    factors: list[Analysis]
    interactions: list[Interaction]
    alpha: float
    warnings: list[str]
    harmed: dict[str, list[str]]  # the guardrails that each combination harms
    code: str = ""

    @property
    def interact(self) -> bool | None:
        """None if the combinations that were tried cannot tell."""
        tested = [each.found for each in self.interactions if not math.isnan(each.p_value)]
        return any(tested) if tested else None

    @property
    def claims(self) -> tuple[Any, ...]:
        return self.interact, self.harmed, *(each.claims for each in self.factors)

    def answer(self) -> str:
        said = [
            Text("For {name}: {note}", name=quoted(each.name), note=_verdict(each))
            for each in self.factors
        ]
        harms = claims.harm_sentences({"harmed": self.harmed})
        return paragraph(*harms, *said, *self._interaction_sentences())

    def _interaction_sentences(self) -> list[Text]:
        if self.interact is None:
            unknown = Text("These combinations cannot show whether the factors interact.")
            return [unknown] * bool(self.interactions)
        if not self.interact:
            return [Text("No two factors interact beyond chance.")]
        found = [
            Text(
                "{factors} interact: the effect of one depends on the other.",
                factors=listed(each.factors),
            )
            for each in self.interactions
            if each.found
        ]
        advice = Text(
            "Their verdicts are averages, and the best levels may not make the best combination. "
            "Compare the combinations as arms before you choose."
        )
        return [*found, advice]

    def to_dict(self) -> dict[str, Any]:
        return {
            "factors": [each.to_dict() for each in self.factors],
            "harmed": self.harmed,
            "interact": self.interact,
            "interactions": [
                {"factors": list(names), "p_value": finite(chance), "found": found}
                for names, chance, found in self.interactions
            ],
            "alpha": self.alpha,
            "answer": self.answer(),
            "warnings": self.warnings,
        }

    def _interaction_table(self) -> list[Grid]:
        rows = [
            [listed(names), Text("yes") if found else Text("not shown"), figure(chance, 2)]
            for names, chance, found in self.interactions
        ]
        return [Grid([Text("Factors"), Text("Interact"), "p"], rows, words=2)] * bool(rows)

    def _method(self) -> Text:
        shared = Text(
            "A level's mean is over the other factors' levels. The factors and their interactions "
            "share one error rate of {alpha:g}.",
            alpha=self.alpha,
        )
        return paragraph(shared, self.factors[0].method)

    def describe(self) -> Document:
        parts: list[Any] = [
            self.answer(),
            *(Text("Note: {warning}", warning=w) for w in self.warnings),
        ]
        for each in self.factors:
            parts += each.comparisons(each.name)
        return Document([*parts, *self._interaction_table(), self._method()])

    def page(self, lang: str, command: str | None) -> Page:
        sections: list[Any] = [
            (each.name, [*each.charts(lang), *each.comparisons(each.name)]) for each in self.factors
        ]
        sections.append((Text("Method"), [*self._interaction_table(), self._method()]))
        title = Text("A multivariate test")
        return Page(title, self.answer(), self.warnings, sections, command or self.code)


def _verdict(factor: Analysis) -> Text:
    """With no advice, since that is for the test as a whole."""
    facts = {**factor.all_facts(), "advice": {"action": None}}
    said = [*claims.verdict_sentences(facts), *factor.segment_sentences()]
    return paragraph(*said, *claims.change_sentences(facts))


def analysed_by_factor(results: Table, request: Request) -> Factorial:
    alpha, roles = (
        checked_alpha(request.question.get("alpha", 0.05)),
        roles_of(results.wanted, "factor"),
    )
    table = observations(results)
    log = adjusted_log(table, request, "reward")
    if len(log.names) > MOST_COMBINATIONS:
        raise InputError(f"The factors have over {MOST_COMBINATIONS:,} combinations.")
    levels = {role: table.labels(role)[1] for role in roles}
    for role in (role for role in roles if len(levels[role]) < 2):
        raise InputError(f"The factor {table.title(role)} has only one level.")
    controls = _controls(request.question.get("control"), levels)
    comparisons = sum(len(each) - 1 for each in levels.values())
    shared, factors = alpha * (1 - FOR_INTERACTION * (len(roles) > 1)), []
    for role in roles:
        own = {"alpha": shared * (len(levels[role]) - 1) / comparisons, "control": controls[role]}
        method = replace(request.method, split=None, only_winner=True)
        factors.append(
            analysed(
                by_factor(results, role),
                replace(request, question=request.question | own, method=method),
            )
        )
        factors[-1].name = table.wanted[role]
    warnings: list[str] = list(table.notes)
    for each in factors:
        new = [note for note in each.warnings if note not in table.notes]
        common = [note for note in new if all(note in other.warnings for other in factors)]
        warnings += [note for note in common if note not in warnings]
        warnings += [
            Text("For {name}: {note}", name=quoted(each.name), note=note)
            for note in new
            if note not in common
        ]
    risk = alpha * FOR_INTERACTION / (1 if request.method.fixed else PEEKING)
    return Factorial(
        factors,
        _interactions(log, roles, risk),
        alpha,
        warnings,
        _harmed(results, request, controls),
    )


def _harmed(
    results: Table, request: Request, controls: dict[str, str | None]
) -> dict[str, list[str]]:
    """One combination may do harm that its levels, averaged over the others, do not show."""
    if not roles_of(results.wanted, "guardrail"):
        return {}
    flat, question = results.with_rows(results.frame), {**request.question, "control": None}
    if all(controls.values()):
        names = flat.frame.filter(pl.col(role) == level for role, level in controls.items())["arm"]
        question["control"] = names.first()
    for role in controls:
        del flat.wanted[role]
    return analysed(flat, replace(request, question=question)).harmed


def _controls(given: object, levels: dict[str, list[str]]) -> dict[str, str | None]:
    """From levels such as "red,large": in the factors' order if each has one, and else by name."""
    names = [] if given is None else [name.strip() for name in str(given).split(",")]
    in_order = dict(zip(levels, names, strict=False))
    if len(names) == len(levels) and all(name in levels[role] for role, name in in_order.items()):
        return dict(in_order)
    for name in names:
        if not any(name in own for own in levels.values()):
            raise InputError(f"The control {name!r} is not a level of any factor.")
    return {role: next((n for n in names if n in own), None) for role, own in levels.items()}


def _interactions(log: Log, roles: list[str], risk: float) -> list[Interaction]:
    rows, absorbed = log.table.frame, 0
    some_row = np.zeros(len(log.names), int)
    some_row[log.arms] = np.arange(len(log.arms))
    levels = rows.select(pl.col(roles).to_physical())[some_row].to_numpy().astype(int)
    if log.table.paired:  # each unit's own level is taken out
        own = rows.select(pl.lit(pl.Series(log.rewards)).alias("own"), "unit")
        log = replace(
            log,
            rewards=own.select(pl.col("own") - pl.col("own").mean().over("unit"))
            .to_series()
            .to_numpy(),
        )
        absorbed = rows["unit"].n_unique() - 1
    periods = np.zeros(len(log.arms), int)
    if log.times is not None or adaptation(log):  # a drift must not pass for a combination's effect
        order = np.arange(len(log.arms)) if log.times is None else log.times
        periods = order * min(MOST_PERIODS, MOST_CELLS // len(log.names)) // (order.max() + 1)
    chances = interaction_chances(log.sums_by(periods), levels, absorbed)
    names = [log.table.wanted[role] for role in roles]
    return [
        Interaction((names[first], names[second]), chance, bool(chance < risk / len(chances)))
        for (first, second), chance in chances.items()
    ]
