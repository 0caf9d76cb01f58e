"""What an experiment shows, in figures and in words."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass
from typing import Any

from brazo._base.rounding import ROUNDING, SUMMING, denoised
from brazo.presentation.answer import Answer
from brazo.presentation.document import Document, Grid, finite
from brazo.presentation.page import Page, Picture
from brazo.presentation.text import distinct_figures, figure, percent, quoted
from brazo.stats.verdict import LATE, MISSING

LISTED = 20


@dataclass
class ArmSummary:
    name: str
    n: int
    mean: float
    low: float
    high: float
    probability_best: float
    expected_loss: float


@dataclass
class Gap:
    """`arm`'s mean less that of `versus`."""

    arm: str
    versus: str
    estimate: float
    low: float
    high: float
    p_value: float = math.nan

    def denoise(self, first: ArmSummary, second: ArmSummary) -> None:
        width = self.high - self.low
        error = ROUNDING * (abs(first.mean) + abs(second.mean))
        self.estimate = denoised(self.estimate, error + SUMMING * (finite(width) or 0))
        if first.low == first.high and second.low == second.high and math.isfinite(width):
            # Neither arm's rewards vary, so the interval's width only allows for rounding.
            self.low = self.high = self.estimate


def span(low: float, high: float) -> str:
    return (
        " to ".join(distinct_figures([low, high])) if math.isfinite(high - low) else "too few data"
    )


def obstacle_text(obstacle: str, leader: str) -> str:
    return {
        MISSING: "{} leads on the rewards that came, but the missing ones could reverse that.",
        LATE: "{} leads within the window, but slower rewards could reverse that.",
    }[obstacle].format(quoted(leader))


def _plain(record: Any) -> dict[str, Any]:
    return {k: finite(v) if isinstance(v, float) else v for k, v in asdict(record).items()}


@dataclass(repr=False)
class Analysis(Answer):
    arms: list[ArmSummary]
    differences: list[Gap]
    leader: str
    winner: str | None
    obstacle: str | None  # which rewards, missing or late, deny the leader its win
    closest: Gap  # the leader's difference from its nearest rival
    equivalent: list[str]  # arms within the margin of the leader, once all others are behind it
    reward_lost: float
    alpha: float
    fixed: bool
    could_be_fixed: bool
    method: str
    warnings: list[str]
    code: str = ""

    def __post_init__(self) -> None:
        arms = {arm.name: arm for arm in self.arms}
        for gap in (*self.differences, self.closest):
            gap.denoise(arms[gap.arm], arms[gap.versus])
        for arm in self.arms:
            arm.expected_loss = denoised(arm.expected_loss, ROUNDING * abs(arm.mean))
        errors = (
            arm.n * (ROUNDING * abs(arm.mean) + SUMMING * (finite(arm.high - arm.low) or 0))
            for arm in self.arms
            if arm.name != self.leader
        )
        self.reward_lost = denoised(self.reward_lost, sum(errors))

    def answer(self) -> str:
        gap, level = self.closest, f"{100 * (1 - self.alpha):g}%"
        lead = (
            f"{figure(gap.estimate, 3)} against {quoted(gap.versus)} "
            f"({level} interval: {span(gap.low, gap.high)})"
        )
        if self.winner is not None:
            small = ", though by less than matters" if self.equivalent else ""
            return f"{quoted(self.winner)} wins{small}: its mean differs by {lead}."
        if self.equivalent:
            others = ", ".join(map(quoted, self.equivalent[:5]))
            return (
                f"As good as equal: {quoted(self.leader)} and {others} differ by less than matters."
            )
        opening = "No winner" if self.fixed else "No winner yet"
        if self.obstacle:
            return f"{opening}. {obstacle_text(self.obstacle, self.leader)}"
        if math.isnan(gap.estimate):
            return f"{opening}: {quoted(gap.arm)} and {quoted(gap.versus)} never ran side by side."
        hint = (
            " If the size and split were set in advance and it has finished, --fixed gives a "
            "more powerful test."
        )
        return f"{opening}. {quoted(self.leader)} leads, by {lead}." + hint * self.could_be_fixed

    def to_dict(self) -> dict[str, Any]:
        verdict = "winner" if self.winner is not None else "equal" if self.equivalent else "not yet"
        return {
            "arms": list(map(_plain, self.arms)),
            "differences": list(map(_plain, self.differences)),
            "winner": self.winner,
            "verdict": verdict,
            "obstacle": self.obstacle,
            "equivalent": self.equivalent,
            "reward_lost": self.reward_lost,
            "alpha": self.alpha,
            "method": self.method,
            "answer": self.answer(),
            "warnings": self.warnings,
        }

    def shown(self) -> tuple[list[ArmSummary], list[Gap]]:
        if len(self.arms) <= LISTED:
            return self.arms, self.differences
        arms = sorted(self.arms, key=lambda arm: -arm.probability_best)[:LISTED]
        names = {arm.name for arm in arms}
        return arms, [gap for gap in self.differences if gap.arm in names][:LISTED]

    def tables(self) -> tuple[Grid, Grid, str]:
        arms, gaps = self.shown()
        means = distinct_figures([arm.mean for arm in arms])
        rows = [
            [
                a.name,
                f"{a.n:,}",
                mean,
                span(a.low, a.high),
                percent(a.probability_best),
                figure(a.expected_loss, 2),
            ]
            for a, mean in zip(arms, means, strict=True)
        ]
        caption = (
            "Chance of being best and expected loss only describe the data; they are no verdict."
        )
        if len(arms) < len(self.arms):
            caption += f" These are the likeliest {len(arms)} of {len(self.arms):,} arms."
        first = Grid(
            ["Arm", "Count", "Mean", "Interval", "Chance best", "Expected loss"], rows, caption
        )
        rows = [
            [g.arm, figure(g.estimate), span(g.low, g.high), *([figure(g.p_value, 2)] * self.fixed)]
            for g in gaps
        ]
        headings = ["Arm", "Difference", "Interval", *(["p"] * self.fixed)]
        second = Grid(
            headings, rows, f"Each arm's mean less that of {quoted(self.differences[0].versus)}."
        )
        lost = (
            f"Reward lost so far, if {quoted(self.leader)} is best by the margins seen: "
            f"{figure(self.reward_lost, 3)}."
        )
        return first, second, lost

    def describe(self) -> Document:
        warnings = [f"Warning: {warning}" for warning in self.warnings]
        return Document([self.answer(), *warnings, *self.tables(), self.method])

    def pictures(self) -> list[Any]:
        from brazo.presentation.interval_charts import intervals

        arms, gaps = self.shown()
        means = intervals([(a.name, a.mean, a.low, a.high) for a in arms], "Mean reward")
        differences = intervals(
            [(g.arm, g.estimate, g.low, g.high) for g in gaps], "Difference", 0.0
        )
        against = (
            f"From {quoted(self.differences[0].versus)}. An interval that crosses the dashed line "
            "is undecided."
        )
        return [
            Picture("Means", "With their intervals.", means),
            Picture("Differences", against, differences),
        ]

    def page(self, lang: str, command: str | None) -> Page:

        sections: list[Any] = [
            ("The arms", [*self.pictures(), *self.tables()]),
            ("Method", [self.method]),
        ]
        return Page("An experiment", self.answer(), self.warnings, sections, command or self.code)
