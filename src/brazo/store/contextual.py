"""A durable experiment's contextual model, which every process rebuilds alike from the ledger."""

import io
import json
import secrets
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from brazo.agent.context_run import ContextRun, contextual_form
from brazo.context.encoder import OTHER, Context, arm_traits
from brazo.context.segments import segments
from brazo.policies.machinery.base import Policy, Setting
from brazo.rewards.kinds import family_for
from brazo.store.record import Record
from brazo.store.settings import Settings
from brazo.store.state import Model

FEWEST_BETWEEN_SAVES, WORDS_PER_LESSON = 1000, 20  # a larger model is saved less often
RECENT = 300
FADING = -1  # in place of a lesson's arm; its reward is then the share of weight that is kept
FADES_BY, LEAST_KEPT = 0.9, 1e-6


def _model(record: Record) -> Model:
    assert record.state.model
    return record.state.model


def teach(record: Record, lessons: Sequence[tuple[int, float, str | None]]) -> None:
    """Each is an arm, its reward and the context as JSON."""
    model, newest = _model(record), float(record.learning.faded_to)
    if half_life := record.settings.half_life:
        model.faded_to = newest if model.faded_to is None else model.faded_to
        if (kept := 2 ** (min(model.faded_to - newest, 0) / half_life)) < FADES_BY:
            lessons, model.faded_to = [(FADING, max(kept, LEAST_KEPT), None), *lessons], newest
    (position, _), stamp = model.lesson, secrets.randbits(60)
    low, high = record.learning.limits()
    rows = [
        (
            record.id,
            position + i,
            stamp,
            arm,
            reward if arm == FADING else min(max(reward, low), high),
            context,
        )
        for i, (arm, reward, context) in enumerate(lessons, 1)
    ]
    record.sql.insert("lessons", rows)
    model.lesson = position + len(rows), stamp
    if position < FEWEST_BETWEEN_SAVES and (low, high) != (-np.inf, np.inf):
        # An early outlier shows itself only later. New stamps make every process learn afresh.
        for limit, beyond in ((low, "<"), (high, ">")):
            query = "UPDATE lessons SET reward = ? WHERE experiment = ? AND arm >= 0 "
            query += f"AND reward {beyond} ?"
            if record.sql.execute(query, [limit, record.id, limit]).rowcount:
                query = "UPDATE lessons SET stamp = ? WHERE experiment = ?"
                record.sql.execute(query, [stamp, record.id])


def forget(record: Record) -> None:
    for table in ("lessons", "models"):
        record.sql.execute(f"DELETE FROM {table} WHERE experiment = ?", [record.id])
    record.state.model = Model()


def erase(record: Record, run: ContextRun, contexts: list[Context]) -> None:
    """Keep what the model has learned, but no lesson, and no category that only these had.

    `run` is up to date, and these contexts have left the decisions.
    """
    query = "SELECT 1 FROM decisions WHERE experiment = ? AND {position}(context, ?) > 0 LIMIT 1"
    slots: list[Any] = list(run.encoder.slots)
    for slot in {pair for context in contexts for pair in context.items()} & set(slots):
        stored = json.dumps(dict([slot]), separators=(",", ":"))[1:-1]
        if not record.sql.execute(query, [record.id, stored]).fetchone():
            slots[slots.index(slot)] = slot[0], f"{OTHER}{secrets.token_hex(8)}"
    screen = {"left_out": run.encoder.left_out}
    teach(record, [(0, 0.0, None)])  # only this one stays, so every process loads the model anew
    save_model(record, {**run.learned(), "slots": slots, "screen": screen})


def use_context(record: Record) -> None:
    record.settings.require_fit_for_context()
    record.state.model = record.state.model or Model()


def context_run(
    policy: Policy, settings: Settings, arms: list[str], arm_features: Any
) -> ContextRun:
    family = family_for(settings.reward, settings.minimize, None, len(arms))
    setting = Setting(family, arms, traits=arm_traits(arm_features, arms))
    return ContextRun(contextual_form(policy), setting, 0)


