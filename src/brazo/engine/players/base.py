"""The ways to run a policy on a block. Each policy gets the cheapest that its methods allow.

A player has four steps. `refresh` digests every arm anew, `choose` fills `block.arm`, `learn`
takes in `block.reward` (or only notes the pull), and `flush` completes the tallies.
Each returns one of FAULTS, or 0.
"""

import math
from typing import Any

from brazo._base.errors import PolicyError
from brazo.compiler.annotations import Compiled, outlined
from brazo.compiler.columns import copy, load
from brazo.compiler.loop_hints import in_eights, plain, wide
from brazo.compiler.primitives import blank_result, larger, lowest_bit, select
from brazo.compiler.tail_filter import top_bits
from brazo.engine.block import Block, open_block
from brazo.engine.players.ranking import (
    rank_one_lane,
)
from brazo.engine.random.draws import EXPLORE, pick, salt
from brazo.engine.tallies import (
    ANY_ARM,
    FEW_ARMS,
    NO_TALLY,
    ONE_PULL,
    Tally,
    add_reward,
    chosen,
    count_reward,
    read_tally,
    view,
    write_tally,
)
from brazo.engine.views import Arm, Now

CHOOSE, LEARN, NOTE, REFRESH, FLUSH = range(5)
NAN_SCORE, BAD_EXPLORATION, BAD_WEIGHTS = 1, 2, 4
STOPPED = 16  # no fault: a run has reached its verdict
FAULTS = {
    BAD_WEIGHTS: "weigh() left weights that are negative, not finite or all 0",
    NAN_SCORE: "score() returned NaN. Look for 0 / 0, or the root or log of a negative number",
    BAD_EXPLORATION: "explore() returned a probability outside 0 to 1",
}
ANY_NOW = Now(1, 1, 1.0)


def now_of(block: Block, lane: int, t: int) -> Now:
    return Now(t, block.arms, block.horizon[lane])


def real(score: float) -> float:
    return score * 1.0  # numba's float() refuses a boolean


def _explores(block: Block, lane: int, start: Any, share: float) -> bool:
    return bool(top_bits(block.key[lane] + start, 0) < share * 2.0**31)


class Player(Compiled):
    """Keeps the tallies and nothing else."""

    memory = 0  # words of the block's spare memory for each lane
    compile_time = 1  # against other players'

    def __init__(self, policy: Any) -> None:
        self.policy = policy
        self.explores = policy.overrides("explore")

    def main(self, step: int, t: int, address: int, row: int, lanes: int, arms: int) -> int:
        block = open_block(address, row, lanes, arms)
        if step == CHOOSE:
            return self.choose(block, t)
        if step in (LEARN, NOTE):
            return self.learn(block, t, 1.0 * (step == LEARN))
        if step == REFRESH:
            return self.refresh(block)
        self.flush(block)
        return 0

    def call(self, arguments: tuple[int, ...]) -> int:
        """As a Kernel is called, for a loop that the player is compiled into."""
        return self.main(*arguments)

    def refresh(self, block: Block) -> int:
        return 0

    def restore(self, block: Block) -> int:
        """Digest every arm anew, after its tallies were set from outside."""
        return 0

    def exploration(self, block: Block, lane: int, t: int) -> float:
        return 0.0

    def odds(self, block: Block, t: int) -> None:
        """Only a ContextPlayer has them."""

    def predict(self, block: Block) -> None:
        """Only a ContextPlayer does."""

    def fade(self, block: Block, kept: float) -> None:
        """Only a ContextPlayer does."""

    def shown_score(self, block: Block, t: int, arm: int) -> float:
        """An arm's score in the round just chosen, in a block of one lane."""
        return math.nan

    def flush(self, block: Block) -> None:
        """Bring the cell columns up to date, for others to read."""

    def choose(self, block: Block, t: int) -> int:
        raise NotImplementedError

    @outlined
    def learn(self, block: Block, t: int, weight: float) -> int:
        for lane in range(block.lanes if weight else 0):
            count_reward(block, self.policy.family, lane)
        return 0


class Clairvoyant(Player):
    def choose(self, block: Block, t: int) -> int:
        for lane in range(block.lanes):
            block.arm[lane] = block.best_arm[lane]
        return 0


class Scheduled(Player):
    def shown_score(self, block: Block, t: int, arm: int) -> float:
        return 1.0 if arm == block.arm[0] else 0.0

    @outlined
    def choose(self, block: Block, t: int) -> int:
        lost = False
        for lane in range(block.lanes):
            block.arm[lane] = self.policy.schedule(now_of(block, lane, t))
            lost |= (block.arm[lane] < 0) | (block.arm[lane] >= block.arms)
        if lost:  # not a fault, as a caller may use the arm before it looks for one
            raise PolicyError("schedule() returned an arm that does not exist; arms count from 0")
        return 0


