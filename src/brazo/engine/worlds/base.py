"""The arms' side of a round: their true means, the rewards, and the regret."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from brazo.compiler.annotations import Compiled, outlined
from brazo.compiler.columns import load
from brazo.compiler.loop_hints import plain, wide
from brazo.compiler.primitives import fma, slot
from brazo.engine.block import Block
from brazo.engine.random.draws import OPENING, REWARD, STEP, mix, new_random, pick, salt, toss
from brazo.engine.tallies import FEW_ARMS, NO_TALLY, chosen
from brazo.engine.worlds.bulk import draw_counts, draw_normals


def shuffle_opening(block: Block, lane: int) -> None:
    for arm in range(block.arms):  # Fisher-Yates
        plain()
        other = pick(block.key[lane] + salt(arm, OPENING), arm + 1) * block.lanes + lane
        block.order[arm * block.lanes + lane] = block.order[other]
        block.order[other] = arm


@dataclass
class World(Compiled):
    """Problems with one family and number of arms. Longest first; runs count through them."""

    source: Any
    sign: float
    offset: float  # a policy is paid offset + sign * reward
    runs: int  # of each problem
    means: np.ndarray  # a row per problem, or per run
    first_row: np.ndarray  # by problem, as are the rest
    row_step: np.ndarray  # 1 where each run has its own row, else 0
    keys: np.ndarray
    curve_rounds: np.ndarray  # the rounds at which curves are kept; the last is the horizon
    in_python = False
    slots = 1

    @outlined
    def seat(self, block: Block, first_run: int, kept_runs: int) -> int:
        """Start a run in each lane; return the longest horizon."""
        lanes, longest = block.lanes, 0
        for lane in range(lanes):
            plain()
            problem, run = (first_run + lane) // self.runs, (first_run + lane) % self.runs
            key = mix(self.keys[problem] + np.uint64(run) * STEP)
            last = self.curve_rounds.shape[1] - 1
            curve_point = 0 if run < kept_runs else last
            block.key[lane], block.problem[lane] = key, problem
            block.luck[lane] = mix(key + salt(0, REWARD)), mix(key + salt(1, REWARD))
            block.run[lane], block.fresh[lane] = run, 1
            block.curve_point[lane], block.due[lane] = (
                curve_point,
                self.curve_rounds[problem, curve_point],
            )
            block.horizon[lane] = self.curve_rounds[problem, last]
            longest = max(longest, self.curve_rounds[problem, last])
            row, best = self.first_row[problem] + run * self.row_step[problem], 0
            for arm in range(block.arms):
                plain()
                cell = arm * lanes + lane
                block.mean[cell] = self.means[row, arm]
                block.pulls[cell] = block.total[cell] = block.squares[cell] = 0.0
                block.pending[cell] = block.lost[cell] = 0.0
                if self.sign * self.means[row, arm] > self.sign * self.means[row, best]:
                    best = arm
            shuffle_opening(block, lane)
            block.best[lane], block.best_arm[lane] = self.means[row, best], best
            block.regret[lane] = block.best_pulls[lane] = block.leader[lane] = 0
            block.last_arm[lane], block.last_tally[lane] = 0, NO_TALLY
            block.verdict[lane], block.survey_at[lane] = -1, 0
            block.probability[lane] = 1 / block.arms
        return longest

    def advance(self, block: Block, t: int) -> None:
        """Move the means on to round t."""

    def show(self, block: Block, t: int) -> None:
        """Put the request of round t before the policy, if requests have features."""

    def truths(self, block: Block) -> None:
        if block.arms <= FEW_ARMS:
            for lane in range(block.lanes):
                wide()
                block.truth[lane] = chosen(block, block.mean, lane)
        elif len(self.means) == 1:
            for lane in range(block.lanes):
                block.truth[lane] = self.means[0, np.uint64(block.arm[lane])]
        else:
            for lane in range(block.lanes):
                plain()
                block.truth[lane] = block.mean[block.arm[lane] * block.lanes + lane]

    def is_best(self, block: Block, lane: int) -> bool:
        return bool(block.truth[lane] == block.best[lane])

    def reward(self, block: Block, lane: int, mean: float, start: Any) -> float:
        """What the lane's arm pays, as the policy sees it."""
        rng = new_random((slot(block.key[lane] + start), slot(np.uint64(0)), True))
        if self.source.is_coin:
            u, block.luck[lane] = toss(load(block.luck, lane, (STEP, STEP)))
            reward = 1.0 if u < mean else 0.0
        else:
            reward = self.source.draw(mean, rng, block.problem[lane], block.arm[lane])
        return fma(self.sign, reward, self.offset)

    @outlined
    def pay(self, block: Block, t: int) -> None:
        self.truths(block)
        source, start = self.source, salt(t, REWARD)
        draw_normals(source.pays_normals, source, block, t, start)
        draw_counts(source.pays_counts, block, start)
        for lane in range(block.lanes):
            wide()
            mean = block.truth[lane]
            if source.pays_normals is not None or source.pays_counts is not None:
                block.reward[lane] *= self.sign
            else:
                block.reward[lane] = self.reward(block, lane, mean, start)
            block.regret[lane] = fma(self.sign, block.best[lane] - mean, block.regret[lane])
            block.best_pulls[lane] += 1.0 if self.is_best(block, lane) else 0.0
