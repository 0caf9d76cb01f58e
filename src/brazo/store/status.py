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
from brazo.store import rollout, timeline, verdicts
from brazo.store.alerts import warnings_of
from brazo.store.allocation import Allocator
from brazo.store.contextual import recent_contexts
from brazo.store.record import CONCLUDED, COUNTED, RUNNING, Record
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
        """A stopped experiment says so first, since that decides what visitors see."""
        facts = self.with_claims()
        if self["segments"] is not None:
            said: list[str] = [*claims.harm_sentences(facts), *self.gain_sentences()]
        else:
            won = None
            if facts["winner"]:
                won = Text(
                    "{arm} won, after {n:,} closed decisions.",
                    arm=quoted(facts["winner"]),
                    n=self["verdict"]["closed"],
                )
            facts["final"] |= self["state"] == CONCLUDED
            said = [*claims.verdict_sentences(facts, won), *claims.figure_sentences(self.facts)]
            gap = claims.main_gap(self.facts)
            if (
                won
                and gap
                and claims.known(gap["low"], gap["high"])
                and gap["low"] < 0 < gap["high"]
            ):
                said.append(
                    "That range left out 0 when the verdict came, which is all that a win needs."
                )
            said += self._advice(facts) * (self["state"] == RUNNING)
        return " ".join([*self._state_sentences(), *said])

    def _state_sentences(self) -> list[str]:
        if self["state"] == RUNNING:
            return []
        whom = "everyone" if self["serves_everyone"] else "new visitors"
        serving = f"serves {quoted(self['serving'])} to {whom}"
        return [f"The experiment is {self['state']}, and {serving}."]

    def gain_sentences(self) -> list[str]:
        if not (gain := self["gain"]):
            return ["It is too soon to say whether choosing by context pays."]
        said = "It is not yet clear whether choosing by context pays."
        if gain["low"] > 0 or gain["high"] < 0:
            said = f"Choosing by context {'pays' if gain['low'] > 0 else 'has not paid so far'}."
        sign = -1 if self["minimize"] else 1
        size, low, high = (claims.change(sign * v, False, self["is_rate"]) for v in gain.values())
        return [
            said,
            f"With it, {self['metric']} is {size} than with the best single arm "
            f"({100 * (1 - self['alpha']):g}% range: {low} to {high}).",
        ]

    def _advice(self, facts: dict[str, Any]) -> list[str]:
        if facts["winner"] and facts["winner"] == self["leader"] and not self["overtaken_by"]:
            return ["Conclude the experiment to show it to everyone."]
        if ahead := [size for size in self["settings"]["looks"] if size > self["closed"]]:
            return [f"The next look is at {ahead[0]:,} outcomes."]
        return [] if self["suspected"] else list(claims.outlook_sentences(facts))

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
            "Open": [
                f"{arm['decisions'] - arm['n'] - arm['missing'] - arm['forgotten']:,}"
                for arm in arms
            ],
            "Forgotten": [f"{arm['forgotten']:,}" for arm in arms]
            * any(arm["forgotten"] for arm in arms),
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
        caption += " Lower is better." * self["minimize"]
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


def _gain(record: Record) -> dict[str, float] | None:
    """How much better choosing by context has done than the best single arm would have."""
    settings, evidence = record.settings, record.evidence
    among, statistics = record.active() & (evidence.gains.tally.count > 0), evidence.statistics
    if not (record.contextual and among.any() and statistics.ready(settings.binary)[among].all()):
        return None
    step = statistics.step(settings.binary)
    gain = evidence.gains.over_the_best(among, step, settings.sign, settings.alpha)
    limit = 1 if settings.binary else np.inf
    return {end: float(np.clip(value, -limit, limit)) for end, value in gain._asdict().items()}


def status_of(record: Record, allocator: Allocator) -> Status:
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
    serving = None if record.state == RUNNING else record.serving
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
            "forgotten": counts.get("left_out", {}).get(arm["name"], 0),
        }
        for k, arm in enumerate(metrics[0]["arms"])
    ]
    held, total = evidence.holdout.count.sum(), evidence.holdout.total.sum()
    return Status(
        {
            **metrics[0],
            "name": record.name,
            "archived": bool(record.archived),
            "state": record.state,
            "winner": record.winner,
            "serving": serving,
            "serves_everyone": record.serves_everyone,
            "exposure": rollout.exposure(record),
            "split_is_held": rollout.chosen_split(record) is not None,
            "decisions_per_second": timeline.pace(record),
            "gain": _gain(record),
            "verdict": record.verdict,
            "harmed": counts.get("harmed", {}),
            "suspected": counts.get("suspected", {}),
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
