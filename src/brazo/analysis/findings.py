"""What an experiment shows, in figures and in words."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass
from typing import Any

from brazo._base.rounding import ROUNDING, SUMMING, denoised
from brazo.analysis import claims
from brazo.presentation.answer import Answer
from brazo.presentation.document import Document, Grid, finite
from brazo.presentation.page import Page, Picture
from brazo.presentation.text import distinct_figures, figure, percent, quoted
from brazo.stats.outlook import Outlook

LISTED = 20
FIXED_HINT = (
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


def _plain(record: Any) -> dict[str, Any]:
    return {k: finite(v) if isinstance(v, float) else v for k, v in asdict(record).items()}


@dataclass(repr=False)
class Analysis(Answer):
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
        said = claims.control_sentences(vars(self), self.control)
        if self.winner is not None:
            small = ", though by less than matters" if self.equivalent else ""
            against = f": its mean differs by {lead}" * (self.winner == self.leader)
            return " ".join(
                [f"{quoted(self.winner)} wins{small}{against}.", *said * (len(self.arms) > 2)]
            )
        if self.equivalent:
            tied = claims.listed([self.leader, *self.equivalent])
            return " ".join([*said, f"As good as equal: {tied} differ by less than matters."])
        if self.good_enough:
            return " ".join([*said, claims.good_enough_sentence(self.good_enough)])
        said.append(claims.no_winner_sentence(vars(self), self.final))
        if self.obstacle:
            said.append(claims.obstacle_sentence(self.obstacle, self.leader))
        elif math.isnan(gap.estimate):
            said.append(f"{quoted(gap.arm)} and {quoted(gap.versus)} never ran side by side.")
        else:
            said += [
                f"{quoted(self.leader)} leads, by {lead}.",
                *claims.outlook_sentences(self.outlook),
            ]
            said += [FIXED_HINT] * self.could_be_fixed
        return " ".join(said)

    def to_dict(self) -> dict[str, Any]:
        verdict = "winner" if self.winner is not None else "equal" if self.equivalent else "not yet"
        return {
            "arms": list(map(_plain, self.arms)),
            "differences": list(map(_plain, self.differences)),
            "winner": self.winner,
            "verdict": verdict,
            "leader": self.leader,
            "good_enough": self.good_enough,
            "better_than_control": self.better_than_control,
            "worse_than_control": self.worse_than_control,
            "futile": self.futile or self.outlook.futile,
            "more_needed": self.outlook.more_needed,
            "final": self.final,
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
                *[figure(a.like_for_like)] * self.plain_means_mislead,
                span(a.low, a.high),
                percent(a.probability_best),
                figure(a.expected_loss, 2),
            ]
            for a, mean in zip(arms, means, strict=True)
        ]
        caption = (
            "Chance of being best and expected loss only describe the data; they are no verdict."
        )
        caption += f" {claims.LIKE_FOR_LIKE}" * self.plain_means_mislead
        if len(arms) < len(self.arms):
            caption += f" These are the likeliest {len(arms)} of {len(self.arms):,} arms."
        first = Grid(
            [
                "Arm",
                "Count",
                "Mean",
                *["Like for like"] * self.plain_means_mislead,
                "Interval",
                "Chance best",
                "Expected loss",
            ],
            rows,
            caption,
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
        means = intervals(
            [
                (a.name, a.like_for_like if self.plain_means_mislead else a.mean, a.low, a.high)
                for a in arms
            ],
            "Mean reward",
        )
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
