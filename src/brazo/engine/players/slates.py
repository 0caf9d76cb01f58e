"""Players that fill several slots a round: with the top scores, in order."""

import math
from typing import Any

import numpy as np

from brazo.compiler.annotations import outlined
from brazo.compiler.columns import load
from brazo.compiler.layout import Layout
from brazo.compiler.loop_hints import plain, wide
from brazo.compiler.primitives import lowest_bit, select
from brazo.engine.block import Block
from brazo.engine.players.base import NAN_SCORE, real
from brazo.engine.players.ranking import clear_offers, offer, rank_offers
from brazo.engine.players.scanners import Sampler
from brazo.engine.players.surveying import next_survey
from brazo.engine.random.draws import EXPLORE, HASTY, PATIENT, mix, salt, unit
from brazo.engine.run_view import run_of
from brazo.engine.tallies import count_reward, view
from brazo.engine.views import Now

UNTRIED = np.finfo(float).max


class SlatePlayer(Sampler):
    """For scores that change with time. The policy's clock counts pulls, and not rounds."""

    def __init__(self, policy: Any, slots: int) -> None:
        super().__init__(policy)
        self.slots, self.opens = slots, bool(policy.tries_each_arm)

    def now(self, block: Block, lane: int, t: int) -> Now:
        return Now(max(t * self.slots, 1), block.arms, block.horizon[lane] * self.slots)

    def start_round(self, block: Block, t: int) -> None:
        for lane in range(block.lanes):
            block.moment[lane] = self.policy.tick(self.now(block, lane, t))

    def fill(self, block: Block, t: int, arm: int) -> None:
        for lane in range(block.lanes):
            wide()
            block.score[arm * block.lanes + lane] = self.evaluate(block, lane, arm)

    @outlined
    def choose(self, block: Block, t: int) -> int:
        lanes, broken = block.lanes, 0
        self.start_round(block, t)
        for arm in range(block.arms):
            self.fill(block, t, arm)
        for cell in range(block.arms * lanes):
            untried = self.opens & (block.pulls[cell] == 0)
            block.score[cell] = select(untried, UNTRIED, block.score[cell])
            broken += math.isnan(block.score[cell])
        for slot in range(0 if broken else self.slots):
            self.take_top(block, t, t * self.slots + slot)
            for lane in range(lanes):
                plain()
                block.slate[slot * lanes + lane] = block.leader[lane]
                block.score[block.leader[lane] * lanes + lane] = math.nan  # it is offered no more
        return NAN_SCORE * (broken > 0)

    def take_top(self, block: Block, t: int, pull: int) -> None:
        """A lane that explores sees all the arms that are left as tied."""
        for lane in range(block.lanes if self.explores else 0):
            luck = unit(mix(block.key[lane] + salt(pull, EXPLORE)))
            block.ties[lane] = luck < self.policy.explore(self.now(block, lane, t))
        clear_offers(block)
        for arm in range(block.arms):
            for lane in range(block.lanes):
                wide()
                score = block.score[arm * block.lanes + lane]
                levelled = self.explores & (block.ties[lane] != 0) & (score < UNTRIED)
                offer(block, lane, arm, select(levelled, 0.0, score))
        rank_offers(block, pull)

    @outlined
    def learn(self, block: Block, t: int, weight: float) -> int:
        for at in range(self.slots * block.lanes):
            plain()
            if not math.isnan(block.slate_reward[at]):
                lane, arm = at % block.lanes, block.slate[at]
                block.arm[lane], block.reward[lane] = arm, block.slate_reward[at]
                tally = count_reward(block, self.policy.family, lane)
                self.keep(block, lane, arm, self.digest(view(block, self.policy, lane, arm, tally)))
        return 0


class RandomSlatePlayer(SlatePlayer):
    def fill(self, block: Block, t: int, arm: int) -> None:
        start, declined = salt(t, arm), 0
        for lane in range(block.lanes):
            wide()
            score = block.score[arm * block.lanes + lane] = self.draw(
                block, lane, arm, start, HASTY
            )
            declined |= math.isnan(score) << lane
        while declined:
            lane, declined = lowest_bit(declined), declined & (declined - 1)
            block.score[arm * block.lanes + lane] = self.draw(block, lane, arm, start, PATIENT)


class SteadySlatePlayer(SlatePlayer):
    """For scores that change only when their arm is pulled."""

    def digest(self, arm: Any) -> float:
        return real(self.policy.score(self.policy.summarise(arm)))

    def evaluate(self, block: Block, lane: int, arm: int) -> float:
        return real(load(block.summary, arm * block.lanes + lane, 0.0))


class SurveySlatePlayer(SteadySlatePlayer):
    layout = Layout(0)

    def start_round(self, block: Block, t: int) -> None:
        due = False
        for lane in range(block.lanes):
            if block.survey_at[lane] <= t:
                found = self.policy.survey(run_of(block, self, lane), self.now(block, lane, t))
                block.shared[lane] = float(found[0]), float(found[1]), float(found[2])
                block.survey_at[lane], due = next_survey(self.policy, block.horizon[lane], t), True
        if due:
            self.refresh(block)


class ClairvoyantSlatePlayer(SlatePlayer):
    def evaluate(self, block: Block, lane: int, arm: int) -> float:
        return real(self.policy.family.sign * block.mean[arm * block.lanes + lane])


class RotatingSlatePlayer(SlatePlayer):
    """Round-robin: the arms whose turn comes soonest."""

    def evaluate(self, block: Block, lane: int, arm: int) -> float:
        turn = load(block.moment, lane, 0)
        return real(-((arm - turn) % block.arms))

    def start_round(self, block: Block, t: int) -> None:
        for lane in range(block.lanes):
            block.moment[lane] = t * self.slots
