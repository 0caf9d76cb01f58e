"""Rewards that are quicker to draw for all lanes together than as each family's `draw` does."""

import math
from typing import Any

import numpy as np

from brazo.compiler.columns import load
from brazo.compiler.loop_hints import plain, wide
from brazo.compiler.primitives import fma, lowest_bit, select, slot
from brazo.engine.block import Block
from brazo.engine.random.draws import PATIENT, mix, new_random, normal_pair, unit

LARGE_MEAN = 40.0  # from here on, one lane at a time is quicker
MOST = 128  # a smaller mean passes it with a probability below 1e-27
Search = tuple[float, float, float]  # the count, the probability left over, and the count's own


def _onward(search: Search, ratio: float) -> Search:
    count, left, mass = search
    return count + select(left > 0, 1.0, 0.0), left - mass * ratio, mass * ratio


def _four_on(search: Search, mean: float, k: int) -> Search:
    search = _onward(_onward(search, mean * (1 / k)), mean * (1 / (k + 1)))
    return _onward(_onward(search, mean * (1 / (k + 2))), mean * (1 / (k + 3)))


def draw_normals(wanted: bool | None, family: Any, block: Block, t: int, start: Any) -> None:
    """Into `block.reward`, for the means in `block.truth`. One pair serves two rounds."""
    if wanted is None:  # numba then drops the rest, and need not compile it
        return
    for lane in range(0 if t & 1 else block.lanes):
        wide()
        block.noise[lane] = normal_pair(block.key[lane] + start)
    for lane in range(block.lanes):
        wide()
        even, odd, _ = load(block.noise, lane, (0.0, 0.0, 0.0))
        sigma = family.sigmas[block.arm[lane]] if family.varied else family.common
        block.reward[lane] = fma(select(t & 1 == 1, odd, even), sigma, block.truth[lane])


def draw_counts(wanted: bool | None, block: Block, start: Any) -> None:
    """The same for Poisson arms, by inversion."""
    if wanted is None:
        return
    large, searching, k = 0, 1, 1
    for lane in range(block.lanes):
        wide()
        mean = block.truth[lane]
        mass, small = math.exp(-mean), mean < LARGE_MEAN
        block.noise[lane] = (
            0.0,
            select(small, unit(mix(block.key[lane] + start)) - mass, 0.0),
            mass,
        )
        large |= (not small) << lane
    while searching and k < MOST:
        searching = 0
        for lane in range(block.lanes):
            wide()
            mean, search = block.truth[lane], load(block.noise, lane, (0.0, 0.0, 0.0))
            block.noise[lane] = search = _four_on(_four_on(search, mean, k), mean, k + 4)
            block.reward[lane] = search[0]
            searching += search[1] > 0
        k += 8
    while large:
        plain()
        lane, large = lowest_bit(large), large & (large - 1)
        rng = new_random((slot(block.key[lane] + start), slot(np.uint64(0)), PATIENT))
        block.reward[lane] = rng.poisson(block.truth[lane])
