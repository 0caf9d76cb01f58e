"""One whole run as a policy sees it, for policies that need more than an arm at a time."""

from typing import Any

from brazo.compiler.columns import as_array
from brazo.compiler.named_parts import laid_across, laid_over
from brazo.compiler.objects import constructor
from brazo.engine.block import Block
from brazo.engine.tallies import read_tally, view
from brazo.engine.views import Arm


class Run:
    arms: int
    memory: Any  # the policy's own, as it declared it; all zeros when the run starts
    _block: Block
    _policy: Any
    _lane: int

    @property
    def horizon(self) -> float:
        return float(self._block.horizon[self._lane])

    def _require_arm(self, number: int) -> None:
        if self._policy.users_own and not 0 <= number < self.arms:
            raise IndexError("the run has no such arm; arms count from 0")

    def offered(self, number: int) -> bool:
        self._require_arm(number)
        return not self._block.barred[number * self._block.lanes + self._lane]

    def _lot(self, number: int) -> float:
        """The arm's place in an order that was drawn at the start of the run."""
        return float(self._block.order[number * self._block.lanes + self._lane])

    def arm(self, number: int) -> Arm:
        self._require_arm(number)
        number = min(max(number, 0), self.arms - 1)
        tally = read_tally(
            self._block, self._policy.family, number * self._block.lanes + self._lane
        )
        return view(self._block, self._policy, self._lane, number, tally)


_new_run = constructor(Run, "arms", "memory", "_block", "_policy", "_lane")


def run_of(block: Block, player: Any, lane: int) -> Run:
    own = as_array(block.spare, lane * player.memory, player.memory)
    memory = laid_over(player.layout, own)
    return _new_run((block.arms, memory, block, player.policy, lane))  # type: ignore[no-any-return]


def run_across(block: Block, player: Any, lane: int) -> Run:
    """The same, for a player whose lanes' memories are interleaved."""
    memory = laid_across(player.layout, as_array(block.spare, 0, 0), lane, block.lanes)
    return _new_run((block.arms, memory, block, player.policy, lane))  # type: ignore[no-any-return]
