"""A policy's state in one live run, on the engine. Arms are numbers here, and rewards oriented."""

import copy
import ctypes
import math
import struct
from typing import Any

import numpy as np

from brazo._base.errors import InputError
from brazo._base.memory import require_memory
from brazo.agent import probability_best as odds
from brazo.engine.block import NEVER, allocate, column_view, row_length
from brazo.engine.diagnosis import compile_player, raise_fault
from brazo.engine.players.base import NAN_SCORE
from brazo.engine.players.scanners import Sampler, player_for
from brazo.engine.players.tails import TailSampler
from brazo.engine.session import (
    NO_ARM,
    PLAY,
    REFRESH_AT,
    RESTORE,
    SAVE,
    SEAT,
    SEEN,
    SHARES,
    Session,
)
from brazo.policies.machinery.base import Policy, Setting
from brazo.policies.thompson import Thompson

DRAWN_SCORES = 40_000  # in all, for the probabilities of a random policy
KEPT = (
    "pulls",
    "total",
    "squares",
    "pending",
    "peers",
    "shared",
    "survey_at",
    "last_arm",
    "leader",
)


def bits(reward: float) -> int:
    return int(struct.unpack("q", struct.pack("d", reward))[0])


class LiveRun:
    def __init__(self, policy: Policy, setting: Setting, key: int) -> None:
        if policy.clairvoyant:
            raise InputError("The oracle needs the true means, so it cannot play live.")
        self.policy, self.arms = policy.bound_to(setting), len(setting.arms)
        player, self._family = player_for(self.policy), setting.family
        require_memory(8 * player.memory, "Use fewer arms")
        self.buffer = allocate(1, self.arms, player.memory)
        self.memory = self.column("spare", player.memory)
        self.session = Session(player, self.arms, self.buffer.ctypes.data, row_length(1, self.arms))
        self.kernel = compile_player(self.session, lambda: None)  # type: ignore[arg-type]
        # Holding the GIL, and passing C integers that need no conversion, each make a call quicker.
        self._call: Any = ctypes.PYFUNCTYPE(ctypes.c_int64)(self.kernel.address)
        self._call.argtypes = None  # type: ignore[assignment]
        self._arguments = tuple(map(ctypes.c_int64, [self.kernel.contents] + [0] * 6))
        self.draws = (
            max(500, DRAWN_SCORES // self.arms) if isinstance(player, Sampler | TailSampler) else 1
        )
        self.column("horizon")[0], self.column("probability")[0] = setting.horizon, 1 / self.arms
        self.order(SEAT, 0, NO_ARM, key - 2**64 * (key >= 2**63))
        self.session.counters[REFRESH_AT] = self.arms * self.policy.tries_each_arm

    def column(self, name: str, length: int | None = None) -> np.ndarray:
        return column_view(self.buffer, name, self.arms, length)

    def order(self, order: int, t: int, arm: int = NO_ARM, reward: int = 0, count: int = 0) -> int:
        _, a, b, c, d, e, _ = arguments = self._arguments
        a.value, b.value, c.value, d.value, e.value = order, t, arm, reward, count
        if (answer := self._call(*arguments)) < 0:  # -1 - fault, or -1 after an exception
            raise_fault(self.policy, ~answer or answer)
        return answer  # type: ignore[no-any-return]

    def play(self, t: int) -> int:
        return self.order(PLAY, t)

    def untried(self, eligible: np.ndarray) -> np.ndarray:
        self.order(SAVE, 0)
        return np.asarray(eligible & (self.column("pulls") == 0) & self.policy.tries_each_arm)

    def shares(self, t: int, eligible: np.ndarray, draws: int | None = None) -> np.ndarray:
        """The policy's probabilities, with no floor. One draw gives a sample of them."""
        if (untried := self.untried(eligible)).any():
            return np.asarray(untried / untried.sum())
        family, count = self.policy.family, eligible.sum()
        exact = type(self.policy) is Thompson and family.name != "unknown"
        if draws is None and exact and count <= odds.MOST_ARMS and not getattr(family, "varied", 0):
            shares, known = (
                np.zeros(self.arms),
                (self.column(c)[eligible] for c in ("pulls", "total")),
            )
            shares[eligible] = odds.chance_of_best(_of_arms(family, count), *known)
            return shares
        self.session.eligible[:], kept = (
            eligible,
            (self.buffer.copy(), self.session.counters.copy()),
        )
        self.session.counters[REFRESH_AT] = (
            0 if self.untried(eligible | True).any() else kept[1][REFRESH_AT]
        )
        self.order(SHARES, t, count=draws or self.draws)
        self.buffer[:], self.session.counters[:] = kept  # asking changes nothing
        shares = self.session.shares
        if np.isnan(self.session.scores[eligible]).any():
            raise_fault(self.policy, NAN_SCORE)
        total = shares.sum()  # 0 if the policy wants only arms that are not on offer
        return np.asarray(shares / total if total > 0 else eligible / count)

    def state(self) -> dict[str, Any]:
        memory = [x if math.isfinite(x) else None for x in self.memory.tolist()]
        return {**self.tallies_state(), "memory": memory}

    def tallies_state(self) -> dict[str, Any]:
        self.order(SAVE, 0)
        seen, refresh_at = self.session.counters.tolist()
        columns = {
            name: self.column(name, 3 if name in ("peers", "shared") else None) for name in KEPT
        }
        listed = {
            k: [x if math.isfinite(x) else None for x in v.tolist()] for k, v in columns.items()
        }
        return {
            **listed,
            "seen": seen,
            "refresh_at": refresh_at,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.memory[:] = np.array(state["memory"], dtype=float)
        self.restore_tallies(state)

    def restore_tallies(self, state: dict[str, Any]) -> None:
        for name in KEPT:
            values = np.array(state[name], dtype=float if name not in KEPT[-3:] else np.int64)
            self.column(name, 3 if name in ("peers", "shared") else None)[:] = values
        if (
            not 0
            <= min(state["last_arm"] + state["leader"])
            <= max(state["last_arm"] + state["leader"])
            < self.arms
        ):
            raise ValueError("it names an arm that does not exist")
        self._require_possible_tallies(state["seen"])
        self.session.counters[:] = state["seen"], state["refresh_at"]
        self.order(RESTORE, 0)

    def _require_possible_tallies(self, seen: int) -> None:
        pulls, total, squares, pending = map(self.column, KEPT[:4])
        family = self._family
        own = family.sign * (total - family.offset * pulls)  # in the user's sign
        if (
            not np.isfinite([pulls, total, squares, pending]).all()
            or np.min([pulls, squares, pending]) < 0
            or not 0 <= seen < 2**62
            or (total[pulls == 0] != 0).any()
            or (family.binary and (own > pulls).any())
            or (family.name in ("Bernoulli", "Poisson", "exponential") and (own < 0).any())
        ):
            raise ValueError("its counts of pulls and rewards are impossible")

    def set_tallies(self, pulls: np.ndarray, totals: np.ndarray, squares: np.ndarray) -> None:
        """Replace what the policy knows; what it derives from that is worked out anew."""
        self.order(SAVE, 0)
        for name, values in (("pulls", pulls), ("total", totals), ("squares", squares)):
            self.column(name)[:] = values
        self.session.counters[SEEN], self.session.counters[REFRESH_AT] = math.ceil(pulls.sum()), 0
        self.column("survey_at")[0] = NEVER if self.session.weighs else 0
        self.order(RESTORE, 0)


def _of_arms(family: Any, arms: int) -> Any:
    if hasattr(family, "sigmas"):
        family = copy.copy(family)
        family.sigmas = family.sigmas[:arms]
    return family


def with_floor(shares: np.ndarray, eligible: np.ndarray, floor: float | None) -> np.ndarray:
    """Mix in an even split, so that each eligible arm gets at least `floor`. None means a fifth."""
    count = eligible.sum()
    mixed = 0.2 if floor is None else min(floor * count, 1.0)
    return np.asarray((1 - mixed) * shares + mixed * eligible / count)
