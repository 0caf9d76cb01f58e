"""The player for policies that give every arm a weight. It takes one run at a time."""

import math
from typing import Any

import numpy as np

from brazo._base.errors import PolicyError
from brazo.compiler.annotations import outlined
from brazo.compiler.columns import as_array
from brazo.compiler.layout import Layout
from brazo.compiler.primitives import slot
from brazo.engine.block import NEVER, Block
from brazo.engine.players.base import BAD_WEIGHTS, STOPPED, Player, now_of
from brazo.engine.random.draws import TIE, WEIGH, mix, new_random, salt, unit
from brazo.engine.run_view import run_of
from brazo.engine.tallies import count_reward


class WeightPlayer(Player):
    def __init__(self, policy: Any) -> None:
        super().__init__(policy)
        self.layout = Layout(policy.memory)
        self.memory = self.layout.size

    def shown_score(self, block: Block, t: int, arm: int) -> float:
        weights = as_array(block.score, 0, block.arms)
        return float(weights[arm] / weights.sum())

    def start(self, block: Block) -> None:
        for lane in range(block.lanes):
            if block.survey_at[lane] == 0:  # as the run was seated
                memory = as_array(block.spare, lane * self.memory, self.memory)
                memory[self.policy.context_words :] = 0.0
                block.survey_at[lane] = NEVER

    @outlined
    def choose(self, block: Block, t: int) -> int:
        self.start(block)
        weights = as_array(block.score, 0, block.arms)
        for lane in range(block.lanes):
            if block.due[lane] == NEVER:
                continue
            weights[:] = 0.0
            rng = new_random((slot(block.key[lane] + salt(t, WEIGH)), slot(np.uint64(0)), True))
            run = run_of(block, self, lane)
            self.policy.weigh(run, now_of(block, lane, t), rng, weights)
            total = lowest = 0.0
            for weight in weights:
                total, lowest = total + weight, min(lowest, weight)
            if lowest < 0 or not 0 < total < math.inf:
                return BAD_WEIGHTS
            target, passed, arm = unit(mix(block.key[lane] + salt(t, TIE))) * total, 0.0, 0
            for k in range(block.arms):
                if weights[k] > 0 and passed <= target:
                    arm, passed = k, passed + weights[k]
            block.arm[lane], block.probability[lane] = arm, weights[arm] / total
        return 0

    @outlined
    def learn(self, block: Block, t: int, weight: float) -> int:
        self.start(block)
        family, stopped = self.policy.family, 0
        for lane in range(block.lanes):
            if block.due[lane] == NEVER or weight == 0:
                continue
            arm, reward = block.arm[lane], block.reward[lane]
            count_reward(block, family, lane)
            run = run_of(block, self, lane)
            self.policy.learn(run, arm, reward, block.probability[lane])
            block.verdict[lane] = self.policy.conclude(run, now_of(block, lane, t + 1))
            if self.policy.users_own and not -1 <= block.verdict[lane] < block.arms:
                raise PolicyError("conclude() returned neither -1 nor an arm; arms count from 0")
            stopped |= STOPPED * (block.verdict[lane] >= 0)
        return stopped


class ContextPlayer(WeightPlayer):
    def predict(self, block: Block) -> None:
        self.start(block)
        self.policy.model.predict(run_of(block, self, 0).memory)

    def fade(self, block: Block, kept: float) -> None:
        self.start(block)
        self.policy.model.fade(run_of(block, self, 0).memory, kept)

    def odds(self, block: Block, t: int) -> None:
        """Leave the weights' expected values in `block.score`, for a block of one lane."""
        self.start(block)
        weights = as_array(block.score, 0, block.arms)
        weights[:] = 0.0
        rng = new_random((slot(block.key[0] + salt(t, WEIGH)), slot(np.uint64(0)), True))
        run = run_of(block, self, 0)
        self.policy.odds(run, now_of(block, 0, t), rng, weights)
