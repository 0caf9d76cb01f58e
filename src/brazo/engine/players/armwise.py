"""Plays an `Armwise` policy in all lanes at once. It chooses as `WeightPlayer` would."""

import math
from typing import Any

from brazo.compiler.annotations import outlined
from brazo.compiler.columns import load
from brazo.compiler.layout import Layout
from brazo.compiler.loop_hints import plain, wide
from brazo.compiler.primitives import select
from brazo.engine.block import NEVER, Block
from brazo.engine.players.base import BAD_WEIGHTS, Scoring, now_of
from brazo.engine.random.draws import TIE, mix, salt, unit
from brazo.engine.run_view import run_across
from brazo.engine.tallies import count_reward

NOTHING_POOLED = (0.0, 0.0, 0.0, 0.0)


class ArmwisePlayer(Scoring):
    """`moment` has what was pooled, `score` the weights, and `runner_up` their total.

    `ties[0]` is set while `leader` holds choices that are settled for good.
    """

    def __init__(self, policy: Any) -> None:
        super().__init__(policy)
        self.layout = Layout(policy.memory)
        self.memory = self.layout.size

    def digest(self, arm: Any) -> Any:
        return self.policy._summary(arm)

    def shown_score(self, block: Block, t: int, arm: int) -> float:
        return float(block.score[arm] / block.runner_up[0])

    @outlined
    def start(self, block: Block) -> None:
        if block.survey_at[0] == 0:  # as the runs were seated
            block.survey_at[0], block.ties[0] = NEVER, 0
            for word in range(self.memory * block.lanes):
                plain()
                block.spare[word] = 0.0

    def after_refresh(self, block: Block) -> int:
        block.ties[0] = 0
        return 0

    def pooled(self, block: Block, lane: int) -> Any:
        return load(block.moment, lane, NOTHING_POOLED)

    def summary(self, block: Block, lane: int, arm: int) -> Any:
        return load(block.summary, arm * block.lanes + lane, self.blank_digest())

    def pool(self, block: Block, t: int) -> bool:
        """Returns whether no run needed it."""
        policy, again = self.policy, 0
        for lane in range(block.lanes):
            wide()
            block.moment[lane], more = policy._begin(
                run_across(block, self, lane), now_of(block, lane, t)
            )
            again += more
        settled = not again
        while again:
            for arm in range(block.arms):
                for lane in range(block.lanes):
                    wide()
                    run, summary = run_across(block, self, lane), self.summary(block, lane, arm)
                    block.moment[lane] = policy._pool(self.pooled(block, lane), run, arm, summary)
            again = 0
            for lane in range(block.lanes):
                wide()
                run, now = run_across(block, self, lane), now_of(block, lane, t)
                block.moment[lane], more = policy._review(self.pooled(block, lane), run, now)
                again += more
        return settled

    def weigh(self, block: Block, t: int) -> None:
        policy, lanes = self.policy, block.lanes
        for lane in range(lanes):
            wide()
            block.top[lane], block.runner_up[lane] = -math.inf, 0.0
        for arm in range(block.arms):
            for lane in range(lanes):
                wide()
                run, summary = run_across(block, self, lane), self.summary(block, lane, arm)
                score = policy._rate(
                    self.pooled(block, lane), run, arm, summary, now_of(block, lane, t)
                )
                block.score[arm * lanes + lane] = score
                if policy._plays_top:
                    top = block.top[lane]
                    block.top[lane] = select((score > top) | math.isnan(score), score, top) + 0.0
                else:
                    block.runner_up[lane] += score
        for arm in range(block.arms if policy._plays_top else 0):
            for lane in range(lanes):
                wide()
                weight = select(block.score[arm * lanes + lane] == block.top[lane], 1.0, 0.0)
                block.score[arm * lanes + lane] = weight
                block.runner_up[lane] += weight
        if policy._mixes:
            self.mix_evenly(block, t)

    def mix_evenly(self, block: Block, t: int) -> None:
        lanes = block.lanes
        for lane in range(lanes):
            wide()
            share = self.policy._even_share(now_of(block, lane, t))
            block.top[lane] = (1 - share) / block.runner_up[lane]
            block.held_score[lane], block.runner_up[lane] = share / block.arms, 0.0
        for arm in range(block.arms):
            for lane in range(lanes):
                wide()
                weight = block.score[arm * lanes + lane] * block.top[lane] + block.held_score[lane]
                block.score[arm * lanes + lane] = weight
                block.runner_up[lane] += weight

    @outlined
    def choose(self, block: Block, t: int) -> int:
        self.start(block)
        if block.ties[0]:
            for lane in range(block.lanes):
                block.arm[lane] = block.leader[lane]
            return 0
        block.ties[0] = self.pool(block, t)
        self.weigh(block, t)
        lanes, start, broken = block.lanes, salt(t, TIE), 0
        for lane in range(lanes):
            wide()
            total = block.runner_up[lane]
            broken += (not (total > 0) & (total < math.inf)) & (block.due[lane] != NEVER)
            block.top[lane] = unit(mix(block.key[lane] + start)) * total
            block.held_score[lane], block.arm[lane] = 0.0, 0
        for arm in range(block.arms):
            for lane in range(lanes):
                wide()
                weight, passed = block.score[arm * lanes + lane], block.held_score[lane]
                reached = (weight > 0) & (passed <= block.top[lane])
                block.arm[lane] += (arm - block.arm[lane]) & -int(reached)
                block.probability[lane] = select(reached, weight, block.probability[lane]) + 0.0
                block.held_score[lane] = passed + weight
        for lane in range(lanes):
            wide()
            block.probability[lane] /= block.runner_up[lane]
            block.leader[lane] = block.arm[lane]
        return BAD_WEIGHTS * (broken > 0)

    learn_summary = Scoring.learn

    @outlined
    def learn(self, block: Block, t: int, weight: float) -> int:
        self.start(block)
        if weight == 0:
            return 0
        if self.policy._summarises:
            self.learn_summary(block, t, weight)
        for lane in range(0 if self.policy._summarises else block.lanes):
            plain()
            count_reward(block, self.policy.family, lane)
        for arm in range(block.arms if self.policy._ages else 0):
            for lane in range(block.lanes):
                wide()
                self.policy._age(run_across(block, self, lane), arm)
        for lane in range(block.lanes):
            wide()
            run = run_across(block, self, lane)
            self.policy._take(run, block.arm[lane], block.reward[lane], block.probability[lane])
        return 0
