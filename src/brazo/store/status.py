"""An experiment as it stands."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from brazo._base.rounding import SUMMING, all_denoised
from brazo.analysis import claims, grids
from brazo.analysis.gaps import gaps_of
from brazo.context.segments import segment_table
from brazo.presentation.answer import Answer
from brazo.presentation.document import Document, Grid, finite, plain
from brazo.presentation.text import Text, figure, percent, quoted
from brazo.stats.course import Course
from brazo.stats.intervals import anytime_means
from brazo.stats.means import reconciled
from brazo.stats.outlook import Outlook, outlook
from brazo.stats.verdict import Verdict
from brazo.store import verdicts
from brazo.store.alerts import warnings_of
from brazo.store.allocation import Allocator
from brazo.store.contextual import recent_contexts
from brazo.store.record import COUNTED, RUNNING, Record
from brazo.store.settings import MAIN

NO_CLAIMS = {**claims.claims_of(Course.start(1), []), "final": False}


@dataclass(repr=False)
class Status(Answer, Mapping[str, Any]):
    facts: dict[str, Any]

    def __getitem__(self, key: str) -> Any:
        return self.facts[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.facts)

    def __len__(self) -> int:
        return len(self.facts)

    def to_dict(self) -> dict[str, Any]:
        return {**self.facts, "answer": self.answer()}

    def with_claims(self) -> dict[str, Any]:
        """The facts as a file's analysis has them, where the winner is the verdict's."""
        verdict = self["verdict"] or NO_CLAIMS
        made = {key: verdict[key] for key in NO_CLAIMS}
        offered = [arm for arm in self["arms"] if not arm["retired"]]
        return {**self.facts, **made, "futile": made["futile"] or self["futile"], "arms": offered}

    def answer(self) -> str:
        facts, running = self.with_claims(), self["state"] == RUNNING
        if self["segments"] is not None:
            said: list[str] = [
                *claims.harm_sentences(facts),
                "Each request gets the arm that suits its context.",
            ]
        else:
            won = None
            if facts["winner"]:
                won = Text(
                    "{arm} won, after {n:,} closed decisions.",
                    arm=quoted(facts["winner"]),
                    n=self["verdict"]["closed"],
                )
            said = [*claims.verdict_sentences(facts, won), *claims.figure_sentences(facts)]
            said += self._advice(facts) * running
        serving = f", and serves {quoted(self['serving'])}" if self["serving"] is not None else ""
        return " ".join(said + [f"The experiment is {self['state']}{serving}."] * (not running))

    def _advice(self, facts: dict[str, Any]) -> list[str]:
        if facts["winner"] and facts["winner"] == self["leader"] and not self["overtaken_by"]:
            return ["Conclude the experiment to show it to everyone."]
        if ahead := [size for size in self["settings"]["looks"] if size > self["closed"]]:
            return [f"The next look is at {ahead[0]:,} outcomes."]
        return list(claims.outlook_sentences(facts))

    def table(self) -> Grid:
        arms, adjusted, as_rate = (
            claims.ranked(self.facts),
            self["plain_means_mislead"],
            self["is_rate"],
        )
        columns = {
            "Arm": [arm["name"] + " (retired)" * arm["retired"] for arm in arms],
            "Traffic now": [percent(arm["probability"]) for arm in arms],
            "Decisions": [f"{arm['decisions']:,}" for arm in arms],
            "Open": [f"{arm['decisions'] - arm['n'] - arm['missing']:,}" for arm in arms],
            "Missing": [f"{arm['missing']:,}" for arm in arms]
            * any(arm["missing"] for arm in arms),
            "Counted": [f"{arm['n']:,}" for arm in arms],
            "Mean": claims.means_column(arms, "mean", as_rate),
            "Like for like": claims.means_column(arms, "like_for_like", as_rate) * adjusted,
            "Interval": [claims.span(arm["low"], arm["high"], as_rate) for arm in arms],
        }
        caption = (
            "{decisions:,} decisions, {open:,} still open. Rewards: {rewards:,} accepted, "
            "{duplicate:,} repeated, {late:,} late, {unknown:,} unknown."
        ).format(**self.facts)
        if self["segments"] is not None:
            caption += " Arms serve different requests, so their means do not rank them."
        caption += f" {claims.LIKE_FOR_LIKE}" * adjusted
        if held := self["holdout"]:
            caption += (
                f" The holdout's {held['n']:,} earned {figure(held['mean'])} on an even split."
            )
        return Grid.of(columns, caption)

    def tables(self) -> list[Grid]:
        if self["segments"] is not None:
            return [*[segment_table(self["segments"])] * bool(self["segments"]), self.table()]
        compared = [*grids.gap_table(self.facts), *grids.metric_table(self.facts)]
        return [self.table(), *compared * bool(self["closed"])]

    def describe(self) -> Document:
        return Document(
            [self.answer(), *(f"Warning: {w}" for w in self["warnings"]), *self.tables()]
        )


def _metric_facts(
    record: Record, name: str, found: Verdict, base: int | None = None
) -> dict[str, Any]:
    settings, statistics = record.settings.of(name), record.metrics[name].evidence.statistics
    counts, active = statistics.tally.count, dict(zip(record.arms, record.active(), strict=True))
    plain_means = anytime_means(statistics, settings.binary, settings.alpha / (2 * len(active)))
    estimate = all_denoised(plain_means.estimate, SUMMING * np.abs(plain_means.estimate))
    means = reconciled(counts, plain_means._replace(estimate=estimate), found, settings.sign)
    ends = np.where(counts > 0, means, np.nan)
    ends = ends.clip(0, 1) if settings.binary else ends
    question = settings.question(record.arms)
    gaps = gaps_of(
        statistics,
        found,
        question if base is None else question._replace(control=base),
        record.arms,
    )
    return {
        "name": settings.outcome,
        "metric": settings.outcome,
        "is_rate": settings.binary,
        "minimize": settings.minimize,
        "guardrail": name in record.settings.guardrails,
        "control": settings.control,
        "alpha": settings.alpha,
        "leader": record.arms[found.leader] if counts.any() else None,
        "plain_means_mislead": not record.contextual and bool(counts.any()) and means.misleading,
        "differences": [plain(gap) for gap in gaps if active[gap.arm]],
        "arms": [
            {
                "name": arm,
                "n": round(counts[k]),
                "missing": round(statistics.missing[k]),
                **dict(
                    zip(
                        ("mean", "like_for_like", "low", "high"),
                        map(finite, ends[:, k]),
                        strict=True,
                    )
                ),
            }
            for k, arm in enumerate(record.arms)
        ],
    }


def status_of(name: str, record: Record, allocator: Allocator) -> Status:
    settings, evidence, counts = record.settings, record.evidence, record.counts
    contexts = recent_contexts(record) if record.contextual else []
    probabilities = np.mean(
        [allocator.probabilities(record, record.active(), each) for each in contexts or [{}]],
        axis=0,
    )
    segments, identifiers = None, []
    if record.contextual:
        segments = allocator.context_model.favoured(record, contexts)
        identifiers = allocator.context_model.run.encoder.left_out
    serving = None if record.state == RUNNING else record.winner or record.fallback
    if serving is not None:
        probabilities = 1.0 * (np.arange(len(probabilities)) == record.number_of(serving))
    found = verdicts.current(record)
    base = None if settings.control else int(found.leader)  # so that all metrics read one way
    metrics = [_metric_facts(record, MAIN, found)]
    for metric in settings.metrics:
        own = None if metric in settings.guardrails else base
        metrics.append(_metric_facts(record, metric, verdicts.current(record, metric, own), own))
    ahead = Outlook()
    if not (record.contextual or settings.looks or verdicts.chosen(record, found)):
        ahead = outlook(evidence.statistics, found, record.question)
    arms = [
        {
            **arm,
            "retired": k in record.retired,
            "probability": float(probabilities[k]),
            "decisions": counts["served"][k],
            "late": counts["late_by_arm"][k],
        }
        for k, arm in enumerate(metrics[0]["arms"])
    ]
    held, total = evidence.holdout.count.sum(), evidence.holdout.total.sum()
    return Status(
        {
            **metrics[0],
            "name": name,
            "state": record.state,
            "winner": record.winner,
            "serving": serving,
            "verdict": record.verdict,
            "harmed": counts.get("harmed", {}),
            "overtaken_by": counts.get("overtaken_by"),
            "obstacle": found.obstacle,
            **ahead._asdict(),
            "arms": arms,
            "metrics": metrics,
            **{key: counts[key] for key in COUNTED},
            "open": counts["decisions"] - counts["closed"],
            "holdout": {"n": round(held), "mean": float(total / held)} if held else None,
            "segments": segments,
            "warnings": warnings_of(record, found, identifiers),
            "history": record.history(),
            "settings": asdict(settings),
        }
    )
