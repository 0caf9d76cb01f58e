"""What an operator does to an experiment, and what its stage does not allow."""

import json
from dataclasses import replace
from typing import Any

from brazo._base.errors import InputError
from brazo.agent.names import checked_name
from brazo.analysis.advice import CONCLUDE
from brazo.analysis.live import together
from brazo.context.encoder import arm_traits, checked_context
from brazo.presentation.text import listed
from brazo.stats.inquiry import MAIN, EarlierRace, KeptHarm
from brazo.stats.looks import MANY_ARMS, pace_for
from brazo.store import ledger, reviewing, rewarding, rollout, stored_looks
from brazo.store.record import CONCLUDED, PAUSED, RUNNING, Record
from brazo.store.settings import MOST_ARMS, MOST_ARMS_EVER
from brazo.store.state import NEVER, ArmCounts, Paused
from brazo.store.verdicts import shelve


def _require_open(record: Record) -> None:
    if record.stage == CONCLUDED:
        raise InputError("The experiment is concluded, so it cannot change. Resume it first.")


def _require_changeable(record: Record) -> None:
    _require_open(record)
    if record.settings.looks:
        raise InputError(
            "A trial's thresholds were calibrated for its arms, so those cannot change."
        )


def _require_active(record: Record, arm: str) -> None:
    if record.number_of(arm) in record.retired:
        raise InputError(f"{arm!r} is retired; add it back, or name another arm.")


def _look_at_stop(record: Record) -> None:
    """No more decisions are coming, so the last few must not wait for the next look."""
    stops, made = record.state.operations.stops, record.state.served.decisions
    if made and made not in stops:
        stops.append(made)
        record.state.review.news = True
        record.state.review.waiting = []


def pause(record: Record, arm: str | None, everyone: bool) -> None:
    _require_open(record)
    if arm is not None:
        _require_active(record, arm)
        if record.number_of(arm) in record.barred():
            harmed = listed(record.state.standing.harmed[arm])
            raise InputError(f"{arm!r} harms {harmed}, so a pause cannot show it.")
    operations, wanted = record.state.operations, Paused(arm, everyone)
    if (record.stage, operations.pause) != (PAUSED, wanted):
        record.stage, operations.pause = PAUSED, wanted
        record.note("paused", arm=record.serving, everyone=everyone)
        _look_at_stop(record)


def resume(record: Record) -> None:
    standing = record.state.standing
    if standing.claims.final:
        raise InputError("The trial has ended by its own rules, and cannot go on.")
    shelve(record, False)
    _move(record, RUNNING, "resumed")
    record.state.operations.overruled = standing.stop_on


def conclude(record: Record, winner: str | None, override: bool) -> None:
    if winner is None and record.stage == CONCLUDED:
        return
    winner = _advised(record) if winner is None else winner
    _require_active(record, winner)
    if (harmed := record.state.standing.harmed.get(winner)) and not override:
        raise InputError(
            f"{winner!r} harms {listed(harmed)}. To show it to everyone all the same, give "
            "--override."
        )
    _move(record, CONCLUDED, "concluded", winner)
    if harmed and not record.state.operations.despite_harm:
        record.note("harm overridden", arm=winner)
    record.state.operations.despite_harm = bool(harmed)
    _look_at_stop(record)


def _advised(record: Record) -> str:
    found = {name: each.replayed for name, each in reviewing.reviewed(record).items()}
    findings = together([MAIN, *record.settings.guardrails], found)
    advice = findings.advice
    if advice["arm"] is None or (record.contextual and advice["action"] != CONCLUDE):
        raise InputError("There is no verdict yet that names a winner; name the arm to serve.")
    return str(advice["arm"])


def _move(record: Record, stage: str, event: str, winner: str | None = None) -> None:
    operations = record.state.operations
    operations.pause = operations.stopped_from = None
    operations.stop_is_firm = False
    if (record.stage, record.winner) != (stage, winner):
        record.stage, record.winner, operations.despite_harm = stage, winner, False
        record.note(event, **({} if winner is None else {"arm": winner}))


def archive(record: Record, archived: bool) -> None:
    if archived and record.stage == RUNNING:
        raise InputError("Pause or conclude the experiment before you archive it.")
    shelve(record, archived)


def set_exposure(record: Record, share: float) -> None:
    if share != rollout.exposure(record):
        record.state.operations.exposure = share
        record.note("exposure set", exposure=share)


