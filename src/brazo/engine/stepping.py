"""Drives a `Session` from Python. Arms are numbers here, and rewards are oriented."""

import ctypes
import math
import struct
from functools import partial
from typing import Any

import numpy as np

from brazo._base.memory import require_memory
from brazo._base.plain import blaming_the_user
from brazo.engine.block import NEVER, allocate, column_view, row_length
from brazo.engine.diagnosis import compile_player, raise_fault
from brazo.engine.players.base import BAD_WEIGHTS, NAN_SCORE
from brazo.engine.players.choice import player_for
from brazo.engine.players.relay import START
from brazo.engine.players.scanners import Sampler
from brazo.engine.players.tails import TailSampler
from brazo.engine.session import (
    ARM,
    COUNT,
    NO_ARM,
    ORDER,
    PLAY,
    PROBABILITIES,
    REFRESH_AT,
    RESTORE,
    REWARD,
    ROUND,
    SAVE,
    SEAT,
    SEEN,
    SPREAD,
    Poll,
    Session,
)

SPREAD_STEPS = 200
DRAWN_SCORES = 40_000  # in all, for the probabilities of a random policy


def bits(reward: float) -> int:
    return int(struct.unpack("q", struct.pack("d", reward))[0])


class SteppedRun:
    """One run of a policy that is already bound to its setting."""

    def __init__(self, policy: Any, arms: int, horizon: float, key: int) -> None:
        self.policy, self.arms, player = policy, arms, player_for(policy, arms, horizon)
        require_memory(8 * player.memory, "Use fewer arms")
        self.buffer = allocate(1, self.arms, player.memory)
        self.memory = self.column("spare", player.memory)
        self.session = Session(player, self.arms, self.buffer.ctypes.data, row_length(1, self.arms))
        self.kernel = compile_player(self.session, lambda: None)  # type: ignore[arg-type]
        # Holding the GIL, and passing an argument that needs no conversion, make a call quicker.
        function: Any = ctypes.PYFUNCTYPE(ctypes.c_int64)(self.kernel.address)
        function.argtypes = None
        self.send = partial(function, ctypes.c_void_p.from_param(self.kernel.contents))
        self.mailbox = self.session.mailbox.data
        self.draws = (
            max(500, DRAWN_SCORES // self.arms) if isinstance(player, Sampler | TailSampler) else 1
        )
        self.column("horizon")[0], self.column("probability")[0] = horizon, 1 / self.arms
        self.order(SEAT, 0, NO_ARM, key - 2**64 * (key >= 2**63))
        self.session.counters[REFRESH_AT] = self.arms * self.policy.tries_each_arm

    def column(self, name: str, length: int | None = None) -> np.ndarray:
        return column_view(self.buffer, name, self.arms, length)

    def order(self, order: int, t: int, arm: int = NO_ARM, reward: int = 0, count: int = 0) -> int:
        mailbox = self.mailbox
        mailbox[ORDER], mailbox[ROUND], mailbox[ARM] = order, t, arm
        mailbox[REWARD], mailbox[COUNT] = reward, count
        if (answer := self.send()) < 0:
            self.fail(answer)
        return answer  # type: ignore[no-any-return]

    def fail(self, answer: int) -> None:
        """The answer is -1 - fault, or -1 after an exception."""
        raise_fault(self.policy, ~answer or answer)

    def play(self, t: int) -> int:
        return self.order(PLAY, t)

    def plain_rank(self, slots: int) -> list[int]:
        """What a policy in Python ranks."""
        copies, fresh = self.session.player.copies, self.column("fresh")  # type: ignore[attr-defined]
        with blaming_the_user():
            if fresh[0]:
                copies.keys[0], copies.horizons[0] = (
                    self.column("key").view(np.uint64)[0],
                    self.column("horizon")[0],
                )
                copies.step(START, 1)
                fresh[0] = 0
            return list(copies.ranked(copies.copies[0], slots))

    def untried(self, eligible: np.ndarray) -> np.ndarray:
        self.order(SAVE, 0)
        return np.asarray(eligible & (self.column("pulls") == 0) & self.policy.tries_each_arm)

    def drawn_probabilities(self, t: int, eligible: np.ndarray, draws: int | None) -> np.ndarray:
        """Each eligible arm's share of the choices, over that many draws of the scores."""
        self.session.eligible[:], kept = (
            eligible,
            (self.buffer.copy(), self.session.counters.copy()),
        )
        self.session.counters[REFRESH_AT] = (
            0 if self.untried(eligible | True).any() else kept[1][REFRESH_AT]
        )
        self.order(PROBABILITIES, t, count=draws or self.draws)
        self.buffer[:], self.session.counters[:] = kept  # asking changes nothing
        probabilities = self.session.probabilities
        if np.isnan(self.session.scores[eligible]).any():
            raise_fault(self.policy, NAN_SCORE)
        total = probabilities.sum()  # 0 if the policy wants only arms that are not on offer
        return np.asarray(probabilities / total if total > 0 else eligible / eligible.sum())

    def spread(self, t: int, eligible: np.ndarray, pending: np.ndarray, count: int) -> np.ndarray:
        """Each arm's share of the next `count` choices, if no reward comes in the meantime."""
        self.session.eligible[:], self.column("pending")[:] = eligible, pending
        steps = min(count, max(SPREAD_STEPS, 4 * self.arms))
        self.order(SPREAD, t, reward=bits(count / steps), count=steps)
        return self.session.probabilities.copy()

    def poll(self, t: int, tallies: np.ndarray, eligible: np.ndarray, draws: int) -> np.ndarray:
        """Probabilities for many runs. `tallies` has their pulls, totals and squared deviations."""
        poll = Poll(
            self.session, np.ascontiguousarray(tallies), np.array(eligible, float, order="C")
        )
        kernel = compile_player(poll, lambda: None)  # type: ignore[arg-type]
        raise_fault(self.policy, kernel(t, min(draws, self.draws), 0, 0, 0, 0))
        return poll.answers

    def set_tallies(self, pulls: np.ndarray, totals: np.ndarray, squares: np.ndarray) -> None:
        """Replace what the policy knows; what it derives from that is worked out anew."""
        self.order(SAVE, 0)
        for name, values in (("pulls", pulls), ("total", totals), ("squares", squares)):
            self.column(name)[:] = values
        self.session.counters[SEEN], self.session.counters[REFRESH_AT] = math.ceil(pulls.sum()), 0
        self.column("survey_at")[0] = NEVER if self.session.weighs else 0
        self.order(RESTORE, 0)

    def restore(self, seen: int, refresh_at: int) -> None:
        """Go on from columns that were filled from outside."""
        self.session.counters[:] = seen, refresh_at
        self.order(RESTORE, 0)

    def flush(self) -> None:
        """Bring the columns up to date."""
        self.order(SAVE, 0)

    def refuse_weights(self) -> None:
        raise_fault(self.policy, BAD_WEIGHTS)
