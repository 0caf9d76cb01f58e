"""The ways to run a policy on a block. Each policy gets the cheapest that its methods allow.

A player has four steps. `refresh` digests every arm anew, `choose` fills `block.arm`, `learn`
takes in `block.reward`, and `flush` completes the tallies. Each returns one of FAULTS, or 0.
"""

import inspect
import math
from typing import Any

import numpy as np

from brazo.engine.block import MAX_LANES, Block, load, open_block
from brazo.engine.loop_hints import WIDTH, plain, wide
from brazo.engine.marks import Compiled, outlined
from brazo.engine.primitives import larger, lowest_bit, select, slot
from brazo.engine.random import EXPLORE, LEADER, mix, new_random, salt, unit
from brazo.engine.ranking import clear_offers, offer, offer_first, offer_four, rank_offers, rank_one_lane
from brazo.engine.tallies import ANY_ARM, NO_TALLY, add_reward, read_tally, view, write_tally
from brazo.engine.views import Arm, Now

CHOOSE, LEARN, REFRESH, FLUSH = range(4)
NAN_SCORE, NO_SUCH_ARM, BAD_EXPLORATION = 1, 2, 4
RAISED = -1
FAULTS = {
    NAN_SCORE: "score() returned NaN. Look for 0 / 0, or the root or log of a negative number",
    NO_SUCH_ARM: "schedule() returned an arm that does not exist; arms count from 0",
    BAD_EXPLORATION: "explore() returned a probability outside 0 to 1",
}
HASTY, PATIENT = np.False_, np.True_  # plain booleans would compile their callee twice
ANY_NOW = Now(1, 1, 1.0)


def now_of(block: Block, lane: int, t: int) -> Now:
    return Now(t, block.arms, block.horizon[lane])


def padded(count: int) -> int:
    """Rounded up to whole vectors: scoring a few stale cells beats finishing one at a time."""
    return (count + WIDTH - 1) & -WIDTH if count > 2 else count


class Player(Compiled):
    """Keeps the tallies and nothing else."""

    def __init__(self, policy: Any) -> None:
        self.policy = policy
        self.explores = policy.overrides("explore")

    def main(self, step: int, t: int, address: int, row: int, lanes: int, arms: int) -> int:
        block = open_block(address, row, min(lanes, MAX_LANES), arms)
        if step == CHOOSE:
            return self.choose(block, t)
        if step == LEARN:
            return self.learn(block)
        if step == REFRESH:
            return self.refresh(block)
        self.flush(block)
        return 0

    def refresh(self, block: Block) -> int:
        return 0

    def flush(self, block: Block) -> None:
        """Bring the cell columns up to date, for others to read."""

    def choose(self, block: Block, t: int) -> int:
        raise NotImplementedError

    @outlined
    def learn(self, block: Block) -> int:
        for lane in range(block.lanes):
            block.pulls[block.arm[lane] * block.lanes + lane] += 1
        return 0


class Clairvoyant(Player):
    def choose(self, block: Block, t: int) -> int:
        for lane in range(block.lanes):
            block.arm[lane] = block.best_arm[lane]
        return 0


class Scheduled(Player):
    @outlined
    def choose(self, block: Block, t: int) -> int:
        lost = False
        for lane in range(block.lanes):
            block.arm[lane] = self.policy.schedule(now_of(block, lane, t))
            lost |= (block.arm[lane] < 0) | (block.arm[lane] >= block.arms)
        return NO_SUCH_ARM * lost


