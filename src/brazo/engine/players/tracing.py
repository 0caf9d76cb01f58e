"""A player that writes down all that another player does in the first lane."""

import math

import numpy as np

from brazo.compiler.annotations import Compiled
from brazo.engine.block import Block, open_block
from brazo.engine.players.base import CHOOSE, LEARN, Player
from brazo.engine.players.tails import TailSampler
from brazo.engine.random.draws import STEP, mix


class Tracer(Compiled):
    def __init__(self, player: Player, horizon: int, arms: int) -> None:
        self.player, self.policy = player, player.policy
        self.memory, self.redraws = player.memory, isinstance(player, TailSampler)
        self.scores = np.full((horizon, arms), math.nan)
        self.choices, self.rewards = np.zeros(horizon, np.int64), np.zeros(horizon)
        self.regrets = np.zeros(horizon)

    def main(self, step: int, t: int, address: int, row: int, lanes: int, arms: int) -> int:
        block = open_block(address, row, lanes, arms)
        if step == LEARN:
            self.choices[t], self.rewards[t] = block.arm[0], block.reward[0]
            self.regrets[t] = block.regret[0]
        fault = self.player.main(step, t, address, row, lanes, arms)
        if step == CHOOSE:
            self.player.flush(block)
            self.show(block, t)
        return fault

    def show(self, block: Block, t: int) -> None:
        """A player that skips most draws is shown with a full set, given the arm that it chose."""
        key, scores = block.key[0], self.scores[t]
        while True:
            top = -math.inf
            for arm in range(block.arms):
                scores[arm] = self.player.shown_score(block, t, arm)
                top = max(top, scores[arm])
            if not (self.redraws and scores[block.arm[0]] < top):
                break
            block.key[0] = mix(block.key[0] + STEP)
        block.key[0] = key
