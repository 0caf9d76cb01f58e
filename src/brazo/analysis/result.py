"""A file's analysis: its findings, as sentences, tables and a page."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from brazo._base.rounding import ROUNDING, SUMMING, denoised
from brazo.analysis import advice, claims, grids
from brazo.analysis.findings import Findings
from brazo.presentation.answer import Answer
from brazo.presentation.document import Document, Grid, finite
from brazo.presentation.page import Page
from brazo.presentation.text import Numeral, Text, figure, paragraph, percent, quoted
lazy from brazo.analysis.pictures import pictures

FIXED_HINT = Text(
    "If the size and split were set in advance and it has finished, --fixed gives a more powerful "
    "test."
)


def _chance(chance: float | None) -> str:
    return "" if chance is None else percent(chance)


@dataclass(kw_only=True, repr=False)
class Analysis(Answer, Findings):
    """The findings, with what only a file has: notes on its rows, and segments."""

    reward_lost: float
    method: str
    warnings: list[str]
    errors: np.ndarray = field(default_factory=lambda: np.zeros(0))  # of each difference
    could_be_fixed: bool = False
    segments: list[Analysis] = field(default_factory=list)
    segments_differ: bool | None = None
    code: str = ""

    def __post_init__(self) -> None:
        played = [arm for arm in self.arms if arm.n]
        for arm in played:
            arm.expected_loss = denoised(arm.expected_loss, ROUNDING * abs(arm.mean))
        errors = (
            arm.n * (ROUNDING * abs(arm.mean) + SUMMING * (finite(arm.high - arm.low) or 0))
            for arm in played
            if arm.name != self.leader
        )
        self.reward_lost = denoised(self.reward_lost, sum(errors))

    @property
    def claims(self) -> tuple[Any, ...]:
        """All that it asserts, to tell whether two readings of a file agree."""
        against = self.better_than_control, self.worse_than_control
        return self.winner, self.good_enough, *against, self.equivalent, self.harmed

    def facts(self) -> dict[str, Any]:
        return {**super().facts(), "reward_lost": self.reward_lost}

    def to_dict(self) -> dict[str, Any]:
        return {
            **self.all_facts(),
            "segments": [each.facts() for each in self.segments],
            "segments_differ": self.segments_differ,
            "method": self.method,
            "answer": self.answer(),
            "warnings": self.warnings,
        }

    def answer(self) -> str:
        facts = self.all_facts()
        said = [*claims.verdict_sentences(facts), *claims.figure_sentences(facts)]
        said += claims.change_sentences(facts)
        if self.obstacle and self.leader and self.winner is None:
            said.append(claims.obstacle_sentence(self.obstacle, self.leader, self.obstructed))
        said += (ahead := advice.advice_sentences(facts))
        if ahead and self.could_be_fixed and facts["advice"]["arm"] is None:
            said.append(FIXED_HINT)
        if self.segments_differ is not None:
            differ, alike = (
                Text("The segments really differ."),
                Text("The segments differ no more than chance explains."),
            )
            said.append(differ if self.segments_differ else alike)
        return paragraph(*said)

    def arm_table(self) -> Grid:
        arms, adjusted = grids.shown_arms(self.facts()), self.plain_means_mislead
        columns = {
            Text("Arm"): [arm["name"] for arm in arms],
            Text("Count"): [Numeral(f"{arm['n']:,}") for arm in arms],
            Text("Mean"): claims.means_column(arms, "mean", self.is_rate),
            Text("Like for like"): claims.means_column(arms, "like_for_like", self.is_rate)
            * adjusted,
            Text("Interval"): [claims.span(a["low"], a["high"], self.is_rate) for a in arms],
            Text("Chance best"): [_chance(arm["probability_best"]) for arm in arms],
            Text("Expected loss"): [self._loss(arm["expected_loss"]) for arm in arms],
        }
        caption = paragraph(
            Text(
                "Chance of being best and expected loss only describe the data; they are no "
                "verdict."
            ),
            claims.LIKE_FOR_LIKE if adjusted else "",
            Text("These are the best {n} of {all:,} arms.", n=len(arms), all=len(self.arms))
            if len(arms) < len(self.arms)
            else "",
        )
        return Grid.of(columns, caption)

    def _loss(self, loss: float | None) -> str:
        if loss is None:
            return ""
        return Numeral(f"{loss:.2%}") if self.is_rate else figure(loss, 2)

    def tables(self) -> list[Any]:
        facts = self.all_facts()
        segments = [each.facts() for each in self.segments[: 5 * grids.LISTED]]
        caption = Text(
            "The segments' intervals all hold together, so each is wider than it would be alone."
        )
        lost = Text(
            "If {leader} is best by the margins seen, the other arms have cost {lost} in "
            "{metric} so far.",
            leader=quoted(self.leader or ""),
            lost=figure(self.reward_lost, 3),
            metric=self.metric,
        )
        return [
            self.arm_table(),
            *grids.gap_table(facts),
            *grids.period_table(facts),
            *grids.metric_table(facts),
            *grids.parts_table(segments, Text("Segment"), caption),
            *([lost] if self.leader else []),
        ]

    def describe(self) -> Document:
        notes = [Text("Note: {warning}", warning=warning) for warning in self.warnings]
        return Document([self.answer(), *notes, *self.tables(), self.method])

    def page(self, lang: str, command: str | None) -> Page:
        charts = pictures(self.facts(), self.plain_means_mislead, lang) if self.differences else []
        sections: list[Any] = [
            (Text("The arms"), [*charts, *self.tables()]),
            (Text("Method"), [self.method]),
        ]
        return Page(
            Text("An experiment"), self.answer(), self.warnings, sections, command or self.code
        )
