"""The player for costly scores that only rise while their arm is idle. It chooses as a scan would.

An idle arm's score lies between a floor, its last known score, and a ceiling, its score at the end
of the epoch. While the leader stays above every ceiling, nothing else is scored. Otherwise only the
arms whose ceilings reach the highest floor are. Cells are laid out lane by lane.
"""

import math
from typing import Any

from brazo.engine.block import MAX_LANES, Block, load
from brazo.engine.loop_hints import padded, plain, wide
from brazo.engine.marks import outlined
from brazo.engine.players import ANY_NOW, NAN_SCORE, Sticky, now_of, real
from brazo.engine.primitives import lowest_bit
from brazo.engine.ranking import highest, pick_top, reaching
from brazo.engine.tallies import ANY_ARM, read_tally


class Bounder(Sticky):
    """`score` has the floors. `survey_at[0]` is the round after the epoch, or 0 at first."""

    def keep(self, block: Block, lane: int, arm: int, digest: Any) -> None:
        cell = lane * block.arms + arm
        block.summary[cell], block.score[cell], block.ceiling[cell] = digest, -math.inf, math.inf

    def summary(self, column: Any, index: int) -> Any:
        return load(column, index, self.digest(ANY_ARM))

    def shown_score(self, block: Block, t: int, arm: int) -> float:
        moment = self.policy.tick(now_of(block, 0, t))
        return real(self.policy.score(self.summary(block.summary, arm), moment))

    def after_refresh(self, block: Block) -> int:
        for lane in range(block.lanes):
            plain()
            block.survey_at[lane], block.barless[lane] = 0, 1
            block.last_summary[lane] = self.summary(
                block.summary, lane * block.arms + block.last_arm[lane]
            )
        return 0

    def after_move(self, block: Block, lane: int) -> None:
        block.barless[lane] = 1

    def start_epoch(self, block: Block, t: int) -> int:
        """The old ceilings become the floors. A cell without a ceiling keeps its floor."""
        length = min(t // 16, int(math.sqrt(block.arms * t) / 4))  # a longer one has looser bounds
        block.survey_at[0], cells, fault = t + 1 + length, block.arms * block.lanes, 0
        end = self.policy.tick(now_of(block, 0, block.survey_at[0] - 1))
        for first in range(0, cells, MAX_LANES):
            count = min(MAX_LANES, cells - first)
            for i in range(count):
                block.held_summary[i], block.held_moment[i] = (
                    self.summary(block.summary, first + i),
                    end,
                )
            fault |= self.score_held(block, count)
            for i in range(count):
                floor, ceiling = block.score[first + i], block.ceiling[first + i]
                block.score[first + i] = ceiling if ceiling < math.inf else floor
                block.ceiling[first + i] = block.held_score[i]
        for lane in range(block.lanes):
            plain()
            self.set_bar(block, lane)
        return fault

    @outlined
    def score_held(self, block: Block, count: int) -> int:
        broken = 0
        for i in range(padded(count)):
            wide()
            moment = load(block.held_moment, i, self.policy.tick(ANY_NOW))
            block.held_score[i] = score = real(
                self.policy.score(self.summary(block.held_summary, i), moment)
            )
            broken += math.isnan(score) & (i < count)
        return NAN_SCORE * (broken > 0)

    @outlined
    def settle_held(self, block: Block, count: int) -> int:
        """A held cell's number is inverted where the score is to be its ceiling."""
        fault = self.score_held(block, count)
        for i in range(count):
            plain()
            cell = block.held_cell[i]
            if cell < 0:
                block.ceiling[~cell] = block.held_score[i]
            else:
                block.score[cell] = block.held_score[i]
        return fault

    @outlined
    def set_bar(self, block: Block, lane: int) -> None:
        first = lane * block.arms
        block.ceiling[first + block.last_arm[lane]] = -math.inf
        block.bar[lane] = self.policy.bar(highest(block.ceiling, first, block.arms))
        block.ceiling[first + block.last_arm[lane]] = math.inf

    def score_rivals(self, block: Block, t: int, lanes: int) -> int:
        """Give an exact score to each arm that may lead, in the lanes whose bits are set."""
        now = self.policy.tick(now_of(block, 0, t))
        end = self.policy.tick(now_of(block, 0, block.survey_at[0] - 1))
        count = twins = fault = 0
        while lanes:
            lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
            self.put_back(block, lane)
            first, twin = lane * block.arms, -1
            floor = highest(block.score, first, block.arms)
            for start in range(first, first + block.arms, 64):
                plain()
                rivals = reaching(block.ceiling, start, min(64, first + block.arms - start), floor)
                while rivals:
                    cell, rivals = start + lowest_bit(rivals), rivals & (rivals - 1)
                    summary, stale = (
                        self.summary(block.summary, cell),
                        block.ceiling[cell] == math.inf,
                    )
                    if twin >= 0 and not stale and summary == self.summary(block.summary, twin):
                        block.undecided[twins], twins = cell << 32 | twin, twins + 1
                        continue
                    if count >= MAX_LANES - 1:
                        fault, count = fault | self.settle_held(block, count), 0
                    block.held_summary[count] = block.held_summary[count + 1] = summary
                    block.held_moment[count], block.held_moment[count + 1] = now, end
                    block.held_cell[count], block.held_cell[count + 1] = cell, ~cell
                    count, twin = count + 1 + stale, twin if stale else cell
        fault |= self.settle_held(block, count)
        for i in range(twins):
            plain()
            block.score[block.undecided[i] >> 32] = block.score[block.undecided[i] & 0xFFFFFFFF]
        return fault

    def rank(self, block: Block, t: int) -> int:
        fault = self.start_epoch(block, t) if t >= block.survey_at[0] else 0
        now, unsure = self.policy.tick(now_of(block, 0, t)), 0
        for lane in range(block.lanes):
            wide()
            bar = load(block.bar, lane, self.policy.bar(0.5))
            leads = self.policy.exceeds(self.summary(block.last_summary, lane), now, bar)
            unsure |= (not (leads & (block.barless[lane] == 0))) << lane
        if unsure:
            fault |= self.score_rivals(block, t, unsure)
        while unsure:
            lane, unsure = lowest_bit(unsure), unsure & (unsure - 1)
            arm = block.leader[lane] = block.last_arm[lane] = pick_top(block, lane, t)[0]
            block.last_tally[lane] = read_tally(block, self.policy.family, arm * block.lanes + lane)
            block.last_summary[lane] = self.summary(block.summary, lane * block.arms + arm)
            block.barless[lane] = 0
            self.set_bar(block, lane)
        return fault
