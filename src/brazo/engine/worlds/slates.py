"""A world in which each round plays several arms."""

import math
from dataclasses import dataclass, field

import numpy as np

from brazo.compiler.annotations import outlined
from brazo.compiler.loop_hints import plain
from brazo.engine.block import Block
from brazo.engine.random.draws import REWARD, salt
from brazo.engine.worlds.base import World


@dataclass
class SlateWorld(World):
    """A round's regret is charged to the worst arm in it."""

    slots: int = field()
    cascades: int  # whether the slots are looked at in order, and only until the first click
    bars: np.ndarray  # by row of `means`: the oriented mean of the last arm in the best set,
    ideals: np.ndarray  # that set's value, and
    roundings: np.ndarray  # the least loss that is not rounding

    @outlined
    def pay(self, block: Block, t: int) -> None:
        for lane in range(block.lanes):
            plain()
            problem = block.problem[lane]
            row = self.first_row[problem] + block.run[lane] * self.row_step[problem]
            total, unclicked, good, seen = 0.0, 1.0, 0, True
            worst, lowest = 0, math.inf
            for slot in range(self.slots):
                plain()
                arm = block.arm[lane] = block.slate[slot * block.lanes + lane]
                mean = block.mean[arm * block.lanes + lane]
                reward = self.reward(block, lane, mean, salt(t * self.slots + slot, REWARD))
                block.slate_reward[slot * block.lanes + lane] = reward if seen else math.nan
                seen &= not (self.cascades and reward > 0)
                mean *= self.sign
                total, unclicked = total + mean, unclicked * (1 - mean)
                good += mean >= self.bars[row]
                worst, lowest = (arm, mean) if mean < lowest else (worst, lowest)
            loss = self.ideals[row] - (1 - unclicked if self.cascades else total)
            if loss > self.roundings[row]:
                block.regret[lane] += loss
                block.lost[worst * block.lanes + lane] += loss
            block.best_pulls[lane] += good / self.slots


def slate_world(usual: World, slots: int, cascades: bool) -> SlateWorld:
    best = np.sort(usual.sign * usual.means)[:, -slots:]
    ideals = 1 - (1 - best).prod(axis=1) if cascades else best.sum(axis=1)
    roundings = 4e-16 * slots * (1 if cascades else abs(best).sum(axis=1)) + 0 * ideals
    return SlateWorld(
        **vars(usual),
        slots=slots,
        cascades=int(cascades),
        bars=best[:, 0].copy(),
        ideals=ideals,
        roundings=roundings,
    )
