"""Thompson sampling without drawing from most arms. The choices are the same in distribution.

Each round draws from the most-pulled arm, the anchor; other draws matter only above that level.
On the family's natural scale a posterior is log-concave, so its density lies under any tangent
exponential. A point drawn under that tangent, and kept if it is under the density too, is an exact
draw from the tail. Most points fall short of the level, which the filter sees at little cost.
"""

import math
from typing import Any

import numpy as np

from brazo.compiler.annotations import apart, outlined
from brazo.compiler.columns import MAX_LANES, as_array, copy, load
from brazo.compiler.loop_hints import padded, plain, wide
from brazo.compiler.primitives import lowest_bit, select, slot
from brazo.compiler.tail_filter import close_line, filter_eight, filter_level, set_line, top_bits
from brazo.compiler.vector_math import log_positive
from brazo.engine.block import Block
from brazo.engine.players.base import NAN_SCORE, Scoring
from brazo.engine.random.draws import FILTER, HASTY, LEADER, PATIENT, TIE, mix, new_random, salt
from brazo.engine.shortcuts.densities import density_for
from brazo.engine.tallies import (
    NO_TALLY,
    add_reward,
    count_reward,
    read_tally,
    view,
)
from brazo.engine.views import Arm

TOUCH = 2.0  # standard deviations above the mode, where the tangent touches
# The mode; then, for y above it, the tangent's mass is exp(intercept - slope y), and its density
# is the peak's times exp(lift - slope y).
Tangent = tuple[float, float, float, float]
NO_TANGENT = (0.0, 0.0, 0.0, 0.0)


def tangent(density: Any, posterior: Any) -> Tangent:
    mode, sd, height = density.peak(posterior)
    fall, slope = density.fall(posterior, TOUCH * sd)
    lift = slope * (TOUCH * sd) - fall
    intercept = log_positive(height / slope) + lift
    return mode, slope, intercept if (height > 0) & (slope > 1e-200) & (sd > 0) else math.nan, lift


def tail_draw(density: Any, posterior: Any, line: Tangent, high_bits: float, rng: Any) -> float:
    """Above any level where the tangent's mass is under 1, it is distributed as the posterior."""
    mode, slope, intercept, lift = line
    y = (intercept - log_positive((high_bits + rng.uniform()) * 2.0**-31)) / slope
    kept = density.fall(posterior, y)[0] + lift - slope * y <= rng.exponential()
    return mode + y if kept else -math.inf


