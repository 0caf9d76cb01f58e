"""Finds each run's top score, with ties broken uniformly at random.

Scores are never stored. Each group of 64 arms keeps its top score and a bit for each arm on it.
"""

import math
from typing import Any

from brazo.engine.block import Block
from brazo.engine.loop_hints import plain
from brazo.engine.marks import outlined
from brazo.engine.primitives import count_bits, larger, lowest_bit, select
from brazo.engine.random import TIE, pick, salt


def groups(block: Block) -> int:
    return (block.arms + 63) >> 6


def clear_offers(block: Block) -> None:
    for cell in range(groups(block) * block.lanes):
        block.group_top[cell], block.group_ties[cell] = -math.inf, 0


def offer(block: Block, lane: int, arm: int, score: float) -> None:
    """Enter one arm's score for this round. NaN is passed over."""
    cell = (arm >> 6) * block.lanes + lane
    top = block.group_top[cell]
    ties = block.group_ties[cell] & -int(not score > top)  # all ones or all zeros
    block.group_ties[cell] = ties | _bit(arm, score >= top)
    block.group_top[cell] = select(score > top, score, top)


def offer_first(block: Block, arms: Any, scores: Any) -> None:
    """Start the round with one arm in each lane, given as two columns."""
    for group in range(groups(block)):
        for lane in range(block.lanes):
            here, cell = arms[lane] >> 6 == group, group * block.lanes + lane
            block.group_top[cell] = select(here, scores[lane], -math.inf)
            block.group_ties[cell] = _bit(arms[lane], here)


def offer_four(block: Block, lane: int, arms: tuple[int, ...], scores: tuple[float, ...]) -> None:
    """The same for four arms of one group, with a quarter of the stores. Arms may repeat."""
    cell = (arms[0] >> 6) * block.lanes + lane
    before = block.group_top[cell]
    top = larger(larger(larger(scores[0], scores[1]), larger(scores[2], scores[3])), before)
    ties = block.group_ties[cell] & -int(before == top)
    ties |= _bit(arms[0], scores[0] == top) | _bit(arms[1], scores[1] == top)
    ties |= _bit(arms[2], scores[2] == top) | _bit(arms[3], scores[3] == top)
    block.group_top[cell], block.group_ties[cell] = top, ties


def _bit(arm: int, is_set: bool) -> int:
    return (1 << (arm & 63)) & -int(is_set)


@outlined
def rank_offers(block: Block, t: int) -> None:
    """Set every lane's leader from what was offered."""
    lanes, start, tied = block.lanes, salt(t, TIE), 0
    if block.arms <= 64:
        for lane in range(lanes):
            ties = block.group_ties[lane]
            block.leader[lane] = lowest_bit(ties) & 63
            tied |= (ties & (ties - 1) != 0) << lane
        while tied:
            lane, tied = lowest_bit(tied), tied & (tied - 1)
            ties = block.group_ties[lane]
            block.leader[lane] = _nth_bit(ties, pick(block.key[lane] + start, count_bits(ties)))
        return
    for lane in range(lanes):
        block.top[lane], block.ties[lane], block.skip[lane] = -math.inf, 0, 0
    for group in range(groups(block)):
        for lane in range(lanes):
            block.top[lane] = larger(block.top[lane], block.group_top[group * lanes + lane])
    for group in range(groups(block)):
        for lane in range(lanes):
            block.skip[lane] += count_bits(_ties_on_top(block, group, lane))
    for lane in range(lanes):
        block.skip[lane], block.leader[lane] = pick(block.key[lane] + start, block.skip[lane]), 0
    for group in range(groups(block)):  # pass over whole groups until the chosen tie is reached
        for lane in range(lanes):
            ties, here = _ties_on_top(block, group, lane), -int(block.leader[lane] == group)
            onward = here & -int(block.skip[lane] >= count_bits(ties))
            block.ties[lane] |= ties & here & ~onward
            block.skip[lane] -= count_bits(ties) & onward
            block.leader[lane] -= onward
    for lane in range(lanes):
        leader = (block.leader[lane] << 6) + _nth_bit(block.ties[lane], block.skip[lane])
        block.leader[lane] = min(leader, block.arms - 1)  # out of range only if all were NaN


def _ties_on_top(block: Block, group: int, lane: int) -> int:
    cell = group * block.lanes + lane
    return int(block.group_ties[cell] & -int(block.group_top[cell] == block.top[lane]))


def _nth_bit(bits: int, n: int) -> int:
    """Where set bit number n is, by a bisection with no branch to mispredict."""
    position = 0
    for level in range(6):
        trial = position + (32 >> level)
        position += (32 >> level) & ((count_bits(bits & ~(-1 << trial)) - n - 1) >> 63)
    return position


@outlined
def rank_one_lane(block: Block, lane: int, t: int) -> None:
    """Set one lane's leader, top and runner-up from scores stored lane by lane."""
    first, score = lane * block.arms, block.score
    top, count = _highest(block, first), 0
    for group in range(groups(block)):
        plain()
        ties, start = 0, first + (group << 6)
        for bit in range(min(64, block.arms - (group << 6))):
            ties |= (score[start + bit] == top) << bit
        block.group_ties[group], count = ties, count + count_bits(ties)
    group, skip = 0, pick(block.key[lane] + salt(t, TIE), count) if count > 1 else 0
    while count and skip >= count_bits(block.group_ties[group]):
        group, skip = group + 1, skip - count_bits(block.group_ties[group])
    ties = block.group_ties[group]
    leader = min(
        (group << 6) + (_nth_bit(ties, skip) if skip else lowest_bit(ties)), block.arms - 1
    )
    block.leader[lane], block.top[lane], block.runner_up[lane] = leader, top, top
    if count == 1:
        score[first + leader] = -math.inf
        block.runner_up[lane] = _highest(block, first)
        score[first + leader] = top


def _highest(block: Block, first: int) -> float:
    top = -math.inf
    for arm in range(block.arms):
        top = larger(top, block.score[first + arm])
    return top
