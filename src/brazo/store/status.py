"""An experiment as it stands."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from brazo._base.rounding import SUMMING, all_denoised
from brazo.analysis import claims
from brazo.analysis.findings import span
from brazo.context.encoder import MOST_FEATURES
from brazo.context.segments import segment_table
from brazo.presentation.answer import Answer
from brazo.presentation.document import Document, Grid, finite
from brazo.presentation.text import figure, percent, quoted
from brazo.stats.intervals import anytime_means
from brazo.stats.means import reconciled
from brazo.stats.outlook import Outlook, outlook
from brazo.stats.verdict import LATE, MISSING, Verdict
from brazo.store import verdicts
from brazo.store.allocation import Allocator
from brazo.store.contextual import recent_contexts
from brazo.store.record import CODE, COUNTED, NUMBER, RUNNING, Record

SILENT_TOO_LONG = 1000
ADVICE = {
    LATE: "Lengthen the window if rewards may take that long.",
    MISSING: (
        "Send a reward for every decision, also for one that timed out, or retire an arm that "
        "does not answer."
    ),
}


@dataclass(repr=False)
class Status(Answer):
    facts: dict[str, Any]

    def __getitem__(self, key: str) -> Any:
        return self.facts[key]

    def to_dict(self) -> dict[str, Any]:
        return self.facts

    def answer(self) -> str:
        verdict, state, settings = self["verdict"] or {}, self["state"], self["settings"]
        sentences = claims.control_sentences(verdict, settings["control"]) if verdict else []
        if self["segments"] is not None:
            sentences = ["Each request gets the arm that suits its context."]
        elif verdict.get("winner"):
            won = f"{quoted(verdict['winner'])} won, after {verdict['closed']:,} closed decisions."
            sentences = [won, *sentences * (len(self["arms"]) > 2)]
        elif verdict.get("good_enough"):
            sentences.append(claims.good_enough_sentence(verdict["good_enough"]))
        else:
            sentences.append(claims.no_winner_sentence(verdict, verdict.get("final", False)))
            sentences += claims.outlook_sentences(Outlook(self["more_needed"], self["futile"]))
            ahead = [size for size in settings["looks"] if size > self["closed"]]
            if ahead and not verdict.get("final"):
                sentences.append(f"The next look is at {ahead[0]:,} outcomes.")
        found = " ".join(sentences)
        serving = f", and serves {quoted(self['winner'])}" if self["winner"] is not None else ""
        return found if state == RUNNING else f"{found} The experiment is {state}{serving}."

    def table(self) -> Grid:
        adjusted = self["plain_means_mislead"]
        rows = [
            [
                arm["name"] + " (retired)" * arm["retired"],
                percent(arm["probability"]),
                f"{arm['decisions']:,}",
                f"{arm['n']:,}",
                "" if arm["mean"] is None else figure(arm["mean"]),
                *[figure(arm["like_for_like"] or 0) if arm["n"] else ""] * adjusted,
                "too few data" if arm["low"] is None else span(arm["low"], arm["high"]),
            ]
            for arm in self["arms"]
        ]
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
        return Grid(
            [
                "Arm",
                "Traffic now",
                "Decisions",
                "Closed",
                "Mean",
                *["Like for like"] * adjusted,
                "Interval",
            ],
            rows,
            caption,
        )

    def for_whom(self) -> list[Grid]:
        return [segment_table(self["segments"])] if self["segments"] else []

    def describe(self) -> Document:
        warnings = (f"Warning: {w}" for w in self["warnings"])
        return Document([self.answer(), *warnings, *self.for_whom(), self.table()])


def _warnings(counts: dict[str, Any]) -> list[str]:
    found = []
    if not counts["rewards"] and counts["closed"] >= SILENT_TOO_LONG:
        found.append(f"{counts['closed']:,} decisions have closed, and no reward has ever arrived.")
    advice = {
        "late": "came after the window; they are kept, and count if you lengthen it",
        "unknown": "named no known decision",
    }
    found += [
        f"{counts[k]:,} rewards {why}."
        for k, why in advice.items()
        if counts[k] > 0.05 * counts["rewards"]
    ]
    return found


def _verdict_warnings(record: Record, found: Verdict) -> list[str]:
    if record.contextual:
        return []
    leader = record.arms[found.leader]
    if verdicts.contradicted(record, found):
        return [f"Since the verdict, {quoted(leader)} has taken the lead."]
    if found.obstacle and not (record.verdict or {}).get("winner"):
        return [f"{claims.obstacle_sentence(found.obstacle, leader)} {ADVICE[found.obstacle]}"]
    return []


def _silence_warnings(record: Record) -> list[str]:
    if not record.settings.leaves_out_silence:
        return []
    answering = record.learning.sums(record.settings.half_life)[1].answering(record.active())
    return [
        f"{quoted(record.arms[k])} gets a reward less often than other arms, so its traffic is "
        "held down."
        for k in np.flatnonzero(record.active() & (answering < 1))
    ]


def _outlier_warnings(record: Record) -> list[str]:
    rows, limits = record.learning.outliers(), record.learning.limits()
    return [
        f"One reward of {figure(reward)}, for decision {number:,} on {quoted(record.arms[arm])}, "
        f"is far from all others. Traffic counts it as {figure(np.clip(reward, *limits))}; means "
        "and the verdict count it in full."
        for reward, number, arm in zip(rows.reward, rows.number, rows.arm, strict=True)
    ]


def _context_warnings(record: Record, identifiers: list[str]) -> list[str]:
    counts, listed, found = record.counts, record.settings.context, []
    kinds = counts.get("features", {})
    if kinds and not record.contextual:
        found.append(
            "Contexts are logged, but the policy does not use them. To choose by context, create "
            "an experiment with context=True."
        )
    if record.contextual and counts["decisions"]:
        unseen = (
            [quoted(name) for name in listed if name not in kinds]
            if isinstance(listed, list)
            else []
        )
        if unseen or not (kinds or record.arm_features):
            found.append(f"No request has had {', '.join(unseen) or 'any context'} yet.")
    found += [
        f"{quoted(name)} has come both as a number and as digits in text, which are learned apart."
        for name, kind in kinds.items()
        if kind & NUMBER and kind & CODE
    ]
    found += [
        f"{quoted(name)} is different in nearly every request, so the model leaves it out."
        for name in identifiers
    ]
    if "cut" in counts:
        found.append(
            f"{counts['cut']:,} contexts had features past the first {MOST_FEATURES} names, which "
            "were left out. Create the experiment with a list of the features to use."
        )
    return found


def status_of(name: str, record: Record, allocator: Allocator) -> Status:
    settings, evidence, counts = record.settings, record.evidence, record.counts
    statistics, active = evidence.statistics, record.active()
    contexts = recent_contexts(record) if record.contextual else []
    probabilities = np.mean(
        [allocator.probabilities(record, active, each) for each in contexts or [{}]], axis=0
    )
    segments, identifiers = None, []
    if record.contextual:
        segments = allocator.context_model.favoured(record, contexts)
        identifiers = allocator.context_model.run.encoder.left_out
    if record.state != RUNNING:
        served = record.number_of(record.winner or record.fallback)
        probabilities = 1.0 * (np.arange(len(probabilities)) == served)
    found, question = verdicts.current(record), record.question
    plain = anytime_means(statistics, settings.binary, settings.alpha / (2 * len(active)))
    plain = plain._replace(estimate=all_denoised(plain.estimate, SUMMING * np.abs(plain.estimate)))
    means = reconciled(statistics.tally.count, plain, found, settings.sign)
    ends = np.where(statistics.tally.count > 0, means, np.nan)
    ends = ends.clip(0, 1) if settings.binary else ends
    base = found.leader if question.control is None else question.control
    from_base = (found.from_control or found.differences).oriented(-1)._asdict()
    differences = [
        {"arm": arm, "versus": record.arms[base], **{k: finite(v[i]) for k, v in from_base.items()}}
        for i, arm in enumerate(record.arms)
        if active[i] and i != base
    ]
    ahead = Outlook()
    if not (record.contextual or settings.looks or verdicts.chosen(record, found)):
        ahead = outlook(statistics, found, question)
    arms = [
        {
            "name": arm,
            "retired": k in record.retired,
            "probability": float(probabilities[k]),
            "decisions": counts["served"][k],
            "n": int(statistics.tally.count[k]),
            "missing": int(statistics.missing[k]),
            "late": counts["late_by_arm"][k],
            **dict(
                zip(("mean", "like_for_like", "low", "high"), map(finite, ends[:, k]), strict=True)
            ),
        }
        for k, arm in enumerate(record.arms)
    ]
    held, total = evidence.holdout.count.sum(), evidence.holdout.total.sum()
    return Status(
        {
            "name": name,
            "state": record.state,
            "winner": record.winner,
            "verdict": record.verdict,
            "leader": record.arms[found.leader] if statistics.tally.count.any() else None,
            "differences": differences,
            "plain_means_mislead": not record.contextual
            and counts["closed"] > 0
            and means.misleading,
            **ahead._asdict(),
            "arms": arms,
            **{key: counts[key] for key in COUNTED},
            "open": counts["decisions"] - counts["closed"],
            "holdout": {"n": int(held), "mean": float(total / held)} if held else None,
            "segments": segments,
            "warnings": [
                *_warnings(counts),
                *_verdict_warnings(record, found),
                *_silence_warnings(record),
                *_outlier_warnings(record),
                *_context_warnings(record, identifiers),
            ],
            "history": record.history(),
            "settings": asdict(settings),
        }
    )
