"""The player for a policy in ordinary Python. One call to Python serves all of a block's runs."""

import math
from operator import index
from typing import Any

import numpy as np

from brazo._base.errors import PolicyError
from brazo.compiler.annotations import outlined
from brazo.compiler.callback import Callback
from brazo.compiler.columns import MAX_LANES
from brazo.engine.block import NEVER, Block
from brazo.engine.players.base import Player
from brazo.engine.tallies import count_reward

START, ASK, TELL = range(3)


def playing(block: Block) -> int:
    """How many lanes have not reached their horizon. They come first."""
    count = block.lanes
    while count and block.due[count - 1] == NEVER:
        count -= 1
    return count


class Copies:
    """The Python side: a copy of the user's policy for each lane."""

    def __init__(self, policy: Any, arms: int, slots: int) -> None:
        self.policy, self.arms, self.slots = policy, arms, slots
        self.keys, self.horizons = np.zeros(MAX_LANES, np.uint64), np.zeros(MAX_LANES)
        self.choices = np.zeros(MAX_LANES * slots, np.int64)  # lane by lane, as are the rewards
        self.rewards = np.zeros(MAX_LANES * slots)
        self.copies: list[Any] = []

    def step(self, step: int, lanes: int) -> None:
        if step == START:
            known = zip(self.keys[:lanes].tolist(), self.horizons.tolist(), strict=False)
            self.copies = [self.policy.started(self.arms, *each) for each in known]
        elif step == ASK and self.slots == 1:
            self.choices[:lanes] = self.checked([each.choose() for each in self.copies[:lanes]])
        elif step == ASK:
            for lane, each in enumerate(self.copies[:lanes]):
                self.choices[lane * self.slots :][: self.slots] = self.ranked(each, self.slots)
        else:
            count, copies, slots = lanes * self.slots, self.copies, self.slots
            told = zip(self.choices[:count].tolist(), self.rewards[:count].tolist(), strict=True)
            for at, (arm, reward) in enumerate(told):
                if reward == reward:
                    copies[at // slots].learn(arm, reward)

    def ranked(self, copy: Any, slots: int) -> list[int]:
        slate = self.checked(list(copy.rank(slots)))
        if not len(slate) == len(set(slate)) == slots:
            raise PolicyError(
                f"{self.policy.name}.rank({slots}) must return {slots} distinct arms."
            )
        return slate

    def checked(self, chosen: list[Any]) -> list[int]:
        try:
            if min(arms := list(map(index, chosen)), default=0) >= 0 and max(arms) < self.arms:
                return arms
        except TypeError, ValueError:
            pass
        wrong = [arm for arm in chosen if not hasattr(arm, "__index__") or not 0 <= arm < self.arms]
        raise PolicyError(
            f"{self.policy.name} chose {wrong[0] if wrong else None!r:.80}, but an arm is a whole "
            f"number from 0 to {self.arms - 1}."
        )


class Relay(Player):
    def __init__(self, policy: Any, arms: int, slots: int = 1) -> None:
        self.policy, self.slots, self.copies = policy, slots, Copies(policy, arms, slots)
        self.keys, self.horizons = self.copies.keys, self.copies.horizons
        self.choices, self.rewards = self.copies.choices, self.copies.rewards
        self.python = Callback(self.copies.step)

    def start(self, block: Block) -> None:
        if block.fresh[0]:
            for lane in range(block.lanes):
                self.keys[lane], self.horizons[lane] = block.key[lane], block.horizon[lane]
            block.fresh[0] = 0
            self.python.call(START, block.lanes)

    @outlined
    def choose(self, block: Block, t: int) -> int:
        self.start(block)
        self.python.call(ASK, playing(block))
        for lane in range(block.lanes):
            for slot in range(self.slots):
                block.slate[slot * block.lanes + lane] = self.choices[lane * self.slots + slot]
            block.arm[lane] = block.slate[lane]
        return 0

    @outlined
    def learn(self, block: Block, t: int, weight: float) -> int:
        self.start(block)
        for lane in range(block.lanes):
            for slot in range(self.slots):
                if self.slots > 1:
                    block.arm[lane] = block.slate[slot * block.lanes + lane]
                    block.reward[lane] = block.slate_reward[slot * block.lanes + lane]
                at = lane * self.slots + slot
                self.choices[at], self.rewards[at] = block.arm[lane], block.reward[lane]
                if not math.isnan(block.reward[lane]):
                    count_reward(block, self.policy.family, lane)
        self.python.call(TELL, playing(block))
        return 0
