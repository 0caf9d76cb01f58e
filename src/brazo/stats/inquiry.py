"""All that a live experiment's verdict depends on, beside its decisions and their rewards.

A store builds it from its settings and operations, and an export carries it.
"""

from dataclasses import dataclass, field

import numpy as np

from brazo.stats.design import Design
from brazo.stats.looks import Looks
from brazo.stats.verdict import Question

MAIN = "reward"  # the metric that decides


@dataclass
class Upload:
    """Rewards that came together for decisions whose window had ended."""

    time: float  # of the first
    count: int = 0


@dataclass
class Metric:
    title: str
    design: Design  # a guardrail's margin is the harm that it tolerates
    window: float  # seconds after a decision until its reward is complete
    guardrail: bool = False
    upload: Upload | None = None  # the latest
    due: list[float] = field(default_factory=list)  # by arm, what slow rewards may add to its mean


@dataclass(frozen=True)
class KeptHarm:
    """Harm that stood when a longer window opened its decisions again."""

    arm: str
    metric: str
    until: int  # the number of closed decisions with which the evidence is back


@dataclass(frozen=True)
class EarlierRace:
    """The arms that guardrails compared until one was brought back, while some harm stood."""

    until: int  # decisions
    absent: dict[int, int]  # the retired arms, each with the decisions for which it was a witness


@dataclass
class Inquiry:
    arms: list[str]
    retired: list[int]
    starters: int  # how many arms it began with
    metrics: dict[str, Metric]
    looks: Looks
    closed: int
    now: float
    forgotten: int = 0  # of the closed decisions
    confirm: float = 0.0  # seconds for which a win is provisional
    full: bool = False  # whether it has made all the decisions that it may
    by_context: bool = False
    kept_harm: list[KeptHarm] = field(default_factory=list)
    # Retired arms beside which harm may have been shown, and the decisions when each was retired.
    witnesses: dict[int, int] = field(default_factory=dict)
    earlier_races: list[EarlierRace] = field(default_factory=list)

    @property
    def order(self) -> list[str]:
        """Guardrails can bar a win, and the other metrics are compared with the leader."""
        return sorted(self.metrics, key=lambda n: (not self.metrics[n].guardrail, n != MAIN))

    @property
    def paired(self) -> np.ndarray:
        """The arms that are compared: those in the race, the witnesses, and the control or else
        the first.
        """
        control = self.metrics[MAIN].design.control
        base = 0 if control is None else self.arms.index(control)
        return np.array(
            sorted({*range(len(self.arms))} - {*self.retired} | {base, *self.witnesses})
        )

    @property
    def names(self) -> list[str]:
        """Of the paired arms."""
        return [self.arms[arm] for arm in self.paired]

    @property
    def active(self) -> np.ndarray:
        """Which of the paired arms are in the race."""
        return ~np.isin(self.paired, self.retired)

    def guarding(self, sizes: np.ndarray) -> list[np.ndarray]:
        """For the looks of those sizes, the paired arms that guardrails compare: today's, and then
        each earlier race's. An arm that comes back may take the lead, and must not hide a harm.
        """
        until = np.array([self.witnesses.get(arm, 0) for arm in self.paired.tolist()])
        races = [today := self.active | (sizes[:, None] <= until)]
        for race in self.earlier_races:
            until = np.array([race.absent.get(arm, race.until) for arm in self.paired.tolist()])
            races.append(today & (sizes[:, None] <= until))
        return races

    def question(self, name: str, base: str | None = None, controlled: bool = True) -> Question:
        """About the paired arms. `base` is an arm to treat as the control."""
        question = self.metrics[name].design.question(self.names)
        if not controlled:
            question = question._replace(control=None)
        if name != MAIN:
            question = question._replace(strict=True, margin=None, tolerance=question.margin or 0)
        if base is not None:
            question = question._replace(control=self.names.index(base))
        risks = question.risks_by_arm(self.starters, len(self.arms))
        return question._replace(risks=risks[self.paired])
