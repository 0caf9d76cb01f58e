"""Poisson rewards for all lanes at once, by inversion."""

import math
from typing import Any

import numpy as np

from brazo.compiler.annotations import outlined
from brazo.compiler.columns import load
from brazo.compiler.loop_hints import plain, wide
from brazo.compiler.primitives import lowest_bit, select, slot
from brazo.engine.block import Block
from brazo.engine.random.draws import PATIENT, mix, new_random, unit

LARGE_MEAN = 40.0  # from here on, one lane at a time is quicker
MOST = 128  # a smaller mean passes it with a probability below 1e-27
Search = tuple[float, float, float]  # the count, the probability left over, and the count's own


def _onward(search: Search, ratio: float) -> Search:
    count, left, mass = search
    return count + select(left > 0, 1.0, 0.0), left - mass * ratio, mass * ratio


def _four_on(search: Search, mean: float, k: int) -> Search:
    search = _onward(_onward(search, mean * (1 / k)), mean * (1 / (k + 1)))
    return _onward(_onward(search, mean * (1 / (k + 2))), mean * (1 / (k + 3)))


@outlined
def draw_counts(block: Block, start: Any) -> None:
    """Into `block.reward`, for the means in `block.truth`."""
    large, searching, k = 0, 1, 1
    for lane in range(block.lanes):
        wide()
        mean = block.truth[lane]
        mass, small = math.exp(-mean), mean < LARGE_MEAN
        block.search[lane] = (
            0.0,
            select(small, unit(mix(block.key[lane] + start)) - mass, 0.0),
            mass,
        )
        large |= (not small) << lane
    while searching and k < MOST:
        searching = 0
        for lane in range(block.lanes):
            wide()
            mean, search = block.truth[lane], load(block.search, lane, (0.0, 0.0, 0.0))
            block.search[lane] = search = _four_on(_four_on(search, mean, k), mean, k + 4)
            block.reward[lane] = search[0]
            searching += search[1] > 0
        k += 8
    while large:
        plain()
        lane, large = lowest_bit(large), large & (large - 1)
        rng = new_random((slot(block.key[lane] + start), slot(np.uint64(0)), PATIENT))
        block.reward[lane] = rng.poisson(block.truth[lane])
