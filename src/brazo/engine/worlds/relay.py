"""A world in ordinary Python. One call to Python serves all of a block's runs."""

from typing import Any

import numpy as np

from brazo.compiler.annotations import outlined
from brazo.compiler.callback import Callback
from brazo.compiler.columns import MAX_LANES
from brazo.engine.block import Block
from brazo.engine.worlds.base import World

START, MEANS, PULL = range(3)


class RelayWorld(World):
    """`problem` makes the user's environments, and checks what they answer."""

    in_python = True

    def __init__(self, usual: World, problem: Any) -> None:
        vars(self).update(vars(usual))
        self.run_keys = keys = np.zeros(MAX_LANES, np.uint64)
        self.choices = choices = np.zeros(MAX_LANES, np.int64)
        self.table = table = np.zeros((MAX_LANES, problem.arms))
        self.rewards = rewards = np.zeros(MAX_LANES)
        copies: list[Any] = []

        def step(step: int, lanes: int) -> None:
            if step == START:
                copies[:] = map(problem.started, keys[:lanes].tolist())
            elif step == MEANS:
                table[:lanes] = problem.means_of(copies)
            else:
                rewards[:lanes] = problem.rewards_of(copies, choices[:lanes].tolist())

        self.python = Callback(step)

    @outlined
    def advance(self, block: Block, t: int) -> None:
        if t == 0:
            for lane in range(block.lanes):
                self.run_keys[lane] = block.key[lane]
            self.python.call(START, block.lanes)
        self.python.call(MEANS, block.lanes)
        for lane in range(block.lanes):
            best = 0
            for arm in range(block.arms):
                if self.sign * self.table[lane, arm] > self.sign * self.table[lane, best]:
                    best = arm
            block.best[lane], block.best_arm[lane] = self.table[lane, best], best

    @outlined
    def pay(self, block: Block, t: int) -> None:
        for lane in range(block.lanes):
            self.choices[lane] = block.arm[lane]
        self.python.call(PULL, block.lanes)
        for lane in range(block.lanes):
            gap = self.sign * (block.best[lane] - self.table[lane, block.arm[lane]])
            block.reward[lane] = self.offset + self.sign * self.rewards[lane]
            block.regret[lane] += gap
            block.lost[block.arm[lane] * block.lanes + lane] += gap
            block.best_pulls[lane] += gap == 0