def set_split(record: Record, split: Any) -> None:
    _require_open(record)
    active = [arm for k, arm in enumerate(record.arms) if k not in record.retired]
    operations, record.state.served.batch = record.state.operations, None
    operations.split, operations.split_was_set = record.settings.checked_split(split, active), True
    record.note("split set", split=operations.split)


def lengthen_window(record: Record, window: float) -> None:
    old = record.settings
    if window < old.window:
        raise InputError(f"The window is {old.window:g} seconds, and cannot be shortened.")
    if window > old.window:
        record.settings = replace(old, window=window)
        record.state.operations.windows.append(old.window)
        record.note("window lengthened", before=old.window, after=window)
        _keep_harm(record)
        rewarding.recount_late(record, old)
        ledger.reopen(record)


def _keep_harm(record: Record) -> None:
    """Harm stands until data overturn it, so it must outlast the wait for them."""
    kept, closed = record.state.operations.kept_harm, record.state.frontier.closed
    for arm, metrics in record.state.standing.harmed.items():
        kept += [KeptHarm(arm, metric, closed) for metric in metrics]


def discard(record: Record, since: float | None, before: float | None) -> None:
    if record.settings.looks:
        raise InputError("A trial's looks count every patient, so it cannot discard a period.")
    if since is None and before is None:
        raise InputError("Say which period to discard, with --before, --since or both.")
    start, end = -NEVER if since is None else since, record.now if before is None else before
    if end > record.now + rewarding.SKEW or start >= min(end, record.now):
        raise InputError("A period to discard must be in the past, and start before it ends.")
    if (period := (start, min(end, record.now))) not in record.state.operations.discarded:
        record.state.operations.discarded.append(period)
        record.note("period discarded", since=since, before=period[1])
        ledger.recount(record)


def restore(record: Record) -> None:
    if record.state.operations.discarded:
        record.state.operations.discarded.clear()
        record.note("discarded periods restored")
        ledger.recount(record)


def add_arm(record: Record, arm: str, features: Any) -> None:
    _require_changeable(record)
    operations = record.state.operations
    if checked_name("An arm", arm) not in record.arms:
        record.arms.append(arm)
        record.state.by_arm.append(ArmCounts())
        record.note("arm added", arm=arm)
        if not record.state.served.decisions or len(record.arms) <= 2:
            operations.starters = len(record.arms)
    elif record.number_of(arm) in record.retired:
        record.note("arm brought back", arm=arm)
        if record.state.standing.harmed:
            absent = {k: operations.witnesses.get(k, 0) for k in record.retired}
            operations.earlier_races.append(EarlierRace(record.state.served.decisions, absent))
    record.retired = [k for k in record.retired if record.arms[k] != arm]
    live = len(record.arms) - len(record.retired)
    if live > MOST_ARMS:
        raise InputError(f"An experiment has at most {MOST_ARMS} arms at once; retire one first.")
    if len(record.arms) > MOST_ARMS_EVER:
        raise InputError(
            f"An experiment has at most {MOST_ARMS_EVER} arms, counting the retired ones."
        )
    if features is not None:
        if not record.contextual:
            raise InputError("An arm's features need an experiment made with context=True.")
        described = {**record.arm_features, arm: checked_context(features, "An arm's features")}
        arm_traits(described, record.arms)
        record.features_text = json.dumps(described)
    record.settings.check_arms(record.arms, live)
    operations.witnesses.pop(record.number_of(arm), None)
    operations.overruled = None
    _widen(record, live)
    _arms_changed(record)


def _widen(record: Record, live: int) -> None:
    """More arms get fewer looks. Past looks stay, unless they are too many for so many arms."""
    widths, made = record.state.operations.widths, record.state.served.decisions
    if live <= widths[-1][1] or pace_for(live) == pace_for(widths[-1][1]):
        return
    if not made or (live > MANY_ARMS and not record.state.standing.harmed):
        widths[:] = [(0, live)]
        stored_looks.delete_all(record)
    else:
        widths.append((made, live))


def retire_arm(record: Record, arm: str) -> None:
    _require_changeable(record)
    if record.number_of(arm) in record.retired:
        return
    record.retired = sorted([*record.retired, record.number_of(arm)])
    if len(record.retired) == len(record.arms):
        raise InputError("The last arm cannot be retired.")
    record.note("arm retired", arm=arm)
    if record.state.standing.harmed.keys() - {arm}:
        record.state.operations.witnesses[record.number_of(arm)] = record.state.served.decisions
    _arms_changed(record)


def _arms_changed(record: Record) -> None:
    record.state.served.batch, record.changed = None, True
    reviewing.invalidate(record)
