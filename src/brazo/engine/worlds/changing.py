"""A world whose means change with time."""

from dataclasses import dataclass

import numpy as np

from brazo.compiler.annotations import outlined
from brazo.engine.block import Block
from brazo.engine.worlds.base import World


@dataclass
class ChangingWorld(World):
    """One problem whose means change. All lanes see the same means in a round."""

    times: np.ndarray  # the round from which each row of `phases` holds
    phases: np.ndarray
    glides: int  # whether means move evenly from each row to the next
    rival: int  # the arm that regret is measured against, or -1 for each round's best

    @outlined
    def advance(self, block: Block, t: int) -> None:
        phase = block.phase[0] if t else 0
        while phase + 1 < len(self.times) and self.times[phase + 1] <= t:
            phase += 1
        if t and phase == block.phase[0] and not self.glides:
            return
        block.phase[0], following = phase, min(phase + 1, len(self.times) - 1)
        way = (
            self.glides
            * (t - self.times[phase])
            / max(self.times[following] - self.times[phase], 1)
        )
        best = 0
        for arm in range(block.arms):
            start = self.phases[phase, arm]
            block.mean[arm] = start + way * (self.phases[following, arm] - start)
            if self.sign * block.mean[arm] > self.sign * block.mean[best]:
                best = arm
        best = best if self.rival < 0 else self.rival
        for lane in range(block.lanes):
            block.best[lane], block.best_arm[lane] = block.mean[best], best

    def truths(self, block: Block) -> None:
        for lane in range(block.lanes):
            arm = block.arm[lane]
            block.truth[lane] = block.mean[arm]
            block.lost[arm * block.lanes + lane] += self.sign * (block.best[lane] - block.mean[arm])

    def is_best(self, block: Block, lane: int) -> bool:
        if self.rival >= 0:
            return bool(block.arm[lane] == self.rival)
        return bool(block.truth[lane] == block.best[lane])
