"""Names an experiment's winner, and withdraws a verdict that has lost its grounds.

A verdict is about the arms that it compared. Each one stays in the history.
"""

import numpy as np

from brazo.stats.verdict import NO_WINNER, Verdict
from brazo.store.record import CONCLUDED, RUNNING, Record


def current(record: Record) -> Verdict:
    return record.evidence.verdict(record.settings, record.active(), record.now)


def review(record: Record) -> None:
    if record.contextual:  # the arms then serve different people, so no one of them wins
        return
    found = current(record)
    if record.verdict:
        winner = record.number_of(record.verdict["winner"])
        doubts_after = record.frontier.doubts_after
        in_doubt = doubts_after is not None and record.verdict["time"] > doubts_after
        if in_doubt and found.winner != winner:
            withdraw(record, "it did not hold when the decisions were counted again")
        elif found.overturned and found.leader == winner:
            withdraw(record, f"the {found.obstacle} rewards could reverse it")
    if not record.verdict and found.winner != NO_WINNER:
        _name(record, found)


def contradicted(record: Record, found: Verdict) -> bool:
    """Whether another arm has taken the lead since the verdict."""
    return bool(record.verdict and record.arms[found.leader] != record.verdict["winner"])


def _name(record: Record, found: Verdict) -> None:
    winner = record.arms[found.winner]
    differences = [
        {
            "arm": winner,
            "versus": record.arms[k],
            **{end: float(values[k]) for end, values in found.differences._asdict().items()},
        }
        for k in np.flatnonzero(found.beaten)
    ]
    facts = {"winner": winner, "closed": record.counts["closed"], "differences": differences}
    record.verdict = {**facts, "time": record.now}
    record.note("verdict", **facts)
    if record.settings.stop_on_verdict and record.state != CONCLUDED:
        record.counts["stopped_by_verdict"] = record.state
        record.state, record.winner = CONCLUDED, winner
        record.note("concluded", arm=winner)


def withdraw(record: Record, reason: str) -> None:
    """An experiment that the verdict had stopped goes back to the state that it was in."""
    assert record.verdict
    record.note("verdict withdrawn", winner=record.verdict["winner"], reason=reason)
    record.verdict = None
    if before := record.counts.pop("stopped_by_verdict", None):
        record.state, record.winner = before, None
        record.note("resumed" if before == RUNNING else "paused")


def match_arms(record: Record) -> None:
    """Withdraw a verdict that is not about today's arms."""
    if not record.verdict:
        return
    winner = record.verdict["winner"]
    compared = {winner, *(gap["versus"] for gap in record.verdict["differences"])}
    active = [arm for arm, offered in zip(record.arms, record.active(), strict=True) if offered]
    if winner not in active:
        withdraw(record, "its winner was retired")
    elif not compared.issuperset(active):
        withdraw(record, "an arm was added")