class Scoring(Player):
    """Plays the top score, except when the policy explores."""

    def digest(self, arm: Arm) -> Any:
        return self.policy.summarise(arm)

    def keep(self, block: Block, lane: int, arm: int, digest: Any) -> None:
        block.summary[arm * block.lanes + lane] = digest

    @outlined
    def refresh(self, block: Block) -> int:
        family = self.policy.family
        for arm in range(block.arms):
            for lane in range(block.lanes):
                plain()
                tally = read_tally(block, family, arm * block.lanes + lane)
                self.keep(block, lane, arm, self.digest(view(block, family, lane, arm, tally)))
        return self.after_refresh(block)

    @outlined
    def learn(self, block: Block) -> int:
        # Gather, compute, scatter: apart, the middle loop vectorises without gather instructions.
        self.gather(block)
        family, fault = self.policy.family, 0
        for lane in range(block.lanes):
            wide()
            tally = add_reward(family, load(block.last_tally, lane, NO_TALLY), block.reward[lane])
            digest = self.digest(view(block, family, lane, block.arm[lane], tally))
            block.last_tally[lane], block.last_summary[lane] = tally, digest
            block.last_arm[lane] = block.arm[lane]
            fault |= self.after_pull(block, lane, digest)
        self.scatter(block)
        return fault

    def take(self, block: Block, lane: int) -> None:
        cell = block.arm[lane] * block.lanes + lane
        block.last_tally[lane] = read_tally(block, self.policy.family, cell)

    def put_back(self, block: Block, lane: int) -> None:
        arm, tally = block.last_arm[lane], load(block.last_tally, lane, NO_TALLY)
        write_tally(block, self.policy.family, arm * block.lanes + lane, tally)
        self.keep(block, lane, arm, load(block.last_summary, lane, self.digest(ANY_ARM)))

    def gather(self, block: Block) -> None:
        for lane in range(block.lanes):
            self.take(block, lane)

    def scatter(self, block: Block) -> None:
        for lane in range(block.lanes):
            self.put_back(block, lane)

    def after_refresh(self, block: Block) -> int:
        return 0

    def after_pull(self, block: Block, lane: int, digest: Any) -> int:
        return 0

    def rank(self, block: Block, t: int) -> int:
        raise NotImplementedError

    def exploration(self, block: Block, lane: int, t: int) -> float:
        return float(self.policy.explore(now_of(block, lane, t))) if self.explores else 0.0

    @outlined
    def choose(self, block: Block, t: int) -> int:
        fault = self.rank(block, t)
        start, improper = salt(t, EXPLORE), False
        for lane in range(block.lanes):
            wide()
            share, u = self.exploration(block, lane, t), unit(mix(block.key[lane] + start))
            improper |= not (share >= 0) & (share <= 1)
            # Given that u < share, u / share is uniform too.
            anywhere = np.int32(min(u * (block.arms / share), block.arms - 1.0))
            block.arm[lane] = anywhere if self.explores and u < share else block.leader[lane]
        return fault | BAD_EXPLORATION * improper


class Leaderboard(Scoring):
    """For scores that change only when their arm is pulled: most rounds rank nothing."""

    def digest(self, arm: Arm) -> float:
        return float(self.policy.score(self.policy.summarise(arm)))

    def keep(self, block: Block, lane: int, arm: int, digest: float) -> None:
        block.score[lane * block.arms + arm] = digest

    def gather(self, block: Block) -> None:
        moved = 0
        for lane in range(block.lanes):
            wide()
            moved |= (block.arm[lane] != block.last_arm[lane]) << lane
        while moved:
            self.put_back(block, lowest_bit(moved))
            self.take(block, lowest_bit(moved))
            moved &= moved - 1

    def scatter(self, block: Block) -> None:
        """Most lanes will play the same arm again, so it stays in the lane."""

    def flush(self, block: Block) -> None:
        for lane in range(block.lanes):
            plain()
            self.put_back(block, lane)

    def after_refresh(self, block: Block) -> int:
        for lane in range(block.lanes):
            plain()
            block.runner_up[lane] = math.inf
            block.last_summary[lane] = block.score[lane * block.arms + block.last_arm[lane]]
        fault = 0
        for cell in range(block.arms * block.lanes):
            plain()
            fault |= NAN_SCORE * math.isnan(block.score[cell])
        return fault

    def after_pull(self, block: Block, lane: int, digest: float) -> int:
        led = block.arm[lane] == block.leader[lane]
        top, runner_up = block.top[lane], block.runner_up[lane]
        # Adding zero keeps LLVM from making masked stores of these, which are slow on AMD.
        block.top[lane] = select(led, digest, top) + 0.0
        block.runner_up[lane] = select(led, runner_up, larger(runner_up, digest)) + 0.0
        return NAN_SCORE * math.isnan(digest)

    def rank(self, block: Block, t: int) -> int:
        unsure = 0
        for lane in range(block.lanes):
            wide()
            needed = self.exploration(block, lane, t) < 1
            unsure |= (needed & (block.top[lane] <= block.runner_up[lane])) << lane
        while unsure:
            self.put_back(block, lowest_bit(unsure))
            rank_one_lane(block, lowest_bit(unsure), t)
            unsure &= unsure - 1
        return 0


class Scanner(Scoring):
    """For scores that change with time: every arm is scored in every round."""

    def start_round(self, block: Block, t: int) -> None:
        clear_offers(block)
        for lane in range(block.lanes):
            block.moment[lane] = self.policy.tick(now_of(block, lane, t))

    def inputs(self, block: Block, lane: int, arm: int) -> tuple[Any, Any]:
        summary = load(block.summary, arm * block.lanes + lane, self.digest(ANY_ARM))
        return summary, load(block.moment, lane, self.policy.tick(ANY_NOW))

    def evaluate(self, block: Block, lane: int, arm: int) -> float:
        return float(self.policy.score(*self.inputs(block, lane, arm)))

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
        score = float(self.policy.score(inputs[0], inputs[1], rng))
        return select(rng.declined[0] != 0, math.nan, score)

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
    inputs = len(inspect.signature(policy.score).parameters)
    if inputs > 1 and screen and policy.overrides("may_reach"):
        return (Screener if inputs == 2 else ScreenedSampler)(policy)
    return (Leaderboard, Scanner, Sampler)[inputs - 1](policy)
