"""Finds each run's top score, with ties broken uniformly at random.

Scores are never stored. Each group of 64 arms keeps its top score and a bit for each arm on it.
"""

import math
from typing import Any

from brazo.compiler.annotations import outlined
from brazo.compiler.columns import as_array
from brazo.compiler.loop_hints import plain
from brazo.compiler.primitives import (
    count_bits,
    larger,
    lowest_bit,
    nth_bit,
    select,
)
from brazo.compiler.simd import at_least, higher, load_simd, repeated, top_of
from brazo.engine.block import Block
from brazo.engine.random.draws import TIE, pick, salt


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
            # For a lone bit among three, a shift will do, and it vectorises better.
            block.leader[lane] = ties >> 1 if block.arms <= 3 else lowest_bit(ties) & 63
            tied |= (ties & (ties - 1) != 0) << lane
        while tied:
            lane, tied = lowest_bit(tied), tied & (tied - 1)
            ties = block.group_ties[lane]
            block.leader[lane] = nth_bit(ties, pick(block.key[lane] + start, count_bits(ties)))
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
        plain()
        leader = (block.leader[lane] << 6) + nth_bit(block.ties[lane], block.skip[lane])
        block.leader[lane] = min(leader, block.arms - 1)  # out of range only if all were NaN


def _ties_on_top(block: Block, group: int, lane: int) -> int:
    cell = group * block.lanes + lane
    return int(block.group_ties[cell] & -int(block.group_top[cell] == block.top[lane]))


@outlined
def pick_top(block: Block, lane: int, t: int) -> tuple[int, float, int]:
    """From scores stored lane by lane: a lane's leader, its score, and how many have that."""
    first = lane * block.arms
    top, count = highest(block.score, first, block.arms), 0
    for group in range(groups(block)):
        plain()
        ties = reaching(block.score, first + (group << 6), min(64, block.arms - (group << 6)), top)
        block.group_ties[group], count = ties, count + count_bits(ties)
    group, skip = 0, pick(block.key[lane] + salt(t, TIE), count) if count > 1 else 0
    while count and skip >= count_bits(block.group_ties[group]):
        group, skip = group + 1, skip - count_bits(block.group_ties[group])
    ties = block.group_ties[group]
    leader = (group << 6) + nth_bit(ties, skip)
    return min(leader, block.arms - 1), top, count


def rank_one_lane(block: Block, lane: int, t: int) -> None:
    leader, top, count = pick_top(block, lane, t)
    block.leader[lane], block.top[lane], block.runner_up[lane] = leader, top, top
    if count == 1:
        block.score[lane * block.arms + leader] = -math.inf
        block.runner_up[lane] = highest(block.score, lane * block.arms, block.arms)
        block.score[lane * block.arms + leader] = top


def highest(column: Any, first: int, count: int) -> float:
    """Whole SIMD vectors, the last of which overlaps the one before."""
    if count < 4:
        return larger(
            larger(column[first], column[first + (count >> 1)]), column[first + count - 1]
        )
    values = as_array(column, first, count)
    one = other = load_simd(values, count - 4)
    for i in range(count >> 3):
        plain()
        one, other = (
            higher(one, load_simd(values, 8 * i)),
            higher(other, load_simd(values, 8 * i + 4)),
        )
    return top_of(higher(higher(one, other), load_simd(values, max(count - 8, 0))))


def reaching(column: Any, first: int, count: int, level: float) -> int:
    """A bit for each of up to 64 values that is at least `level`. It reads up to three more."""
    values, levels, bits = as_array(column, first, count), repeated(level), 0
    for i in range((count + 3) >> 2):
        plain()
        bits |= at_least(load_simd(values, 4 * i), levels) << 4 * i
    return int(bits & ((2 << count - 1) - 1))
