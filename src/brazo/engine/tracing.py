"""A player that writes down all that another player does in the first lane."""

import math

import numpy as np

from brazo.engine.block import open_block
from brazo.engine.marks import Compiled
from brazo.engine.players import CHOOSE, LEARN, Player


class Tracer(Compiled):
    def __init__(self, player: Player, horizon: int, arms: int) -> None:
        self.player, self.policy = player, player.policy
        self.memory = player.memory
        self.scores = np.full((horizon, arms), math.nan)
        self.choices, self.rewards = np.zeros(horizon, np.int64), np.zeros(horizon)

    def main(self, step: int, t: int, address: int, row: int, lanes: int, arms: int) -> int:
        block = open_block(address, row, lanes, arms)
        if step == LEARN:
            self.choices[t], self.rewards[t] = block.arm[0], block.reward[0]
        fault = self.player.main(step, t, address, row, lanes, arms)
        if step == CHOOSE:
            self.player.flush(block)
            for arm in range(arms):
                self.scores[t, arm] = self.player.shown_score(block, t, arm)
        return fault