class Scoring(Player):
    """Plays the top score, except when the policy explores."""

    def digest(self, arm: Arm) -> Any:
        return self.policy.summarise(arm)

    def blank_digest(self) -> Any:
        return blank_result(self.digest, ANY_ARM)

    def digest_cell(self, block: Block, lane: int, arm: int) -> Any:
        tally = read_tally(block, self.policy.family, arm * block.lanes + lane)
        return self.digest(view(block, self.policy, lane, arm, self.as_tried(tally)))

    def as_tried(self, tally: Tally) -> Tally:
        """A user's policy may count on each arm having a pull, as no other arm's score is used."""
        hidden = self.policy.users_own and self.policy.tries_each_arm and tally[0] == 0
        return ONE_PULL if hidden else tally

    def keep(self, block: Block, lane: int, arm: int, digest: Any) -> None:
        block.summary[arm * block.lanes + lane] = digest

    @outlined
    def refresh(self, block: Block) -> int:
        for arm in range(block.arms):
            for lane in range(block.lanes):
                plain()
                self.keep(block, lane, arm, self.digest_cell(block, lane, arm))
        return self.after_refresh(block)

    restore = refresh

    @outlined
    def learn(self, block: Block, t: int, weight: float) -> int:
        # Gather, compute, scatter: apart, the middle loop vectorises without gather instructions.
        self.gather(block)
        family, fault = self.policy.family, 0
        weight = weight if self.policy.counts_pending else 1.0
        for lane in range(block.lanes):
            wide()
            tally = add_reward(
                family, load(block.last_tally, lane, NO_TALLY), block.reward[lane], weight
            )
            shown = self.as_tried(tally) if self.policy.counts_pending else tally
            digest = self.digest(view(block, self.policy, lane, block.arm[lane], shown))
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
        self.keep(block, lane, arm, load(block.last_summary, lane, self.blank_digest()))

    def gather(self, block: Block) -> None:
        if block.arms > FEW_ARMS or not self.policy.family.binary:
            for lane in range(block.lanes):
                self.take(block, lane)
            return
        for lane in range(block.lanes):
            wide()
            block.last_tally[lane] = (
                chosen(block, block.pulls, lane),
                chosen(block, block.total, lane),
                0.0,
            )

    def scatter(self, block: Block) -> None:
        for lane in range(block.lanes):
            cell, tally = (
                block.last_arm[lane] * block.lanes + lane,
                load(block.last_tally, lane, NO_TALLY),
            )
            write_tally(block, self.policy.family, cell, tally)
            copy(block.summary, cell, block.last_summary, lane, self.blank_digest())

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
        start, exploring = salt(t, EXPLORE), 0
        steady = (not self.explores) | (block.horizon[0] == block.horizon[block.lanes - 1])
        share = self.exploration(block, 0, t)  # only a horizon can make it differ between lanes
        for lane in range(block.lanes if steady else 0):
            in_eights()
            block.arm[lane] = block.leader[lane]
            exploring |= (self.explores & _explores(block, lane, start, share)) << lane
        improper = not (share >= 0) & (share <= 1)
        for lane in range(0 if steady else block.lanes):
            plain()
            share, block.arm[lane] = self.exploration(block, lane, t), block.leader[lane]
            improper |= not (share >= 0) & (share <= 1)
            exploring |= _explores(block, lane, start, share) << lane
        while exploring:
            lane, exploring = lowest_bit(exploring), exploring & (exploring - 1)
            block.arm[lane] = pick(block.key[lane] + start, block.arms)
        return fault | BAD_EXPLORATION * improper


class Sticky(Scoring):
    """Most lanes will play the same arm again, so it stays in the lane."""

    def after_move(self, block: Block, lane: int) -> None:
        pass

    def gather(self, block: Block) -> None:
        moved = 0
        for lane in range(block.lanes):
            in_eights()
            moved |= (block.arm[lane] != block.last_arm[lane]) << lane
        while moved:
            lane, moved = lowest_bit(moved), moved & (moved - 1)
            self.put_back(block, lane)
            self.take(block, lane)
            self.after_move(block, lane)

    def scatter(self, block: Block) -> None:
        pass

    def flush(self, block: Block) -> None:
        for lane in range(block.lanes):
            plain()
            self.put_back(block, lane)


class Leaderboard(Sticky):
    """For scores that change only when their arm is pulled: most rounds rank nothing."""

    def digest(self, arm: Arm) -> float:
        return real(self.policy.score(self.policy.summarise(arm)))

    def keep(self, block: Block, lane: int, arm: int, digest: float) -> None:
        block.score[lane * block.arms + arm] = digest

    def shown_score(self, block: Block, t: int, arm: int) -> float:
        return real(block.score[arm])

    def after_refresh(self, block: Block) -> int:
        for lane in range(block.lanes):
            plain()
            block.top[lane], block.runner_up[lane] = 0.0, math.inf  # so that it ranks anew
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

    def before_rank(self, block: Block, t: int) -> int:
        return 0

    def rank(self, block: Block, t: int) -> int:
        fault, unsure = self.before_rank(block, t), 0
        for lane in range(block.lanes):
            wide()
            needed = self.exploration(block, lane, t) < 1
            unsure |= (needed & (block.top[lane] <= block.runner_up[lane])) << lane
        while unsure:
            self.put_back(block, lowest_bit(unsure))
            rank_one_lane(block, lowest_bit(unsure), t)
            unsure &= unsure - 1
        return fault
