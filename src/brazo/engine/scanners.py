"""Players for scores that change every round, and the choice of a player for a policy."""

import inspect
import math
from typing import Any

import numpy as np

from brazo.engine.block import MAX_LANES, Block, load
from brazo.engine.loop_hints import WIDTH, plain, wide
from brazo.engine.marks import outlined
from brazo.engine.players import (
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
from brazo.engine.random import LEADER, new_random, salt
from brazo.engine.ranking import (
    clear_offers,
    offer,
    offer_first,
    offer_four,
    rank_offers,
)
from brazo.engine.surveyor import Surveyor
from brazo.engine.tallies import ANY_ARM
from brazo.engine.views import Now
from brazo.engine.weigher import Weigher

HASTY: Any = np.False_  # plain booleans would compile their callee twice
PATIENT: Any = np.True_
ANY_NOW = Now(1, 1, 1.0)


def padded(count: int) -> int:
    """Rounded up to whole vectors: scoring a few stale cells beats finishing one at a time."""
    return (count + WIDTH - 1) & -WIDTH if count > 2 else count


class Scanner(Scoring):
    """For scores that change with time: every arm is scored in every round."""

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
                s, u = self.evaluate(block, lane, a), self.evaluate(block, lane, b)
                v, w = self.evaluate(block, lane, c), self.evaluate(block, lane, d)
                offer_four(block, lane, (a, b, c, d), (s, u, v, w))
                broken += math.isnan(s) | math.isnan(u) | math.isnan(v) | math.isnan(w)
        rank_offers(block, t)
        return NAN_SCORE * (broken > 0)


class TwoPass(Scanner):
    """A quick pass over all cells leaves a few undecided, for a thorough one."""

    def before_quick(self, block: Block, t: int) -> int:
        return 0

    def quick(self, block: Block, lane: int, arm: int, stream: Any) -> bool:
        """Deal with one cell, or return True to leave it undecided."""
        raise NotImplementedError

    def hold(self, block: Block, t: int, i: int, lane: int, arm: int) -> None:
        block.held_summary[i], block.held_moment[i] = self.inputs(block, lane, arm)
        block.stream[i] = block.key[lane] + salt(t, arm)

    def held(self, block: Block, i: int) -> tuple[Any, Any]:
        summary = load(block.held_summary, i, self.digest(ANY_ARM))
        return summary, load(block.held_moment, i, self.policy.tick(ANY_NOW))

    def thorough(self, block: Block, count: int) -> None:
        """Fill `held_score` for the first `count` held cells."""
        raise NotImplementedError

    def settle(self, block: Block, t: int, first: int, count: int) -> int:
        """Score up to 64 undecided cells, packed into lanes."""
        for i in range(count):
            plain()
            self.hold(block, t, i, block.undecided[first + i] & 63, block.undecided[first + i] >> 6)
        self.thorough(block, count)
        fault = 0
        for i in range(count):
            plain()
            entry = block.undecided[first + i]
            offer(block, entry & 63, entry >> 6, block.held_score[i])
            fault |= NAN_SCORE * math.isnan(block.held_score[i])
        return fault

    def rank(self, block: Block, t: int) -> int:
        self.start_round(block, t)
        fault, count = self.before_quick(block, t), 0
        for arm in range(block.arms):
            start, undecided = salt(t, arm), 0
            for lane in range(block.lanes):
                wide()
                undecided |= self.quick(block, lane, arm, block.key[lane] + start) << lane
            while undecided:
                block.undecided[count] = arm << 6 | lowest_bit(undecided)
                count, undecided = count + 1, undecided & (undecided - 1)
        for first in range(0, count, MAX_LANES):
            fault |= self.settle(block, t, first, min(MAX_LANES, count - first))
        rank_offers(block, t)
        return fault


class Sampler(TwoPass):
    """For random scores. Undecided cells are those where a rejection sampler declined."""

    def draw(self, inputs: tuple[Any, ...], stream: Any, patient: bool) -> float:
        rng = new_random((slot(stream), slot(np.uint64(0)), patient))
        score = real(self.policy.score(inputs[0], inputs[1], rng))
        return select(rng.declined[0] != 0, math.nan, score)

    def shown_score(self, block: Block, t: int, arm: int) -> float:
        return self.draw(self.inputs(block, 0, arm), block.key[0] + salt(t, arm), PATIENT)

    def quick(self, block: Block, lane: int, arm: int, stream: Any) -> bool:
        score = self.draw(self.inputs(block, lane, arm), stream, HASTY)
        offer(block, lane, arm, score)
        return math.isnan(score)

    def thorough(self, block: Block, count: int) -> None:
        for i in range(count):
            plain()
            block.held_score[i] = self.draw(self.held(block, i), block.stream[i], PATIENT)


class Screener(TwoPass):
    """For costly scores. Undecided cells are those that may reach the last-played arm's."""

    def bar_of(self, bars: Any, lane: int) -> Any:
        return load(bars, lane, self.policy.bar(0.5))

    def after_refresh(self, block: Block) -> int:
        for lane in range(block.lanes):
            plain()
            block.last_arm[lane] = block.leader[lane]
            block.last_summary[lane] = self.inputs(block, lane, block.leader[lane])[0]
        return 0

    def before_quick(self, block: Block, t: int) -> int:
        for lane in range(block.lanes):
            block.held_summary[lane] = load(block.last_summary, lane, self.digest(ANY_ARM))
            block.held_moment[lane] = load(block.moment, lane, self.policy.tick(ANY_NOW))
            self.hold_leader(block, t, lane)
        self.thorough(block, block.lanes)
        broken = 0
        for lane in range(block.lanes):
            wide()
            block.bar[lane] = self.policy.bar(block.held_score[lane])
            broken += math.isnan(block.held_score[lane])
        offer_first(block, block.last_arm, block.held_score)
        return NAN_SCORE * (broken > 0)

    def hold_leader(self, block: Block, t: int, lane: int) -> None:
        pass

    def quick(self, block: Block, lane: int, arm: int, stream: Any) -> bool:
        summary, moment = self.inputs(block, lane, arm)
        rival = self.policy.may_reach(summary, moment, self.bar_of(block.bar, lane))
        return bool(rival & (arm != block.last_arm[lane]))

    @outlined
    def thorough(self, block: Block, count: int) -> None:
        for i in range(padded(count)):
            wide()
            block.held_score[i] = self.policy.score(*self.held(block, i))


class ScreenedSampler(Screener):
    """For random scores on many arms: most are only shown to fall short of the leader's draw."""

    def hold(self, block: Block, t: int, i: int, lane: int, arm: int) -> None:
        block.held_summary[i], block.held_moment[i] = self.inputs(block, lane, arm)
        block.stream[i] = block.key[lane] + salt(t, arm)
        block.held_bar[i] = self.bar_of(block.bar, lane)

    def shown_score(self, block: Block, t: int, arm: int) -> float:
        rng = new_random((slot(block.key[0] + salt(t, arm)), slot(np.uint64(0)), PATIENT))
        summary, moment = self.inputs(block, 0, arm)
        return real(self.policy.score(summary, moment, rng))

    def hold_leader(self, block: Block, t: int, lane: int) -> None:
        block.stream[lane] = block.key[lane] + salt(t, LEADER)
        block.held_bar[lane] = self.policy.bar(-math.inf)

    def quick(self, block: Block, lane: int, arm: int, stream: Any) -> bool:
        summary, moment = self.inputs(block, lane, arm)
        rng = new_random((slot(stream), slot(np.uint64(0)), HASTY))
        rival = self.policy.may_reach(summary, moment, self.bar_of(block.bar, lane), rng)
        return bool(rival & (arm != block.last_arm[lane]))

    def draw(self, block: Block, i: int, patient: bool) -> float:
        rng = new_random((slot(block.stream[i]), slot(np.uint64(0)), patient))
        summary, moment = self.held(block, i)
        score = self.policy.score_above(summary, moment, self.bar_of(block.held_bar, i), rng)
        return select(rng.declined[0] != 0, math.nan, score)

    @outlined
    def thorough(self, block: Block, count: int) -> None:
        for i in range(padded(count)):
            wide()
            block.held_score[i] = self.draw(block, i, HASTY)
        for i in range(count):
            plain()
            if math.isnan(block.held_score[i]):
                block.held_score[i] = self.draw(block, i, PATIENT)


def player_for(policy: Any, *, screen: bool = True) -> Player:
    if policy.clairvoyant:
        return Clairvoyant(policy)
    if policy.overrides("schedule"):
        return Scheduled(policy)
    if policy.overrides("weigh"):
        return Weigher(policy)
    if policy.surveys:
        return Surveyor(policy)
    inputs = len(inspect.signature(policy.score).parameters)
    if inputs > 1 and screen and policy.overrides("may_reach"):
        return (Screener if inputs == 2 else ScreenedSampler)(policy)
    return (Leaderboard, Scanner, Sampler)[inputs - 1](policy)
