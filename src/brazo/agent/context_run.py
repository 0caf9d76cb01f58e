"""A contextual policy's live run. Its model grows as new features and categories turn up."""

from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import special

from brazo._base.errors import InputError
from brazo.agent.run import LiveRun
from brazo.compiler.layout import Layout
from brazo.context.encoder import ABSENT, Encoder, checked_context
from brazo.context.narrowing import narrowed
from brazo.context.regression import HEADER
from brazo.engine import FADE, ODDS, PREDICT, TAKE, bits
from brazo.policies.machinery.base import Policy, Setting

Learned = dict[str, Any]  # "slots", "screen", and the model's parts
KEPT = ("pulls", "total", "squares", "survey_at")


def contextual_form(policy: Policy) -> Policy:
    if not (counterpart := policy.with_context()).contextual:
        raise InputError(
            f"{policy} takes no account of features. Use auto, linucb, linear-thompson, "
            "logistic-thompson or squarecb."
        )
    return counterpart


class ContextRun(LiveRun):
    """`show` it a request; then `play`, `shares` and `take_reward` are for that one."""

    def __init__(self, policy: Policy, setting: Setting, key: int) -> None:
        self.encoder, self._recipe = Encoder(), (policy, setting, key)
        self._build()

    def _build(self) -> None:
        policy, setting, key = self._recipe
        super().__init__(policy, setting._replace(features=len(self.encoder)), key)
        self.model = self.policy.model
        self._barred, self._weights = self.column("barred"), self.column("score")
        self.memory[: self.policy.context_words] = ABSENT
        self._raw: Any = self.memory.data
        self._whole = False  # whether the encoder knows all of the request in memory
        self.request: dict[Any, Any] = {}  # a copy, which the caller cannot change

    def show(self, context: Any, learn: bool) -> None:
        """With `learn`, a reward follows, so features not seen before get their slots."""
        if learn and self.encoder.watched:
            request = (
                context
                if type(context) is dict
                else checked_context({} if context is None else context)
            )
            if identifiers := self.encoder.screen(request):
                self._leave_out(identifiers)
        if type(context) is dict:
            try:
                if learn and self._whole and context == self.request:
                    return
            except TypeError, ValueError:  # pandas' NA and arrays do not compare
                pass
            self._whole = self.encoder.write_known(context, self._raw)
            if self._whole:
                self.request = context.copy()
                return
        self._whole, checked = False, checked_context({} if context is None else context)
        if learn:
            self.encoder.learn(checked)
            if len(self.encoder) >= self.model.size:
                self.resume(self.learned())
        self.memory[: len(self.encoder) + 1], self.request = self.encoder.encode(checked), checked

    def _leave_out(self, names: list[str]) -> None:
        """Free their slots, and keep all that was learned about the other features."""
        slots, learned = self.encoder.slots, self.learned()
        kept = {slot: position for slot, position in slots.items() if slot[0] not in names}
        watched = {k: run for k, run in self.encoder.watched.items() if k not in names}
        screen = {"left_out": self.encoder.left_out + names, "watched": watched}
        parts = narrowed(learned, [0, *kept.values()])
        self.resume({**parts, "slots": list(kept), "screen": screen})

    def take_reward(self, arm: int, reward: float) -> None:
        """In the user's own sign."""
        family = self.family
        self.order(TAKE, 1, arm, bits(family.offset + family.sign * reward))

    def fade(self, kept: float) -> None:
        self.order(FADE, 1, reward=bits(kept))

    def untried(self, eligible: np.ndarray) -> np.ndarray:
        return np.zeros(self.arms, bool)

    def probabilities(self, t: int, eligible: np.ndarray, draws: int | None = None) -> np.ndarray:
        self._barred[:] = ~eligible
        self.order(ODDS, t)
        self._barred[:] = 0.0
        if not 0 < (total := self._weights.sum()) < np.inf:
            self.refuse_weights()
        return np.asarray(self._weights / total)

    def expected(self, contexts: Iterable[Any]) -> np.ndarray:
        """A row for each request, of the arms' predicted rewards in the user's own sign."""
        model, family = self.model, self.family
        starts = Layout(model.layout).starts
        beliefs = self.memory[starts["means"] : starts["scratch"]]

        def believed(context: Any) -> np.ndarray:
            self.show(context, learn=False)
            self.order(PREDICT, 1)
            return beliefs

        rows: Any = np.fromiter(map(believed, contexts), np.dtype((float, len(beliefs))))
        means, sds = np.hsplit(rows, 2)
        if model.logistic:
            predicted = special.expit(means / np.sqrt(1 + np.pi / 8 * sds**2))
        else:
            predicted = means + model.origin(SimpleNamespace(origin=self.memory[starts["origin"]]))
        predicted = predicted.clip(0, 1) if model.binary else predicted
        return np.asarray(family.sign * (predicted - family.offset) + 0.0)

    def learned(self) -> Learned:
        screen = {"left_out": self.encoder.left_out, "watched": self.encoder.watched}
        return {
            "slots": list(self.encoder.slots),
            "screen": screen,
            **self.model.parts(self.memory),
        }

    def resume(self, learned: Learned) -> None:
        """Take over what a run has learned, perhaps on fewer arms or features."""
        kept = [self.column(name).copy() for name in KEPT], self.session.counters
        self.encoder = Encoder(learned["slots"], learned.get("screen"))
        self._build()
        for name, values in zip(KEPT, kept[0], strict=True):
            self.column(name)[:] = values
        self.session.counters[:] = kept[1]
        self.order(PREDICT, 1)  # the engine clears a new run's memory when it first uses it
        self.memory[self.policy.context_words :] = 0.0
        for name, part in (parts := self.model.parts(self.memory)).items():
            values = np.asarray_chkfinite(learned[name], float)
            part[: values.shape[0], : values.shape[1]] = values
        if parts["header"][0, [HEADER.index("ready_arms"), HEADER.index("ready_size")]].min() < 0:
            raise ValueError("its model is damaged")
