"""Each arm's pulls, total and spread, and the view of them that a policy gets."""

import math
from typing import Any

from brazo.compiler.columns import load
from brazo.compiler.primitives import select
from brazo.engine.block import Block
from brazo.engine.views import Arm, Peers

NO_PEERS = Peers(math.nan, math.nan, math.nan)
NOTHING_SHARED = (0.0, 0.0, 0.0)
ANY_ARM = Arm(0, 1.0, 0.0, 0.0, 0.0, NO_PEERS, 0.0, NOTHING_SHARED)

FEW_ARMS, TINY = 3, 1e-300
Tally = tuple[float, float, float]
NO_TALLY, ONE_PULL = (0.0, 0.0, 0.0), (1.0, 0.0, 0.0)


def chosen(block: Block, column: Any, lane: int) -> float:
    """The chosen arm's item, of up to FEW_ARMS. Reading them all vectorises, and so is quicker."""
    arm, last = block.arm[lane], block.arms - 1
    others = select(
        arm == 1, column[min(1, last) * block.lanes + lane], column[last * block.lanes + lane]
    )
    return select(arm == 0, column[lane], others)


def read_tally(block: Block, family: Any, cell: int) -> Tally:
    return block.pulls[cell], block.total[cell], 0.0 if family.binary else block.squares[cell]


def write_tally(block: Block, family: Any, cell: int, tally: Tally) -> None:
    block.pulls[cell], block.total[cell] = tally[0], tally[1]
    if not family.binary:
        block.squares[cell] = tally[2]


def add_reward(family: Any, tally: Tally, reward: float, weight: float) -> Tally:
    """`weight` is 1, or 0 to change nothing."""
    pulls, total, squares = tally
    if not family.binary:  # Welford's update, which survives a large offset
        squares += weight * (reward * pulls - total) ** 2 / max(pulls * (pulls + 1), TINY)
    return pulls + weight, total + weight * reward, squares


def count_reward(block: Block, family: Any, lane: int) -> Tally:
    """Add a lane's reward to its chosen arm's cell, and return the new tally."""
    cell = block.arm[lane] * block.lanes + lane
    tally = add_reward(family, read_tally(block, family, cell), block.reward[lane], 1.0)
    write_tally(block, family, cell, tally)
    return tally


def view(block: Block, policy: Any, lane: int, number: int, tally: Tally) -> Arm:
    (pulls, total, squares), family = tally, policy.family
    mean = total / pulls
    variance = mean * (1 - mean) if family.binary else squares / pulls
    peers = load(block.peers, lane, NO_PEERS) if family.learns_scale else NO_PEERS
    pending = block.pending[number * block.lanes + lane] if policy.counts_pending else 0.0
    shared = load(block.shared, lane, NOTHING_SHARED) if policy.surveys else NOTHING_SHARED
    return Arm(number, pulls, total, mean, variance, peers, pending, shared)


def survey(block: Block, lane: int) -> Peers:
    best, largest, squares, freedom = -math.inf, 0.0, 0.0, 0.0
    for cell in range(lane, block.arms * block.lanes, block.lanes):
        if block.pulls[cell] > 0:
            mean = block.total[cell] / block.pulls[cell]
            best, largest = max(best, mean), max(largest, abs(mean))
            squares += block.squares[cell]
            freedom += block.pulls[cell] - 1
    return Peers(best, largest, squares / max(freedom, 1.0))
