"""Worlds in which each round brings a request, and the arms' means depend on it.

A request is a function of the run and the round alone, so it can be shown again with a late reward.
"""

import math
from dataclasses import dataclass

import numpy as np

from brazo.compiler.annotations import outlined
from brazo.compiler.columns import as_array
from brazo.compiler.loop_hints import narrow, plain
from brazo.compiler.simd import fused, load_simd, repeated, total
from brazo.engine.block import Block
from brazo.engine.random.draws import REQUEST, STEP, TWO_STEPS, mix, normal_pair, salt
from brazo.engine.worlds.base import World


@dataclass
class ContextWorld(World):
    size: int  # of a request, in slots; it may be written 8 words beyond that
    start: int  # lane 0's request is here in the block's spare memory, and
    stride: int  # each other lane's so much further on

    def pose(self, block: Block, lane: int, t: int, x: np.ndarray) -> None:
        """Write one lane's request to x, and its arms' means."""
        raise NotImplementedError

    @outlined
    def show(self, block: Block, t: int) -> None:
        for lane in range(block.lanes):
            x = as_array(block.spare, self.start + lane * self.stride, self.size + 8)
            self.pose(block, lane, t, x)

    def advance(self, block: Block, t: int) -> None:
        self.show(block, t)
        for lane in range(block.lanes):
            plain()
            top, best = -math.inf, 0
            for arm in range(block.arms):
                plain()
                mean = self.sign * block.mean[arm * block.lanes + lane]
                top, best = (mean, arm) if mean > top else (top, best)
            block.best[lane], block.best_arm[lane] = self.sign * top, best

    def truths(self, block: Block) -> None:
        for lane in range(block.lanes):
            cell = block.arm[lane] * block.lanes + lane
            block.truth[lane] = block.mean[cell]
            block.lost[cell] += self.sign * (block.best[lane] - block.mean[cell])


@dataclass
class LinearWorld(ContextWorld):
    """Features are independent and standard normal."""

    weights: np.ndarray  # (arms, size), the intercept first
    features: int
    logistic: int

    def pose(self, block: Block, lane: int, t: int, x: np.ndarray) -> None:
        half = (self.size + 7) // 8 * 4
        position = block.key[lane] + salt(t, REQUEST)
        for j in range(half):
            narrow()
            a, b, _ = normal_pair(position + np.uint64(j) * TWO_STEPS)
            x[np.uint64(j)], x[np.uint64(half + j)] = a, b
        x[0] = 1.0
        for arm in range(block.arms):
            sums = repeated(0.0)
            for j in range(self.size >> 2):
                plain()
                weights = load_simd(self.weights, arm * self.size + 4 * j)
                sums = fused(weights, load_simd(x, 4 * j), sums)
            mean = total(sums)
            block.mean[arm * block.lanes + lane] = (
                1 / (1 + math.exp(-mean)) if self.logistic else mean
            )
        for j in range(self.features + 1, self.size):
            plain()
            x[j] = math.nan


@dataclass
class TableWorld(ContextWorld):
    """Each run meets a table's rows once each, in an order of its own."""

    feature_slots: np.ndarray  # (rows, features), as are
    values: np.ndarray  # the raw values for those slots
    rewards: np.ndarray  # a row of the arms' rewards for each outcome
    outcomes: np.ndarray  # by row
    half_bits: int  # 4 ** half_bits is at least the number of rows

    def row(self, key: np.uint64, t: int) -> int:
        """Item t of a random permutation: a Feistel network, repeated until it lands on a row."""
        bits = np.uint64(self.half_bits)
        row, mask = np.uint64(t), (np.uint64(1) << bits) - np.uint64(1)
        while True:
            left, right, position = row >> bits, row & mask, key + salt(0, REQUEST)
            for _ in range(8):
                position = mix(position)
                left, right = right, left ^ (mix(position + right * STEP) & mask)
            row = left << bits | right
            if int(np.int64(row)) < len(self.outcomes):
                return int(np.int64(row))

    def pose(self, block: Block, lane: int, t: int, x: np.ndarray) -> None:
        row = self.row(block.key[lane], t)
        x[:] = math.nan
        for k in range(self.feature_slots.shape[1]):
            x[self.feature_slots[row, k]] = self.values[row, k]
        for arm in range(block.arms):
            block.mean[arm * block.lanes + lane] = self.rewards[self.outcomes[row], arm]
