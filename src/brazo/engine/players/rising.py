"""The player for costly scores that only rise while their arm is idle. It chooses as a scan would.

Whenever an arm is scored, it gets a line that its score stays under as time goes on. While the
leader is above every line, nothing else is scored. Otherwise the leader is, then the arm with the
highest line, and then any whose line still reaches theirs. Cells are laid out lane by lane.
"""

import math
from typing import Any

from brazo.compiler.annotations import apart
from brazo.compiler.columns import MAX_LANES, copy, load
from brazo.compiler.loop_hints import narrow, padded, plain, wide
from brazo.compiler.primitives import blank_result, count_bits, lowest_bit, select
from brazo.engine.block import Block
from brazo.engine.players.base import NAN_SCORE, Sticky, now_of, real
from brazo.engine.players.ranking import highest, pick_top, reaching
from brazo.engine.tallies import read_tally

NO_LINE = (math.inf, 0.0)  # its height where `tick` gives 0, and its slope
SLACK = 1e-8  # for the error in a score that is solved for


class RisingPlayer(Sticky):
    """`score` has each line's height at the end of the epoch, a few rounds on, and `runner_up`
    the highest but the leader's. `survey_at[0]` is the round after the epoch, or 0 at first.
    """

    compile_time = 3

    def __init__(self, policy: Any, shortcut: Any) -> None:
        super().__init__(policy)
        self.shortcut = shortcut

    def keep(self, block: Block, lane: int, arm: int, digest: Any) -> None:
        cell = lane * block.arms + arm
        block.summary[cell], block.score[cell], block.tangent[cell] = digest, math.inf, NO_LINE

    def summary(self, column: Any, index: int) -> Any:
        return load(column, index, self.blank_digest())

    def moment(self, block: Block, t: int) -> float:
        return real(self.policy.tick(now_of(block, 0, t)))

    def shown_score(self, block: Block, t: int, arm: int) -> float:
        return real(self.policy.score(self.summary(block.summary, arm), self.moment(block, t)))

    def after_refresh(self, block: Block) -> int:
        block.survey_at[0] = 0
        for lane in range(block.lanes):
            plain()
            cell = lane * block.arms + block.last_arm[lane]
            block.last_summary[lane] = self.summary(block.summary, cell)
        return 0

    def after_move(self, block: Block, lane: int) -> None:
        block.runner_up[lane] = math.inf

    def raise_line(self, block: Block, cell: int, end: float) -> None:
        height, slope = load(block.tangent, cell, NO_LINE)
        block.score[cell] = height + slope * end

    def start_epoch(self, block: Block, t: int) -> None:
        """A longer epoch has looser bounds. All lines are redrawn at each power of two."""
        power = 1
        while power <= t:
            power *= 2
        expired = block.survey_at[0] <= power // 2
        block.survey_at[0] = min(t + 1 + int(math.sqrt((block.arms + 30) * t) / 32), power)
        end = self.moment(block, block.survey_at[0] - 1)
        for cell in range(block.arms * block.lanes if expired else 0):
            block.tangent[cell] = NO_LINE
        for cell in range(block.arms * block.lanes):
            narrow()
            self.raise_line(block, cell, end)
        for lane in range(block.lanes):
            plain()
            block.runner_up[lane] = highest(block.score, lane * block.arms, block.arms)
        for lane in range(block.lanes):
            wide()
            block.bar[lane] = self.shortcut.bar(block.runner_up[lane])

    def hold(self, block: Block, i: int, cell: int) -> None:
        copy(block.held_summary, i, block.summary, cell, self.blank_digest())
        block.held_cell[i] = cell

    @apart
    def score_held(self, block: Block, now: float, count: int, listed: int) -> int:
        """Give them exact scores and new lines, and add them to the `listed` in `undecided`."""
        broken = 0
        for i in range(padded(count)):
            wide()
            summary = self.summary(block.held_summary, i)
            score = real(self.policy.score(summary, now))
            slope = self.shortcut.slope(summary, now, score)
            height, sound = score + SLACK * abs(score) - slope * now, abs(score + slope) < math.inf
            block.held_tangent[i] = select(sound, height, math.inf), select(sound, slope, 0.0)
            block.held_score[i] = score
            broken += math.isnan(score) & (i < count)
        for i in range(count):
            plain()
            block.undecided[listed + i] = cell = block.held_cell[i]
            block.score[cell] = block.held_score[i]
            copy(block.tangent, cell, block.held_tangent, i, NO_LINE)
        return NAN_SCORE * (broken > 0)

    def score_challengers(self, block: Block, now: float, lanes: int) -> tuple[int, int]:
        """Score each lane's last arm, and then the highest other line's, its `leader` for now."""
        count, waiting = 0, lanes
        while waiting:
            lane, waiting = lowest_bit(waiting), waiting & (waiting - 1)
            self.put_back(block, lane)
            first = lane * block.arms
            self.hold(block, count, first + block.last_arm[lane])
            block.score[first + block.last_arm[lane]], count = -math.inf, count + 1
            top, start, found = highest(block.score, first, block.arms), -64, 0
            while not found and start + 64 < block.arms:
                start += 64
                found = reaching(block.score, first + start, min(64, block.arms - start), top)
            block.leader[lane] = min(start + lowest_bit(found), block.arms - 1)
        listed, fault = 0, 0
        while lanes:
            lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
            if count == MAX_LANES:
                fault, listed, count = self.score_held(block, now, count, 0), count, 0
            self.hold(block, count, lane * block.arms + block.leader[lane])
            count += block.leader[lane] != block.last_arm[lane]
        return fault | self.score_held(block, now, count, listed), listed + count

    def score_rest(self, block: Block, now: float, lanes: int, listed: int) -> tuple[int, int, int]:
        """Returns a fault, how many cells are listed, and the lanes whose `leader` is in doubt."""
        count = fault = doubtful = 0
        while lanes:
            lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
            first = lane * block.arms
            last, challenger = first + block.last_arm[lane], first + block.leader[lane]
            best = challenger + (
                (last - challenger) & -int(block.score[last] > block.score[challenger])
            )
            top, block.leader[lane], reached = block.score[best], best - first, 0
            for start in range(first, first + block.arms, 64):
                plain()
                rivals = reaching(block.score, start, min(64, first + block.arms - start), top)
                reached += count_bits(rivals)
                while rivals and reached + (best >= start + 64) > 1:
                    cell, rivals = start + lowest_bit(rivals), rivals & (rivals - 1)
                    if cell == last or cell == challenger:  # noqa: SIM109
                        continue
                    if self.summary(block.summary, cell) == self.summary(block.summary, best):
                        block.score[cell], block.undecided[listed], listed = top, cell, listed + 1
                        continue
                    self.hold(block, count, cell)
                    count += 1
                    if count == MAX_LANES:
                        fault, listed, count = (
                            fault | self.score_held(block, now, count, listed),
                            listed + count,
                            0,
                        )
            doubtful |= (reached > 1) << lane
        return fault | self.score_held(block, now, count, listed), listed + count, doubtful

    def crown(self, block: Block, lanes: int) -> None:
        """Bring each lane's leader into the lane, and set the bar that it must stay above."""
        count = 0
        while lanes:
            lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
            arm, first = block.leader[lane], lane * block.arms
            block.last_tally[lane] = read_tally(block, self.policy.family, arm * block.lanes + lane)
            copy(block.last_summary, lane, block.summary, first + arm, self.blank_digest())
            block.last_arm[lane], block.score[first + arm] = arm, -math.inf
            block.tangent[first + arm], block.held_cell[count] = (-math.inf, 0.0), lane
            count += 1
        for i in range(count):
            plain()
            lane = block.held_cell[i]
            block.held_score[i] = block.runner_up[lane] = highest(
                block.score, lane * block.arms, block.arms
            )
        for i in range(padded(count)):
            wide()
            block.held_bar[i] = self.shortcut.bar(block.held_score[i])
        for i in range(count):
            plain()
            copy(
                block.bar,
                block.held_cell[i],
                block.held_bar,
                i,
                blank_result(self.shortcut.bar, 0.5),
            )

    def rank(self, block: Block, t: int) -> int:
        if t >= block.survey_at[0]:
            self.start_epoch(block, t)
        now, unsure = self.moment(block, t), 0
        level = self.shortcut.level(now)
        for lane in range(block.lanes):
            wide()
            bar = load(block.bar, lane, blank_result(self.shortcut.bar, 0.5))
            leads = self.shortcut.exceeds(self.summary(block.last_summary, lane), level, bar)
            unsure |= (not (leads & (block.runner_up[lane] < math.inf))) << lane
        if not unsure:
            return 0
        fault, listed = self.score_challengers(block, now, unsure)
        later_fault, listed, doubtful = self.score_rest(block, now, unsure, listed)
        while doubtful:
            lane, doubtful = lowest_bit(doubtful), doubtful & (doubtful - 1)
            block.leader[lane] = pick_top(block, lane, t)[0]
        end = self.moment(block, block.survey_at[0] - 1)
        for i in range(listed):
            plain()
            self.raise_line(block, block.undecided[i], end)
        self.crown(block, unsure)
        return fault | later_fault
