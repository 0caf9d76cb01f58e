"""What `evaluate` found."""

import math
from dataclasses import dataclass, field
from typing import Any

from brazo.analysis.claims import span
from brazo.context.segments import segment_table
from brazo.presentation.answer import Answer
from brazo.presentation.document import Document, Grid, finite
from brazo.presentation.page import Page, Picture
from brazo.presentation.text import amounts, figure, quoted
lazy from brazo.presentation.interval_charts import intervals

TITLES = {
    "dr": "Doubly robust",
    "snips": "Self-normalised",
    "ips": "Inverse probability",
    "replay": "Replay",
}
PAID = {
    True: "Context paid",
    False: "Context did not pay",
    None: "The log cannot tell whether context paid",
}


@dataclass(repr=False)
class Evaluation(Answer):
    estimates: dict[str, tuple[float, float, float]]  # value, low, high; NaN without overlap
    effective_n: float
    logged_mean: float
    alpha: float
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # reasons not to trust the estimates
    change: tuple[float, float, float] = (math.nan,) * 3  # the target's mean less the log's
    metric: str = "reward"
    is_rate: bool = False
    minimize: bool = False
    mean_weight: float = math.nan
    code: str = ""
    # For a policy learned from context: the agent, whom it favours, and what it gains over one arm.
    agent: Any = None
    segments: list[dict[str, Any]] = field(default_factory=list)
    gain: dict[str, Any] | None = None

    @property
    def warnings(self) -> list[str]:
        return [*self.notes, *self.doubts]

    def _amount(self, value: float) -> str:
        return amounts([value], self.is_rate)[0]

    def answer(self) -> str:
        value, low, high = self.estimates.get("dr") or self.estimates["replay"]
        if math.isnan(value):
            return "The target's reward cannot be estimated from this log."
        who = "On held-out rows, with the learned policy" if self.agent else "With the target"
        trust = (
            "Do not trust these figures; the warnings say why."
            if self.doubts
            else "The log covers it well enough to trust this."
        )
        return (
            f"{who}, {self.metric} would have been about {self._amount(value)} "
            f"({100 * (1 - self.alpha):g}% interval: {span(low, high, self.is_rate)}). In the log "
            f"it was {self._amount(self.logged_mean)}. {self._against_the_log()}{self._gain()} "
            f"{trust}"
        )

    def _against_the_log(self) -> str:
        _, low, high = self.change
        if low == high == 0:
            return "The target is the policy that was logged."
        found = f"the difference is {span(low, high, self.is_rate)}"
        if not (low > 0 or high < 0):
            return f"The log cannot tell the two apart: {found}."
        return f"That is clearly {'better' if (low > 0) != self.minimize else 'worse'}: {found}."

    def _gain(self) -> str:
        if not (gain := self.gain):
            return ""
        if gain["low"] == gain["high"] == 0:
            return f" It found no use for context, and always plays {quoted(gain['versus'])}."
        return (
            f" {PAID[gain['paid']]}: against always playing {quoted(gain['versus'])}, the "
            f"difference is {figure(gain['estimate'])} ({span(gain['low'], gain['high'])})."
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "estimates": {
                name: dict(zip(("value", "low", "high"), map(finite, ends), strict=True))
                for name, ends in self.estimates.items()
            },
            "effective_n": self.effective_n,
            "mean_weight": finite(self.mean_weight),
            "logged_mean": self.logged_mean,
            "change": dict(zip(("value", "low", "high"), map(finite, self.change), strict=True)),
            "trusted": not self.doubts,
            "answer": self.answer(),
            "warnings": self.warnings,
            **({"context": self.gain, "segments": self.segments} if self.agent else {}),
        }

    def _known(self) -> list[tuple[str, float, float, float]]:
        return [(TITLES[k], *ends) for k, ends in self.estimates.items() if not math.isnan(ends[0])]

    def _tables(self) -> list[Grid]:
        rows = [
            [name, self._amount(value), span(low, high, self.is_rate)]
            for name, value, low, high in self._known()
        ]
        caption = f"Effective sample size: {self.effective_n:,.1f}."
        tables = [Grid(["Estimator", "Value", "Interval"], rows, caption)] * bool(rows)
        return tables + ([segment_table(self.segments)] if self.segments else [])

    def describe(self) -> Document:
        return Document([self.answer(), *(f"Warning: {w}" for w in self.warnings), *self._tables()])

    def page(self, lang: str, command: str | None) -> Page:
        sections: list[Any] = []
        if rows := self._known():
            chart = intervals(rows, self.metric, self.logged_mean, as_rates=self.is_rate)
            picture = Picture("Estimates", "The dashed line is what the log earned.", chart)
            sections.append(("The target", [picture, *self._tables()]))
        return Page(
            "A policy evaluated offline",
            self.answer(),
            self.warnings,
            sections,
            command or self.code,
        )