class TailSampler(Scoring):
    """`last_arm` is the anchor. Its tally and posterior stay in the lane."""

    compile_time = 4

    def __init__(self, policy: Any) -> None:
        super().__init__(policy)
        self.density = density_for(policy.family)

    def digest(self, arm: Arm) -> Any:
        return self.policy.family.posterior(arm)

    def shown_score(self, block: Block, t: int, arm: int) -> float:
        rng = new_random((slot(block.key[0] + salt(t, arm)), slot(np.uint64(0)), PATIENT))
        return float(self.policy.family.sample(self.posterior(block.summary, arm), rng))

    def posterior(self, column: Any, index: int) -> Any:
        return load(column, index, self.blank_digest())

    def flush(self, block: Block) -> None:
        for lane in range(block.lanes):
            plain()
            self.put_back(block, lane)

    def draw_line(self, block: Block, lane: int, arm: int, line: Tangent) -> None:
        block.tangent[arm * block.lanes + lane] = line
        lines = as_array(block.lines, 0, 0)
        set_line(lines, block.arms, lane, arm, line[1], line[2] + line[1] * line[0])

    @apart
    def make_rival(self, block: Block, lane: int, arm: int) -> None:
        family = self.policy.family
        tally = read_tally(block, family, arm * block.lanes + lane)
        posterior = self.digest(view(block, self.policy, lane, arm, tally))
        self.keep(block, lane, arm, posterior)
        self.draw_line(block, lane, arm, tangent(self.density, posterior))

    def make_anchor(self, block: Block, lane: int, arm: int) -> None:
        cell, block.last_arm[lane] = arm * block.lanes + lane, arm
        block.last_tally[lane] = read_tally(block, self.policy.family, cell)
        block.last_summary[lane] = self.posterior(block.summary, cell)
        close_line(as_array(block.lines, 0, 0), block.arms, lane, arm)

    @outlined
    def refresh(self, block: Block) -> int:
        for lane in range(block.lanes):
            for arm in range(block.arms):
                plain()
                self.make_rival(block, lane, arm)
            self.make_anchor(block, lane, block.last_arm[lane])
        return 0

    restore = refresh

    @outlined
    def learn(self, block: Block, t: int, weight: float) -> int:
        family, others, count = self.policy.family, 0, 0
        for lane in range(block.lanes):
            wide()
            own, tally = (
                block.arm[lane] == block.last_arm[lane],
                load(block.last_tally, lane, NO_TALLY),
            )
            tally = add_reward(family, tally, block.reward[lane], select(own, 1.0, 0.0))
            posterior = self.digest(view(block, self.policy, lane, block.last_arm[lane], tally))
            block.last_tally[lane], block.last_summary[lane] = tally, posterior
            others |= (not own) << lane
        while others:
            lane, others = lowest_bit(others), others & (others - 1)
            tally = count_reward(block, family, lane)
            block.held_tally[count], block.held_cell[count] = tally, block.arm[lane] << 6 | lane
            count += 1
        for i in range(padded(count)):
            wide()
            entry, tally = block.held_cell[i], load(block.held_tally, i, NO_TALLY)
            posterior = self.digest(view(block, self.policy, entry & 63, entry >> 6, tally))
            block.held_summary[i], block.held_tangent[i] = (
                posterior,
                tangent(self.density, posterior),
            )
        for i in range(count):
            plain()
            lane, arm = block.held_cell[i] & 63, block.held_cell[i] >> 6
            self.keep(block, lane, arm, self.posterior(block.held_summary, i))
            self.draw_line(block, lane, arm, load(block.held_tangent, i, NO_TANGENT))
            if load(block.held_tally, i, NO_TALLY)[0] > load(block.last_tally, lane, NO_TALLY)[0]:
                self.put_back(block, lane)
                self.make_rival(block, lane, block.last_arm[lane])
                self.make_anchor(block, lane, arm)
        return 0

    def draw(self, posterior: Any, stream: Any, patient: bool) -> float:
        rng = new_random((slot(stream), slot(np.uint64(0)), patient))
        value = self.density.sample(posterior, rng)
        return select(rng.declined[0] != 0, math.nan, value)

    @apart
    def draw_held(self, block: Block, count: int) -> int:
        """From the whole posteriors in `held_summary`, into `held_score`."""
        declined = fault = 0
        for i in range(padded(count)):
            wide()
            value = self.draw(self.posterior(block.held_summary, i), block.stream[i], HASTY)
            block.held_score[i] = value
            declined |= (math.isnan(value) & (i < count)) << i
        while declined:
            i, declined = lowest_bit(declined), declined & (declined - 1)
            value = self.draw(self.posterior(block.held_summary, i), block.stream[i], PATIENT)
            block.held_score[i], fault = value, fault | NAN_SCORE * math.isnan(value)
        return fault

    def offer_held(self, block: Block, t: int, first: int, count: int) -> None:
        for i in range(count):
            plain()
            lane, arm = block.undecided[first + i] & 63, block.undecided[first + i] >> 6
            value, top, leader = block.held_score[i], block.top[lane], block.leader[lane]
            wins = value > top
            if (
                value == top and value > -math.inf
            ):  # by lots, so that the order of offers is no matter
                lots = block.key[lane] + salt(t, TIE)
                wins = mix(lots + salt(arm, TIE)) > mix(lots + salt(leader, TIE))
            block.top[lane] = select(wins, value, top)
            block.leader[lane] = leader + ((arm - leader) & -int(wins))

    def filter_all(self, block: Block) -> int:
        """List the cells that get through in `group_ties`, and return how many there are."""
        count, groups = 0, (block.arms + 7) >> 3
        for first in range(0, block.lanes, 8):
            levels, seeds = as_array(block.runner_up, first, 8), as_array(block.seed, first, 8)
            in_use = ((1 << min(8, block.lanes - first)) - 1) * 0x0101010101010101
            for group in range(groups):
                through = 0
                for i in range(min(8, block.arms - 8 * group)):
                    plain()
                    lines = as_array(block.lines, first * block.arms + 8 * (8 * group + i), 8)
                    through |= filter_eight(lines, levels, seeds, 8 * group + i) << 8 * i
                block.undecided[(first >> 3) * groups + group] = through & in_use
        for first in range(
            0, block.lanes, 8
        ):  # apart, so that no wrong guess at a branch stalls it
            for group in range(groups):
                through = block.undecided[(first >> 3) * groups + group]
                while through:
                    bit, through = lowest_bit(through), through & (through - 1)
                    block.group_ties[count] = (8 * group + (bit >> 3)) << 6 | first + (bit & 7)
                    count += 1
        return count

    def sort_out(self, block: Block, count: int) -> tuple[int, int]:
        """Move that list to `undecided`: those for a tail draw up to the first place returned,
        and those for a whole one from the second place to the last cell.
        """
        tails, wholes = 0, block.arms * block.lanes
        for first in range(0, count, 64):
            size, for_tails = min(64, count - first), 0
            for i in range(size):
                plain()
                lane, arm = block.group_ties[first + i] & 63, block.group_ties[first + i] >> 6
                mode, slope, intercept, _ = load(
                    block.tangent, arm * block.lanes + lane, NO_TANGENT
                )
                for_tails |= (intercept < slope * (block.top[lane] - mode)) << i
            for_wholes = ~for_tails & ((2 << size - 1) - 1)
            while for_tails:
                block.undecided[tails] = block.group_ties[first + lowest_bit(for_tails)]
                tails, for_tails = tails + 1, for_tails & (for_tails - 1)
            while for_wholes:
                block.undecided[wholes - 1] = block.group_ties[first + lowest_bit(for_wholes)]
                wholes, for_wholes = wholes - 1, for_wholes & (for_wholes - 1)
        return tails, wholes

    @outlined
    def draw_tails(self, block: Block, t: int, first: int, count: int) -> None:
        for i in range(count):
            plain()
            lane, arm = block.undecided[first + i] & 63, block.undecided[first + i] >> 6
            copy(
                block.held_summary, i, block.summary, arm * block.lanes + lane, self.blank_digest()
            )
            copy(block.held_tangent, i, block.tangent, arm * block.lanes + lane, NO_TANGENT)
            block.held_score[i] = top_bits(block.seed[lane], arm)
            block.stream[i] = block.key[lane] + salt(t, arm)
        for i in range(padded(count)):
            wide()
            rng = new_random((slot(block.stream[i]), slot(np.uint64(0)), HASTY))
            posterior, line = (
                self.posterior(block.held_summary, i),
                load(block.held_tangent, i, NO_TANGENT),
            )
            block.held_score[i] = tail_draw(self.density, posterior, line, block.held_score[i], rng)

    def rank(self, block: Block, t: int) -> int:
        start, filter_start = salt(t, LEADER), salt(t, FILTER)
        for lane in range(block.lanes):
            block.held_summary[lane] = self.posterior(block.last_summary, lane)
            block.stream[lane], block.seed[lane] = (
                block.key[lane] + start,
                block.key[lane] + filter_start,
            )
        fault = self.draw_held(block, block.lanes)
        for lane in range(block.lanes):
            block.top[lane], block.leader[lane] = block.held_score[lane], block.last_arm[lane]
            block.runner_up[lane] = filter_level(block.held_score[lane])
        tails, wholes = self.sort_out(block, self.filter_all(block))
        for first in range(0, tails, MAX_LANES):
            count = min(MAX_LANES, tails - first)
            self.draw_tails(block, t, first, count)
            self.offer_held(block, t, first, count)
        for first in range(wholes, block.arms * block.lanes, MAX_LANES):
            count = min(MAX_LANES, block.arms * block.lanes - first)
            for i in range(count):
                plain()
                lane, arm = block.undecided[first + i] & 63, block.undecided[first + i] >> 6
                copy(
                    block.held_summary,
                    i,
                    block.summary,
                    arm * block.lanes + lane,
                    self.blank_digest(),
                )
                block.stream[i] = block.key[lane] + salt(t, arm)
            fault |= self.draw_held(block, count)
            self.offer_held(block, t, first, count)
        return fault
