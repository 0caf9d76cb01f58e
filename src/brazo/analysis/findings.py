"""What an experiment shows, in figures and in words."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from brazo._base.rounding import ROUNDING, SUMMING, denoised
from brazo.analysis import claims, grids
from brazo.analysis.gaps import Gap
from brazo.presentation.answer import Answer
from brazo.presentation.document import Document, Grid, finite, plain
from brazo.presentation.page import Page
from brazo.presentation.text import Numeral, Text, figure, paragraph, percent, quoted
from brazo.stats.outlook import Outlook

FIXED_HINT = Text(
    "If the size and split were set in advance and it has finished, --fixed gives a more powerful "
    "test."
)


@dataclass
class ArmSummary:
    name: str
    n: int
    mean: float
    like_for_like: float  # as if every arm had run at the same times
    low: float
    high: float
    probability_best: float
    expected_loss: float


@dataclass(repr=False)
class Analysis(Answer):
    """Of one metric. That of the deciding metric also holds the others, and the segments."""

    name: str  # of the metric, the segment or the group
    metric: str
    is_rate: bool
    minimize: bool
    arms: list[ArmSummary]
    differences: list[Gap]
    leader: str
    control: str | None
    winner: str | None
    good_enough: str | None  # an arm that is within the margin of the best
    better_than_control: list[str]
    worse_than_control: list[str]
    futile: bool  # whether a trial's rules stopped it for that reason
    outlook: Outlook
    plain_means_mislead: bool
    final: bool  # whether no later look is due
    obstacle: str | None  # which rewards, missing, late or repeated, deny the leader its win
    obstructed: list[str]  # the arms that it would beat but for them
    equivalent: list[str]  # arms within the margin of the leader, once all others are behind it
    trailing: list[str]  # the arms that it would blame, if it were a guardrail
    errors: np.ndarray  # the standard error of each difference
    reward_lost: float
    alpha: float
    could_be_fixed: bool
    method: str
    warnings: list[str]
    guardrail: bool = False
    harmed: dict[str, list[str]] = field(default_factory=dict)  # the guardrails, by arm
    other_metrics: list[Analysis] = field(default_factory=list)
    segments: list[Analysis] = field(default_factory=list)
    segments_differ: bool | None = None
    code: str = ""

    def __post_init__(self) -> None:
        for arm in self.arms:
            arm.expected_loss = denoised(arm.expected_loss, ROUNDING * abs(arm.mean))
        errors = (
            arm.n * (ROUNDING * abs(arm.mean) + SUMMING * (finite(arm.high - arm.low) or 0))
            for arm in self.arms
            if arm.name != self.leader
        )
        self.reward_lost = denoised(self.reward_lost, sum(errors))

    @property
    def metrics(self) -> list[Analysis]:
        return [self, *self.other_metrics]

    @property
    def claims(self) -> tuple[Any, ...]:
        """All that it asserts, to tell whether two readings of a file agree."""
        against = self.better_than_control, self.worse_than_control
        return self.winner, self.good_enough, *against, self.equivalent, self.harmed

    def facts(self) -> dict[str, Any]:
        copied = (
            *("name", "metric", "is_rate", "minimize", "guardrail", "winner", "leader", "control"),
            *("good_enough", "better_than_control", "worse_than_control", "harmed", "final"),
            *("obstacle", "equivalent", "reward_lost", "alpha"),
        )
        verdict = "winner" if self.winner is not None else "equal" if self.equivalent else "not yet"
        return {
            **{key: getattr(self, key) for key in copied},
            "arms": list(map(plain, self.arms)),
            "differences": list(map(plain, self.differences)),
            "verdict": verdict,
            "futile": self.futile or self.outlook.futile,
            "more_needed": self.outlook.more_needed,
        }

    def to_dict(self) -> dict[str, Any]:
        return {
            **self.facts(),
            "metrics": [each.facts() for each in self.metrics],
            "segments": [each.facts() for each in self.segments],
            "segments_differ": self.segments_differ,
            "method": self.method,
            "answer": self.answer(),
            "warnings": self.warnings,
        }

    def answer(self) -> str:
        facts = self.facts()
        said = [*claims.verdict_sentences(facts), *claims.figure_sentences(facts)]
        if self.obstacle and self.winner is None:
            said.append(claims.obstacle_sentence(self.obstacle, self.leader, self.obstructed))
        ahead = claims.outlook_sentences(facts)
        said += ahead + [FIXED_HINT] * bool(ahead and self.could_be_fixed)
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
            Text("Chance best"): [percent(arm["probability_best"]) for arm in arms],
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

    def _loss(self, loss: float) -> str:
        return Numeral(f"{loss:.2%}") if self.is_rate else figure(loss, 2)

    def tables(self) -> list[Any]:
        facts = {**self.facts(), "metrics": [each.facts() for each in self.metrics]}
        segments = [each.facts() for each in self.segments[: 5 * grids.LISTED]]
        caption = Text(
            "The segments' intervals all hold together, so each is wider than it would be alone."
        )
        lost = Text(
            "If {leader} is best by the margins seen, the other arms have cost {lost} in "
            "{metric} so far.",
            leader=quoted(self.leader),
            lost=figure(self.reward_lost, 3),
            metric=self.metric,
        )
        return [
            self.arm_table(),
            *grids.gap_table(facts),
            *grids.metric_table(facts),
            *grids.parts_table(segments, Text("Segment"), caption),
            lost,
        ]

    def describe(self) -> Document:
        notes = [Text("Note: {warning}", warning=warning) for warning in self.warnings]
        return Document([self.answer(), *notes, *self.tables(), self.method])

    def page(self, lang: str, command: str | None) -> Page:
        from brazo.analysis.pictures import pictures  # imports Matplotlib

        charts = pictures(self.facts(), self.plain_means_mislead, lang)
        sections: list[Any] = [
            (Text("The arms"), [*charts, *self.tables()]),
            (Text("Method"), [self.method]),
        ]
        return Page(
            Text("An experiment"), self.answer(), self.warnings, sections, command or self.code
        )
