"""When a policy gets to see its rewards."""

from dataclasses import dataclass

from brazo.compiler.annotations import Compiled
from brazo.compiler.compilation import Kernel
from brazo.compiler.loop_hints import plain, wide
from brazo.engine.block import Block, open_block
from brazo.engine.players.base import LEARN, NOTE
from brazo.engine.worlds.base import World

Place = tuple[int, int, int, int]


class Feedback(Compiled):
    """Shows each reward to the policy in the round in which it was earned."""

    def deliver(
        self, world: World, player: Kernel, place: Place, t: int, seen: int
    ) -> tuple[int, int]:
        """After round t. Returns a fault or 0, and how many rewards the policy has now seen."""
        return player.call((LEARN, t, *place)), t + 1


@dataclass
class LateFeedback(Feedback):
    """A reward is ready `delay` rounds late, and is shown when the next batch starts."""

    delay: int
    batch: int
    start: int  # of the queue in the block's spare memory
    length: int
    notes: int  # whether the policy wants to hear of pulls whose rewards are still out

    def deliver(
        self, world: World, player: Kernel, place: Place, t: int, seen: int
    ) -> tuple[int, int]:
        block, fault = open_block(*place), 0
        lanes = block.lanes
        first = self.start + t % self.length * lanes * 3
        for lane in range(lanes):
            wide()
            at = first + lane
            block.spare[at], block.spare[at + lanes] = block.arm[lane], block.reward[lane]
            block.spare[at + 2 * lanes] = block.probability[lane]
        _count_pending(block, 1.0)
        if self.notes:
            fault = player.call((NOTE, t, *place))
        ready = t - self.delay if (t + 1) % self.batch == 0 else -1
        if t + 1 == block.horizon[0]:  # too late for any choice, but not for a final analysis
            ready = t
        while seen <= ready:
            first = self.start + seen % self.length * lanes * 3
            for lane in range(lanes):
                wide()
                at = first + lane
                block.arm[lane], block.reward[lane] = block.spare[at], block.spare[at + lanes]
                block.probability[lane] = block.spare[at + 2 * lanes]
            _count_pending(block, -1.0)
            world.show(block, seen)
            fault |= player.call((LEARN, t, *place))
            seen += 1
        return fault, seen


def _count_pending(block: Block, change: float) -> None:
    for lane in range(block.lanes):
        plain()
        block.pending[block.arm[lane] * block.lanes + lane] += change
