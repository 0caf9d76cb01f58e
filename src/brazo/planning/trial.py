"""A trial's design as a player: it wraps a policy, and analyses the data at each look.

The analysis is that of `analyze` with a time column, each period ending at a look.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from brazo.compiler.annotations import Compiled, outlined
from brazo.compiler.columns import as_array
from brazo.compiler.compilation import Kernel
from brazo.engine.block import NEVER, Block, open_block
from brazo.engine.players.base import CHOOSE, LEARN, STOPPED
from brazo.engine.random.draws import DESIGN, mix, salt, unit
from brazo.stats.boundary import crosses
from brazo.stats.contrasts import in_period, ready

# For each arm: this period's count, sum and squares; the same for earlier periods; non-zero
# rewards; and whether it has been dropped.
ARM_WORDS, EARLIER, NONZERO, DROPPED = 8, 3, 6, 7
RUN_WORDS = 5  # rewards seen, the first of them, their sum, and sums of |r - c|^2 and |r - c|^3


def trial_memory(arms: int) -> int:
    return RUN_WORDS + ARM_WORDS * arms + 2 * arms * arms


@dataclass
class Trial(Compiled):
    outputs = ("sums", "firsts")

    player: Kernel
    policy: Any
    inner_memory: int
    memory: int
    horizon: int
    burn_in: int
    floor: float
    control: int  # the protected arm, or -1
    look_every: int
    stops: int
    drops: int
    risk: float
    sums: np.ndarray  # (runs, arms, 3): each run's final count, sum and sum of squares
    firsts: np.ndarray  # by run: the reward that those are taken about

    def main(self, step: int, t: int, address: int, row: int, lanes: int, arms: int) -> int:
        block = open_block(address, row, lanes, arms)
        own = self.memory - self.inner_memory
        first = lanes * self.inner_memory
        if block.fresh[0]:
            block.fresh[0] = 0
            as_array(block.spare, first, lanes * own)[:] = 0.0
        stopped = self.record(block, first, own) if step == LEARN else 0
        fault = self.player.call((step, t, address, row, lanes, arms))
        if step == CHOOSE:
            self.overrule(block, t, first, own)
        return fault | stopped

    @outlined
    def overrule(self, block: Block, t: int, first: int, own: int) -> None:
        arms, start = block.arms, salt(t, DESIGN)
        for lane in range(block.lanes):
            if t < self.burn_in:
                block.arm[lane] = block.order[t % arms * block.lanes + lane]
                continue
            at, arm, active = first + lane * own + RUN_WORDS, block.arm[lane], arms
            for k in range(arms if self.drops else 0):
                active -= int(block.spare[at + ARM_WORDS * k + DROPPED])
            u = unit(mix(block.key[lane] + start))
            if self.control >= 0:
                # An even share at least; the rest goes where the policy and the floor send it.
                if u * active < 1:
                    block.arm[lane] = self.control
                    continue
                u = (u * active - 1) / (active - 1)
            share = self.floor * active
            if u < share or block.spare[at + ARM_WORDS * arm + DROPPED]:
                skip = int((u / share if u < share else (u - share) / (1 - share)) * active)
                for k in range(arms):
                    if not block.spare[at + ARM_WORDS * k + DROPPED]:
                        arm, skip = k if skip >= 0 else arm, skip - 1
            block.arm[lane] = arm

    @outlined
    def record(self, block: Block, first: int, own: int) -> int:
        stopped, family = 0, self.policy.family
        for lane in range(block.lanes):
            if block.due[lane] == NEVER or block.verdict[lane] >= 0:
                continue
            state, reward = as_array(block.spare, first + lane * own, own), block.reward[lane]
            at = RUN_WORDS + ARM_WORDS * block.arm[lane]
            if not family.binary:
                state[at + NONZERO] += reward != 0
                state[1] = state[1] if state[0] else reward
                reward -= state[1]
                away = abs(reward - state[2] / max(state[0], 1))
                state[2], state[3], state[4] = (
                    state[2] + reward,
                    state[3] + away**2,
                    state[4] + away**3,
                )
            state[0] += 1
            state[at] += 1
            state[at + 1] += reward
            state[at + 2] += reward * reward
            seen = int(state[0])
            if seen == self.horizon or np.uint32(seen) % np.uint32(self.look_every) == 0:
                winner = self.look(state, block.arms)
                if seen == self.horizon or (self.stops and winner >= 0):
                    block.verdict[lane], stopped = winner, stopped | STOPPED * (winner >= 0)
                    self.firsts[block.run[lane]] = state[1]
                    for k in range(block.arms):
                        for part in range(3):
                            earlier = state[RUN_WORDS + ARM_WORDS * k + EARLIER + part]
                            self.sums[block.run[lane], k, part] = earlier
        return stopped

    @outlined
    def look(self, state: np.ndarray, arms: int) -> int:
        """Close the period; return the arm that beats all others, or -1."""
        by_arm, pairs = state[RUN_WORDS:], state[RUN_WORDS + ARM_WORDS * arms :]
        nonzero = 0.0
        for i in range(arms):
            for j in range(i):
                a, b = ARM_WORDS * i, ARM_WORDS * j
                ours, theirs = (
                    (by_arm[a], by_arm[a + 1], by_arm[a + 2]),
                    (by_arm[b], by_arm[b + 1], by_arm[b + 2]),
                )
                total, _, squares = in_period(ours, theirs)
                pairs[2 * (i * arms + j)] += total
                pairs[2 * (j * arms + i)] -= total
                pairs[2 * (i * arms + j) + 1] += squares
                pairs[2 * (j * arms + i) + 1] += squares
        for at in range(0, ARM_WORDS * arms, ARM_WORDS):
            nonzero += by_arm[at + NONZERO]
            for part in range(at, at + 3):
                by_arm[part + EARLIER], by_arm[part] = by_arm[part + EARLIER] + by_arm[part], 0.0
        if not (self.stops or self.drops or state[0] == self.horizon):
            return -1
        scale, winner = 1.0 if self.policy.family.binary else state[4] / state[3], -1
        for i in range(arms):
            beaten = 0
            for j in range(arms):
                known = self.has_enough(by_arm, i, nonzero / state[0]) & self.has_enough(
                    by_arm, j, nonzero / state[0]
                )
                at = 2 * (i * arms + j)
                if known and crosses(pairs[at], pairs[at + 1], scale, self.risk):
                    beaten += 1
                    if self.drops and j != self.control and not by_arm[ARM_WORDS * i + DROPPED]:
                        by_arm[ARM_WORDS * j + DROPPED] = 1.0
            winner = i if beaten == arms - 1 else winner
        return winner

    def has_enough(self, by_arm: np.ndarray, arm: int, rate: float) -> bool:
        at = ARM_WORDS * arm
        return bool(
            self.policy.family.binary | ready(by_arm[at + EARLIER], by_arm[at + NONZERO], rate)
        )
