"""The compiled simulation that leaps: one run at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from brazo.compiler.annotations import Compiled
from brazo.compiler.columns import ONE_LANE
from brazo.compiler.primitives import peek, poke, slot
from brazo.engine.block import open_block
from brazo.engine.leaping.leapers import Leaper
from brazo.engine.loop import learn_scale
from brazo.engine.random.draws import LEAP, new_random, salt
from brazo.engine.scoreboard import Scoreboard
from brazo.engine.worlds.base import World


@dataclass
class LeapingSimulation(Compiled):
    world: World
    leaper: Leaper
    scoreboard: Scoreboard
    opening: int
    surveys: int

    @property
    def policy(self) -> Any:
        return self.leaper.policy

    def main(self, address: int, row: int, first: int, last: int, width: int, shared: int) -> int:
        """As `Simulation.main`. The stride doubles after a whole leap, and else falls back."""
        world, leaper, stop, played = self.world, self.leaper, peek(shared), 0
        block = open_block(address, row, ONE_LANE, world.means.shape[1])
        for run in range(first, last):
            horizon = world.seat(block, run, self.scoreboard.curves.shape[3])
            t, stride, refresh_at, record_at = 0, 1, self.opening, block.due[0]
            while t < horizon:
                rng = new_random((slot(block.key[0] + salt(t, LEAP)), slot(np.uint64(0)), True))
                if t >= refresh_at:
                    refresh_at = learn_scale(block, t, self.surveys)
                    for arm in range(block.arms):
                        leaper.refresh(block, arm)
                if t < self.opening:
                    leaper.play(block, block.order[t], 1.0, rng)
                    t += 1
                else:
                    most = min(stride, min(record_at, refresh_at, leaper.due(block, t)) - t)
                    count = leaper.advance(block, t, most, rng)
                    stride = (
                        min(2 * stride, horizon) if count == most else max(stride // 4, 2 * count)
                    )
                    t += count
                if t == record_at:
                    record_at = self.scoreboard.record(block, world.curve_rounds, run, t)
                if peek(stop):
                    return 0
                poke(shared + 8, played + t)
            played = poke(shared + 8, played + horizon)
        return 0
