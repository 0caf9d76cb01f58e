"""The compiled simulation: blocks of runs, round after round."""

from dataclasses import dataclass
from typing import Any

from brazo.compiler.annotations import Compiled, outlined
from brazo.compiler.columns import ONE_LANE
from brazo.compiler.loop_hints import plain
from brazo.compiler.primitives import peek, poke
from brazo.engine.block import NEVER, Block, open_block
from brazo.engine.feedback import Feedback
from brazo.engine.players.base import CHOOSE, FLUSH, REFRESH, STOPPED
from brazo.engine.scoreboard import Scoreboard
from brazo.engine.tallies import survey
from brazo.engine.worlds.base import World

SURVEY_GROWTH = 16  # scale is learned anew each time the data have grown by a sixteenth


@outlined
def learn_scale(block: Block, seen: int, wanted: int) -> int:
    """Returns after how many rewards it is due again."""
    for lane in range(block.lanes if wanted else 0):
        plain()
        block.peers[lane] = survey(block, lane)
    return seen + 1 + seen // SURVEY_GROWTH if wanted else NEVER


@dataclass
class Simulation(Compiled):
    world: World
    player: Any  # a Kernel
    feedback: Feedback
    scoreboard: Scoreboard
    opening: int  # until so many rewards are in, the engine tries each arm for the policy
    surveys: int

    def lanes(self, count: int) -> int:
        return count

    def main(self, address: int, row: int, first: int, last: int, width: int, shared: int) -> int:
        """Play `range(first, last)`, a block at a time.

        At `shared` are two words: the address of a flag that asks to stop, and a count of the
        rounds played, which this writes.
        """
        world, scoreboard, arms = self.world, self.scoreboard, self.world.means.shape[1]
        stop, played = peek(shared), 0
        for first_run in range(first, last, width):
            place = address, row, self.lanes(min(width, last - first_run)), arms
            block = open_block(*place)
            horizon = world.seat(block, first_run, scoreboard.curves.shape[3])
            seen, refresh_at, record_at = 0, self.opening, 1
            for t in range(horizon):
                fault = 0
                world.advance(block, t)
                if seen >= refresh_at:
                    self.player.call((FLUSH, t, *place))
                    refresh_at = learn_scale(block, seen, self.surveys)
                    fault = self.player.call((REFRESH, t, *place))
                if seen < self.opening:
                    for lane in range(block.lanes):
                        plain()
                        block.arm[lane] = block.order[t % arms * block.lanes + lane]
                elif not fault:
                    fault = self.player.call((CHOOSE, t, *place))
                if fault or peek(stop):
                    return fault
                world.pay(block, t)
                fault, now_seen = self.feedback.deliver(world, self.player, place, t, seen)
                if fault & ~STOPPED and seen >= self.opening:
                    return fault
                seen = now_seen
                if t + 1 == record_at or fault == STOPPED:
                    ends = t + 1 >= block.horizon[block.lanes - 1]  # the last lane ends first
                    if fault or ends or first_run < scoreboard.pulls_so_far.shape[1]:
                        self.player.call((FLUSH, t, *place))
                    record_at = scoreboard.record(block, world.curve_rounds, first_run, t + 1)
                    if record_at == NEVER:
                        break
                poke(shared + 8, played + block.lanes * t)
            played = poke(shared + 8, played + block.lanes * horizon)
        return 0


class SoloSimulation(Simulation):
    """For long runs played one at a time. The player is compiled in, for a block of one lane."""

    def lanes(self, count: int) -> Any:
        return ONE_LANE
