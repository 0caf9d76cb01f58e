"""What an experiment shows. Both a file's analysis and a live status are made of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from brazo.analysis import advice
from brazo.analysis.gaps import Gap, gaps_of
from brazo.analysis.periods import Change, Period
from brazo.presentation.document import plain
from brazo.stats.course import Course
from brazo.stats.means import Means
from brazo.stats.outlook import Outlook
from brazo.stats.statistics import Statistics
from brazo.stats.verdict import NO_WINNER, Question, Verdict

COPIED = (
    *("name", "metric", "is_rate", "minimize", "guardrail", "leader", "control", "margin"),
    *("harmed", "suspected", "obstacle", "equivalent", "alpha", "plain_means_mislead"),
    *("no_events", "cleared", "provisional_until", "full", "paired"),
)


@dataclass
class ArmSummary:
    name: str
    n: int
    mean: float
    like_for_like: float  # as if every arm had run at the same times
    low: float
    high: float
    sd: float
    missing: int
    retired: bool = False
    probability_best: float = math.nan  # these two are worked out only for a file
    expected_loss: float = math.nan


@dataclass(kw_only=True, repr=False)
class Findings:
    """Of one metric. Those of the deciding metric also hold the others."""

    name: str  # of the metric, the segment or the group
    metric: str
    is_rate: bool
    minimize: bool
    control: str | None
    margin: float | None
    alpha: float

    arms: list[ArmSummary]
    differences: list[Gap]
    leader: str | None
    plain_means_mislead: bool
    paired: bool = False
    periods: list[Period] = field(default_factory=list)
    change: Change | None = None

    winner: str | None
    good_enough: str | None  # an arm that is within the margin of the best
    better_than_control: list[str]
    worse_than_control: list[str]
    equivalent: list[str]  # arms within the margin of the leader, once all others are behind it
    futile: bool  # whether a trial's rules stopped it for that reason
    final: bool = False  # whether no later look is due
    full: bool = False  # whether it has made all the decisions that it may
    provisional_until: float | None = None
    outlook: Outlook = field(default_factory=Outlook)
    obstacle: str | None  # which rewards, missing, late or repeated, deny the leader its win
    obstructed: list[str]  # the arms that it would beat but for them

    # Of a guardrail. The deciding metric's `harmed` and `suspected` gather those of them all.
    guardrail: bool = False
    no_events: bool = False
    cleared: list[str] = field(default_factory=list)  # arms whose harm is within its margin
    harmed: dict[str, list[str]] = field(default_factory=dict)  # the guardrails, by arm
    suspected: dict[str, str] = field(default_factory=dict)
    other_metrics: list[Findings] = field(default_factory=list)

    @property
    def metrics(self) -> list[Findings]:
        return [self, *self.other_metrics]

    @property
    def advice(self) -> dict[str, Any]:
        """What to do: its `action`, the `arm` that it is about, and the `reason` in words."""
        return dict(self.all_facts()["advice"])

    def verdict(self) -> dict[str, Any]:
        return {
            "winner": self.winner,
            "good_enough": self.good_enough,
            "better_than_control": self.better_than_control,
            "worse_than_control": self.worse_than_control,
            "futile": self.futile,
            "final": self.final,
        }

    def facts(self) -> dict[str, Any]:
        """This metric's, ready for JSON."""
        verdict = "winner" if self.winner is not None else "equal" if self.equivalent else "not yet"
        return {
            **{key: getattr(self, key) for key in COPIED},
            **self.verdict(),
            "arms": list(map(plain, self.arms)),
            "differences": list(map(plain, self.differences)),
            "periods": [period.facts() for period in self.periods],
            "change": self.change and plain(self.change),
            "verdict": verdict,
            "futile": self.futile or self.outlook.futile,
            "more_needed": self.outlook.more_needed,
        }

    def all_facts(self) -> dict[str, Any]:
        """With every metric's, and the advice that follows from them."""
        own = self.facts()
        facts = {**own, "metrics": [own, *(each.facts() for each in self.other_metrics)]}
        return {**facts, "advice": advice.advice_of(facts)}


def gathered(guardrails: Sequence[Findings]) -> tuple[dict[str, list[str]], dict[str, str]]:
    """The guardrails that each arm harms and, for the other arms, one that it seems to harm."""
    harmed: dict[str, list[str]] = {}
    for each in guardrails:
        for arm in each.harmed:
            harmed.setdefault(arm, []).append(each.name)
    suspected = {arm: g.name for g in guardrails for arm in g.suspected if arm not in harmed}
    return harmed, suspected


def chosen(names: Sequence[str], marks: np.ndarray) -> list[str]:
    return [names[arm] for arm in np.flatnonzero(marks).tolist()]


def summaries(
    names: Sequence[str], statistics: Statistics, means: Means, binary: bool
) -> list[ArmSummary]:
    tally, figures = statistics.tally, np.array(means)
    figures = np.vstack([figures.clip(0, 1) if binary else figures, np.sqrt(tally.variance)])
    rows = np.where(tally.count > 0, figures, np.nan).T.tolist()
    return [
        ArmSummary(name, round(count), mean, alike, low, high, sd, round(missing))
        for name, count, (mean, alike, low, high, sd), missing in zip(
            names, tally.count, rows, statistics.missing, strict=True
        )
    ]


def findings_of(
    title: str,
    arms: list[ArmSummary],
    statistics: Statistics,
    question: Question,
    verdict: Verdict,
    course: Course,
    fixed: bool = False,
) -> Findings:
    """The claims are the `course`'s, and the figures are those of the present `verdict`."""
    names, (_, low, high) = [arm.name for arm in arms], verdict.differences
    near = verdict.rivals & (np.maximum(-low, high) < (question.margin or 0))
    settled = (verdict.beaten | near)[verdict.rivals].all() and not verdict.obstacle
    return Findings(
        name=title,
        metric=title,
        is_rate=question.binary,
        minimize=question.minimize,
        control=None if question.control is None else names[question.control],
        margin=question.margin or question.tolerance or None,
        alpha=question.alpha,
        arms=arms,
        differences=gaps_of(statistics, verdict, question, names, fixed),
        leader=names[verdict.leader] if statistics.tally.count.any() else None,
        plain_means_mislead=False,
        winner=None if course.winner == NO_WINNER else names[course.winner],
        good_enough=None if course.good_enough == NO_WINNER else names[course.good_enough],
        better_than_control=chosen(names, course.better),
        worse_than_control=chosen(names, course.worse),
        equivalent=chosen(names, near) if settled and course.named != NO_WINNER else [],
        futile=bool(course.futile),
        obstacle=verdict.obstacle,
        obstructed=chosen(names, verdict.obstructed),
    )
