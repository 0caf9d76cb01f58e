"""A file's analysis: its findings, as sentences, tables and a page."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from brazo._base.rounding import ROUNDING, SUMMING, denoised
from brazo.analysis import advice, claims, grids
from brazo.analysis.findings import Findings
from brazo.presentation.answer import Answer
from brazo.presentation.document import Document, Grid, finite
from brazo.presentation.page import Page, Picture
from brazo.presentation.text import Numeral, Text, figure, listed, paragraph, percent, quoted
lazy from brazo.analysis.pictures import pictures

LOOKS_SETTLED = 0.95  # a chance of being best that readers take for a verdict
SEGMENTS = 100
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
    is_ratio: bool = False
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
        return paragraph(*said, *self.segment_sentences())

    def _losing_segments(self) -> dict[str, list[str]]:
        """By rival, the segments in which it beats the leader."""
        losses: dict[str, list[str]] = {}
        for each in self.segments:
            rivals = each.better_than_control if each.control == self.leader else []
            if self.leader in each.worse_than_control:
                rivals = [str(each.control)]
            for rival in rivals:
                losses.setdefault(rival, []).append(each.name)
        return losses

    def segment_sentences(self) -> list[Text]:
        losses = [
            Text(
                "But {arm} loses to {rival} in {segments}.",
                arm=quoted(self.leader or ""),
                rival=quoted(rival),
                segments=listed(names),
            )
            for rival, names in self._losing_segments().items()
        ]
        if self.segments_differ:
            return [Text("The segments really differ."), *losses]
        if losses or self.segments_differ is None:
            return losses
        return [Text("The segments differ no more than chance explains.")]

    def _chances_mislead(self) -> bool:
        """They allow for no error rate, no looks and no guardrail, so they can outrun a verdict."""
        best = max(self.arms, key=lambda arm: finite(arm.probability_best) or 0)
        if self.winner is not None:
            return best.name != self.winner
        return best.probability_best >= LOOKS_SETTLED

    def arm_table(self, heading: str | None = None) -> Grid:
        facts, adjusted = self.facts(), self.plain_means_mislead
        arms = grids.shown_arms(facts)
        columns: dict[str, Sequence[str]] = {
            heading or Text("Arm"): [claims.marked(facts, arm["name"]) for arm in arms],
            Text("Count"): [Numeral(f"{arm['n']:,}") for arm in arms],
            Text("Mean"): claims.means_column(arms, "mean", self.is_rate),
            Text("Like for like"): claims.means_column(arms, "like_for_like", self.is_rate)
            * adjusted,
            Text("Interval"): [claims.span(a["low"], a["high"], self.is_rate) for a in arms],
        }
        caption = [claims.LIKE_FOR_LIKE if adjusted else "", grids.the_rest(facts)]
        if self.paired:
            caption.append(Text("These intervals ignore the pairing, so judge by the differences."))
        if not (heading or self._chances_mislead()):
            columns[Text("Chance best")] = [_chance(arm["probability_best"]) for arm in arms]
            columns[Text("Expected loss")] = [self._loss(arm["expected_loss"]) for arm in arms]
            caption.insert(
                0,
                Text(
                    "Chance of being best and expected loss only describe the data; they are no "
                    "verdict."
                ),
            )
        return Grid.of(columns, paragraph(*caption))

    def _loss(self, loss: float | None) -> str:
        if loss is None:
            return ""
        return (
            Text("{size} points", size=Numeral(f"{100 * loss:.2f}"))
            if self.is_rate
            else figure(loss, 2)
        )

    def _segment_table(self) -> list[Grid]:
        losing = {name for names in self._losing_segments().values() for name in names}
        shown = [
            each for k, each in enumerate(self.segments) if k < SEGMENTS or each.name in losing
        ]
        rest = len(self.segments) - len(shown)
        caption = paragraph(
            Text(
                "The segments' intervals all hold together, so each is wider than it would be "
                "alone."
            ),
            Text("{n:,} more segments are not shown; --json has them all.", n=rest) if rest else "",
        )
        return grids.parts_table([each.facts() for each in shown], Text("Segment"), caption)

    def comparisons(self, heading: str | None = None) -> list[Grid]:
        """The tables. `heading` is what to call the arms, where they are a factor's levels."""
        facts = self.all_facts()
        main = [self.arm_table(heading), *grids.gap_table(facts, heading)]
        main += [] if heading else grids.period_table(facts)
        metrics = grids.metric_table(facts)
        return [*(metrics + main if self.harmed else main + metrics), *self._segment_table()]

    def tables(self) -> list[Any]:
        lost = Text(
            "If {leader} is best by the margins seen, the other arms have cost {lost} in "
            "{metric} so far.",
            leader=quoted(self.leader or ""),
            lost=figure(self.reward_lost, 3),
            metric=self.metric,
        )
        # A paired unit lost nothing, and the loss in a ratio is in no unit that anyone uses.
        is_cost = self.leader and not (self.harmed or self.paired or self.is_ratio)
        return [*self.comparisons(), *([lost] if is_cost else [])]

    def charts(self, lang: str) -> list[Picture]:
        return pictures(self.all_facts(), lang) if self.differences else []

    def describe(self) -> Document:
        notes = [Text("Note: {warning}", warning=warning) for warning in self.warnings]
        return Document([self.answer(), *notes, *self.tables(), self.method])

    def page(self, lang: str, command: str | None) -> Page:
        sections: list[Any] = [
            (Text("The arms"), [*self.charts(lang), *self.tables()]),
            (Text("Method"), [self.method]),
        ]
        return Page(
            Text("An experiment"), self.answer(), self.warnings, sections, command or self.code
        )
