"""Players for scores that change every round, and the choice of a player for a policy."""

import inspect
import math
from typing import Any

import numpy as np

from brazo.engine.block import Block, load
from brazo.engine.bounder import Bounder
from brazo.engine.loop_hints import wide
from brazo.engine.marks import outlined
from brazo.engine.players import (
    ANY_NOW,
    NAN_SCORE,
    Clairvoyant,
    Leaderboard,
    Player,
    Scheduled,
    Scoring,
    now_of,
    real,
)
from brazo.engine.primitives import lowest_bit, select, slot
from brazo.engine.random import HASTY, PATIENT, new_random, salt
from brazo.engine.ranking import (
    clear_offers,
    offer,
    offer_four,
    rank_offers,
)
from brazo.engine.surveyor import Surveyor
from brazo.engine.tails import TailSampler
from brazo.engine.tallies import ANY_ARM
from brazo.engine.weigher import Weigher


def claims(policy: Any, fact: str) -> bool:
    """A subclass may change the score, so it must make each claim anew."""
    return bool(vars(type(policy)).get(fact) and getattr(policy, fact))


class Scanner(Scoring):
    """For scores that change with time: every arm is scored in every round."""

    def __init__(self, policy: Any) -> None:
        super().__init__(policy)
        self.checks = not claims(policy, "always_defined")

    def start_round(self, block: Block, t: int) -> None:
        clear_offers(block)
        for lane in range(block.lanes):
            block.moment[lane] = self.policy.tick(now_of(block, lane, t))

    def inputs(self, block: Block, lane: int, arm: int) -> tuple[Any, Any]:
        summary = load(block.summary, arm * block.lanes + lane, self.digest(ANY_ARM))
        return summary, load(block.moment, lane, self.policy.tick(ANY_NOW))

    def shown_score(self, block: Block, t: int, arm: int) -> float:
        return self.evaluate(block, 0, arm)

    def evaluate(self, block: Block, lane: int, arm: int) -> float:
        return real(self.policy.score(*self.inputs(block, lane, arm)))

    def rank(self, block: Block, t: int) -> int:
        self.start_round(block, t)
        broken = 0
        last = block.arms - 1
        for a in range(0, block.arms, 4):
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            for lane in range(block.lanes):
                wide()
                s, u = self.evaluate(block, lane, a), self.evaluate(block, lane, b)
                v, w = self.evaluate(block, lane, c), self.evaluate(block, lane, d)
                offer_four(block, lane, (a, b, c, d), (s, u, v, w))
                if self.checks:
                    broken += math.isnan(s) | math.isnan(u) | math.isnan(v) | math.isnan(w)
        rank_offers(block, t)
        return NAN_SCORE * (broken > 0)


class Sampler(Scanner):
    """For random scores. The few draws that a rejection sampler declines are redone singly."""

    def draw(self, block: Block, lane: int, arm: int, start: Any, patient: bool) -> float:
        rng = new_random((slot(block.key[lane] + start), slot(np.uint64(0)), patient))
        summary, moment = self.inputs(block, lane, arm)
        score = real(self.policy.score(summary, moment, rng))
        return select(rng.declined[0] != 0, math.nan, score)

    @outlined
    def shown_score(self, block: Block, t: int, arm: int) -> float:
        return self.draw(block, 0, arm, salt(t, arm), PATIENT)

    def rank(self, block: Block, t: int) -> int:
        self.start_round(block, t)
        fault = 0
        for arm in range(block.arms):
            start, declined = salt(t, arm), 0
            for lane in range(block.lanes):
                wide()
                score = self.draw(block, lane, arm, start, HASTY)
                offer(block, lane, arm, score)
                declined |= math.isnan(score) << lane
            while declined:
                lane, declined = lowest_bit(declined), declined & (declined - 1)
                score = self.draw(block, lane, arm, start, PATIENT)
                offer(block, lane, arm, score)
                fault |= NAN_SCORE * math.isnan(score)
        rank_offers(block, t)
        return fault


def player_for(policy: Any) -> Player:
    if policy.clairvoyant:
        return Clairvoyant(policy)
    if policy.overrides("schedule"):
        return Scheduled(policy)
    if policy.overrides("weigh"):
        return Weigher(policy)
    if policy.surveys:
        return Surveyor(policy)
    if claims(policy, "rises"):
        return Bounder(policy)
    if claims(policy, "draws_posterior") and policy.many_arms:
        return TailSampler(policy)
    return (Leaderboard, Scanner, Sampler)[len(inspect.signature(policy.score).parameters) - 1](
        policy
    )
