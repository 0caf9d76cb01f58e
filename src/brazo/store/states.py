"""Moves an experiment between its states, and refuses what its state does not allow."""

from brazo._base.errors import InputError
from brazo.store import verdicts
from brazo.store.record import CONCLUDED, Record


def require_open(record: Record) -> None:
    if record.state == CONCLUDED:
        raise InputError("The experiment is concluded, so it cannot change. Resume it first.")


def require_changeable(record: Record) -> None:
    require_open(record)
    if record.settings.looks:
        raise InputError(
            "A trial's thresholds were calibrated for its arms, so those cannot change."
        )


def require_offered(record: Record, arm: str) -> None:
    if record.number_of(arm) in record.retired:
        raise InputError(f"{arm!r} is retired; add it back, or name another arm.")


def shelve(record: Record, archived: bool) -> None:
    if record.archived != archived:
        record.archived = int(archived)
        record.note("archived" if archived else "taken out of the archive")


def move(record: Record, state: str, event: str, winner: str | None = None) -> None:
    record.counts.pop("pause", None)
    if (record.state, record.winner) != (state, winner):
        record.state, record.winner = state, winner
        record.note(event, **({} if winner is None else {"arm": winner}))
    record.counts.pop("stopped_by_verdict", None)


def standing_winner(record: Record) -> str:
    found = verdicts.current(record)
    if arm := verdicts.chosen(record, found):
        return arm
    if verdicts.contradicted(record, found):
        raise InputError("The verdict's winner has lost the lead; name the arm to serve.")
    raise InputError("There is no verdict yet that names a winner; name the arm to serve.")
