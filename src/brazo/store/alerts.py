"""The warnings in an experiment's status."""

from collections.abc import Mapping

import numpy as np

from brazo.analysis import claims
from brazo.analysis.findings import Findings
from brazo.context.encoder import MOST_FEATURES
from brazo.presentation.text import figure, listed, quoted
from brazo.stats.verdict import LATE, MISSING, REPEATED
from brazo.store.record import CODE, CONCLUDED, NUMBER, Record
from brazo.store.reviewing import Reviewed

SILENT_TOO_LONG = 1000
ADVICE = {
    REPEATED: "Send each reward with an event id.",
    LATE: "Lengthen the window if rewards may take that long.",
    MISSING: (
        "Send a reward for every decision, also for one that timed out, or retire an arm that "
        "does not answer."
    ),
}


def warnings_of(
    record: Record, findings: Findings, reviewed: Mapping[str, Reviewed], identifiers: list[str]
) -> list[str]:
    return [
        *_count_warnings(record),
        *_upload_warnings(reviewed),
        *_verdict_warnings(record, findings),
        *_guardrail_warnings(record, findings),
        *_silence_warnings(record),
        *_outlier_warnings(record),
        *_context_warnings(record, identifiers),
    ]


def _count_warnings(record: Record) -> list[str]:
    answers, closed, found = record.state.answers, record.state.frontier.closed, []
    if not answers.accepted and closed >= SILENT_TOO_LONG:
        found.append(f"{closed:,} decisions have closed, and no reward has ever arrived.")
    common = {
        "came after the window; they are kept, and count if you lengthen it": answers.late,
        "named no known decision": answers.unknown,
    }
    found += [f"{n:,} rewards {why}." for why, n in common.items() if n > 0.05 * answers.accepted]
    rare = {
        "differed from an earlier one that they repeat": answers.conflicting,
        "happened before their decision": answers.early,
        "came for a decision that already had the most allowed": answers.full,
    }
    return found + [f"{n:,} rewards {why}, and were not counted." for why, n in rare.items() if n]


def _upload_warnings(reviewed: Mapping[str, Reviewed]) -> list[str]:
    return [
        f"An upload of {quoted(each.replayed.findings.metric)} has just come, with no recent "
        f"rewards for {listed(each.replayed.awaited)}. The verdict waits up to 15 minutes for them."
        for each in reviewed.values()
        if each.replayed.awaited
    ]


def _verdict_warnings(record: Record, findings: Findings) -> list[str]:
    named = findings.winner or findings.good_enough
    supported = named == record.winner if named else findings.final
    if record.state.operations.stopped_from and not supported:
        return [
            f"It stopped on {quoted(record.winner)}, but the data as they now stand do not give "
            "that verdict. It stays stopped until you resume it, or conclude it on another arm."
        ]
    if record.contextual or findings.winner or not (findings.obstacle and findings.leader):
        return []
    said = claims.obstacle_sentence(findings.obstacle, findings.leader, findings.obstructed)
    return [said if record.settings.looks else f"{said} {ADVICE[findings.obstacle]}"]


def _guardrail_warnings(record: Record, findings: Findings) -> list[str]:
    found = [
        f"{quoted(arm)} seems to harm {quoted(metric)}, so it cannot win. Late or missing "
        "rewards leave that unproved for now."
        for arm, metric in findings.suspected.items()
    ]
    if record.state.frontier.closed >= SILENT_TOO_LONG:
        found += [
            f"The guardrail {quoted(each.name)} has had no event, so it may be guarding nothing."
            for each in findings.other_metrics
            if each.no_events
        ]
    if findings.harmed and not record.barred() and not record.state.operations.despite_harm:
        found.append("Every arm harms a guardrail, so none is safer, and all are still served.")
    if record.stage == CONCLUDED and record.winner != record.serving:
        found.append(
            f"It was concluded on {quoted(record.winner)}, which has since been shown to harm, so "
            f"everyone sees {quoted(record.serving)}."
        )
    return found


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
    served, named, found = record.state.served, record.settings.context, []
    kinds = served.features
    if kinds and not record.contextual:
        found.append(
            "Contexts are logged, but the policy does not use them. To choose by context, create "
            "an experiment with context=True."
        )
    if record.contextual and served.decisions:
        unseen = (
            [quoted(name) for name in named if not {name, f"{name}[0]"} & kinds.keys()]
            if isinstance(named, list)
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
    if served.cut:
        found.append(
            f"{served.cut:,} contexts had features past the first {MOST_FEATURES} names, which "
            "were left out. Create the experiment with a list of the features to use."
        )
    return found
