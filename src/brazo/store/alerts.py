"""The warnings in an experiment's status."""

from typing import Any

import numpy as np

from brazo.analysis import claims
from brazo.context.encoder import MOST_FEATURES
from brazo.presentation.text import figure, quoted
from brazo.stats.verdict import LATE, MISSING, REPEATED, Verdict
from brazo.store import verdicts
from brazo.store.record import CODE, NUMBER, Record

SILENT_TOO_LONG = 1000
ADVICE = {
    REPEATED: "Send each reward with an event id.",
    LATE: "Lengthen the window if rewards may take that long.",
    MISSING: (
        "Send a reward for every decision, also for one that timed out, or retire an arm that "
        "does not answer."
    ),
}


def warnings_of(record: Record, found: Verdict, identifiers: list[str]) -> list[str]:
    return [
        *_count_warnings(record.counts),
        *_verdict_warnings(record, found),
        *(
            f"{quoted(arm)} seems to harm {quoted(metric)}, so it cannot win. Late or missing "
            "rewards leave that unproved for now."
            for arm, metric in record.counts.get("suspected", {}).items()
        ),
        *_silence_warnings(record),
        *_outlier_warnings(record),
        *_context_warnings(record, identifiers),
    ]


def _count_warnings(counts: dict[str, Any]) -> list[str]:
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
    rare = {
        "conflicting": "differed from an earlier one that they repeat, and were not counted",
        "early": "happened before their decision, and were not counted",
        "full": "came for a decision that already had the most allowed, and were not counted",
    }
    return found + [f"{counts[k]:,} rewards {why}." for k, why in rare.items() if counts.get(k)]


def _verdict_warnings(record: Record, found: Verdict) -> list[str]:
    if record.contextual:
        return []
    leader = record.arms[found.leader]
    if "overtaken_by" in record.counts:
        return [
            f"Since the verdict, {quoted(record.counts['overtaken_by'])} has clearly done better "
            "than the winner, so traffic follows the newer results."
        ]
    if verdicts.contradicted(record, found):
        return [f"Since the verdict, {quoted(leader)} has taken the lead."]
    if found.obstacle and not (record.verdict or {}).get("winner"):
        rivals = [record.arms[k] for k in np.flatnonzero(found.obstructed)]
        advice = f" {ADVICE[found.obstacle]}" * (not record.settings.looks)
        return [claims.obstacle_sentence(found.obstacle, leader, rivals) + advice]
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
            [quoted(name) for name in listed if not {name, f"{name}[0]"} & kinds.keys()]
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