def start_from(record: Record, run: ContextRun) -> None:
    """Make a model that was fitted elsewhere the experiment's own, by way of an unused lesson."""
    use_context(record)
    teach(record, [(0, 0.0, None)])
    save_model(record, run.learned())


def save_model(record: Record, learned: dict[str, Any]) -> None:
    """The last lesson stays, so that a process can see whether it is up to date."""
    parts, position = io.BytesIO(), _model(record).lesson[0]
    slots = json.dumps(learned.pop("slots"))
    learned["screen"] = json.dumps(learned["screen"])
    np.savez(parts, **learned)
    record.sql.execute("DELETE FROM models WHERE experiment = ?", [record.id])
    record.sql.insert("models", [(record.id, position, slots, parts.getvalue())])
    query = "DELETE FROM lessons WHERE experiment = ? AND position < ?"
    record.sql.execute(query, [record.id, position])
    _model(record).saved = position


class ContextModel:
    def __init__(self, policy: Policy) -> None:
        self.policy, self.lesson = policy, Model().lesson
        self.made_for: object = None

    def _load(self, record: Record) -> int:
        self.made_for = None
        self.run = context_run(self.policy, record.settings, record.arms, record.arm_features)
        query = "SELECT position, slots, parts FROM models WHERE experiment = ?"
        if saved := record.sql.execute(query, [record.id]).fetchone():
            with np.load(io.BytesIO(saved[2])) as parts:
                screen = json.loads(str(parts.get("screen", "{}")))
                self.run.resume({**parts, "slots": json.loads(saved[1]), "screen": screen})
        return int(saved[0]) if saved else 0

    def catch_up(self, record: Record) -> ContextRun:
        latest, arms = _model(record).lesson, (record.arms, record.features_text)
        if (self.lesson, self.made_for) == (latest, arms):
            return self.run
        position, stamp = self.lesson
        query = "SELECT 1 FROM lessons WHERE experiment = ? AND position = ? AND stamp = ?"
        if (
            self.made_for != arms
            or not record.sql.execute(query, [record.id, position, stamp]).fetchone()
        ):
            position = self._load(record)
        self.made_for = None  # in case this is cut short
        query = (
            "SELECT arm, reward, context FROM lessons WHERE experiment = ? AND position > ? "
            "ORDER BY position"
        )
        for arm, reward, context in record.sql.execute(query, [record.id, position]).fetchall():
            if arm == FADING:
                self.run.fade(reward)
            else:
                self.run.show(json.loads(context or "{}"), learn=True)
                self.run.take_reward(arm, reward)
        self.lesson, self.made_for = latest, (list(record.arms), record.features_text)
        unsaved = latest[0] - _model(record).saved
        if unsaved >= max(FEWEST_BETWEEN_SAVES, len(self.run.memory) // WORDS_PER_LESSON):
            save_model(record, self.run.learned())
        return self.run

    def chooser(self, record: Record, context: Context | None) -> Callable[[Any], np.ndarray]:
        """From the eligible arms to their probabilities for this request."""
        run = self.catch_up(record)
        run.show(context, learn=False)
        return lambda eligible: run.probabilities(
            self.lesson[0] + (record.state.taught.warm or 0), eligible
        )

    def favoured(self, record: Record, contexts: list[Context]) -> list[dict[str, Any]]:
        """Which arm the model favours for whom, among these requests."""
        run, sign = self.catch_up(record), record.settings.sign
        borrowed = bool(record.arm_features) or record.state.taught.warm is not None
        known = np.array(record.offered()) & ((record.learning.sums(None)[0].count > 0) | borrowed)
        if not (known.any() and self.lesson[0]):
            return []
        best = np.where(known, sign * run.expected(contexts), -np.inf).argmax(axis=1)
        used = [{k: v for k, v in c.items() if k not in run.encoder.left_out} for c in contexts]
        return segments(used, [record.arms[arm] for arm in best])


def recent_contexts(record: Record) -> list[Context]:
    query = "SELECT context FROM decisions WHERE experiment = ? AND number > ?"
    rows = record.sql.execute(query, [record.id, record.state.served.decisions - RECENT])
    return [json.loads(text or "{}") for (text,) in rows.fetchall()]
