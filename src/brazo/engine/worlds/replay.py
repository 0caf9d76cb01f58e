"""A world that pays the rewards of a log, from the rows that agree with each choice."""

from dataclasses import dataclass

import numpy as np

from brazo.engine.block import Block
from brazo.engine.random.draws import OPENING, mix, salt, unit
from brazo.engine.worlds.base import World


@dataclass
class ReplayWorld(World):
    """Regret is measured from 0, so it is the total reward with its sign turned."""

    played: np.ndarray
    rewards: np.ndarray
    kept: np.ndarray

    def advance(self, block: Block, t: int) -> None:
        for lane in range(block.lanes if t == 0 else 0):
            block.phase[lane], block.best[lane] = 0, 0.0

    def truths(self, block: Block) -> None:
        for lane in range(block.lanes):
            while True:
                step = block.phase[lane]
                row, block.phase[lane] = step % len(self.played), step + 1
                if self.played[row] == block.arm[lane]:  # noqa: SIM102
                    if unit(mix(block.key[lane] + salt(-step - 1, OPENING))) < self.kept[row]:
                        break
            block.truth[lane] = self.rewards[row]
