"""One run that goes on between calls: a block of one lane, stepped from Python."""

import math
from typing import Any

import numpy as np

from brazo.compiler.annotations import Compiled
from brazo.compiler.columns import ONE_LANE
from brazo.compiler.primitives import from_bits
from brazo.engine.block import NEVER, Block, open_block
from brazo.engine.loop import learn_scale
from brazo.engine.players.base import STOPPED, Player
from brazo.engine.random.draws import STEP, mix
from brazo.engine.tallies import read_tally
from brazo.engine.worlds.base import shuffle_opening

PLAY, TAKE, PROBABILITIES, SEAT, RESTORE, SAVE, ODDS, PREDICT, SPREAD, FADE = range(10)
NO_ARM = -1
SEEN, REFRESH_AT = range(2)
ORDER, ROUND, ARM, REWARD, COUNT = range(5)  # the words of the mailbox


class Session(Compiled):
    """Follows the simulation's loop step for step, so that one seed gives both the same choices."""

    def __init__(self, player: Player, arms: int, address: int, row: int) -> None:
        self.player, self.policy = player, player.policy
        self.arms, self.address, self.row = arms, address, row
        self.counters, self.mailbox = np.zeros(2, np.int64), np.array([PLAY, 0, NO_ARM, 0, 0])
        self.eligible, self.probabilities, self.scores = np.ones((3, arms))
        self.weighs = bool(player.policy.overrides("weigh"))

    def main(self) -> int:
        """Carry out the order in `mailbox`, and leave one to PLAY. Python writes words far
        quicker than it passes arguments.

        PLAY returns an arm, and all return -1 - fault on a fault. A reward comes as its bits.
        Any order first takes in the reward of the mailbox's arm, if it has one: that saves a call.
        """
        mailbox = self.mailbox
        order, t, arm, reward = mailbox[ORDER], mailbox[ROUND], mailbox[ARM], mailbox[REWARD]
        mailbox[ORDER], mailbox[ARM], count = PLAY, NO_ARM, mailbox[COUNT]
        block, player = open_block(self.address, self.row, ONE_LANE, self.arms), self.player
        if order == SEAT:
            block.key[0] = mix(np.uint64(reward))
            block.fresh[0] = 1
            shuffle_opening(block, 0)
            return 0
        if arm != NO_ARM:
            block.arm[0], block.reward[0] = arm, from_bits(np.uint64(reward))
            block.pending[arm] = max(block.pending[arm] - 1, 0.0)
            player.learn(block, t - 1, 1.0)  # a NaN score shows when arms are ranked
            self.counters[SEEN] += 1
        if order == RESTORE:
            block.last_tally[0] = read_tally(block, self.policy.family, block.last_arm[0])
            player.restore(block)
        if order == SAVE:
            player.flush(block)
        if order == ODDS:
            player.odds(block, t)
        if order == PREDICT:
            player.predict(block)
        if order == FADE:
            player.fade(block, from_bits(np.uint64(reward)))
        if order != PLAY and order != PROBABILITIES and order != SPREAD:
            return 0
        fault = self.refresh(block)
        if order == PROBABILITIES:
            self.find_probabilities(block, t, count)
            return 0
        if order == SPREAD:
            self.spread(block, t, count, from_bits(np.uint64(reward)))
            return 0
        fault = (fault | player.choose(block, t)) & ~STOPPED
        if fault:
            return -1 - fault
        chosen = block.arm[0]
        if self.policy.counts_pending:
            block.pending[chosen] += 1
            player.learn(block, t, 0.0)
        return int(chosen)

    def refresh(self, block: Block) -> int:
        seen = self.counters[SEEN]
        if seen < self.counters[REFRESH_AT]:
            return 0
        self.player.flush(block)
        self.counters[REFRESH_AT] = learn_scale(block, seen, self.policy.family.learns_scale)
        return self.player.refresh(block)

    def find_probabilities(self, block: Block, t: int, draws: int) -> None:
        """Each eligible arm's share of the choices, over `draws` draws of the scores."""
        player, key = self.player, block.key[0]
        self.probabilities[:] = 0.0
        player.choose(block, t)
        player.flush(block)
        for _ in range(draws):
            top, total = -math.inf, 0.0
            for k in range(self.arms):
                self.scores[k] = player.shown_score(block, t, k)
                top = self.scores[k] if self.eligible[k] and self.scores[k] > top else top
            for k in range(self.arms):
                total += self.weight(k, top)
            for k in range(self.arms):
                self.probabilities[k] += self.weight(k, top) / total / draws if total > 0 else 0.0
            block.key[0] = mix(block.key[0] + STEP)
        block.key[0] = key
        anywhere = player.exploration(block, 0, t)
        for k in range(self.arms):
            even = self.eligible[k] / self.eligible.sum()
            self.probabilities[k] = (1 - anywhere) * self.probabilities[k] + anywhere * even

    def spread(self, block: Block, t: int, steps: int, pulls: float) -> None:
        """Each arm's share of `steps` choices, each of which leaves so many more pulls pending."""
        self.probabilities[:] = 0.0
        for step in range(steps):
            self.player.choose(block, t)
            self.player.flush(block)
            top, best = -math.inf, 0
            for i in range(self.arms):
                k = (i + step) % self.arms  # so that ties take turns
                score = self.player.shown_score(block, t, k)
                if self.eligible[k] and score > top:
                    top, best = score, k
            self.probabilities[best] += 1 / steps
            block.arm[0] = best
            block.pending[best] += pulls
            self.player.learn(block, t, 0.0)

    def weight(self, arm: int, top: float) -> Any:
        weight = self.scores[arm] if self.weighs else 1.0 * (self.scores[arm] == top)
        return weight if self.eligible[arm] else 0.0


class Poll(Compiled):
    """Asks a session for its probabilities under each of many sets of tallies."""

    def __init__(self, session: Session, tallies: np.ndarray, eligible: np.ndarray) -> None:
        self.session, self.policy = session, session.policy
        self.tallies, self.eligible, self.answers = tallies, eligible, np.zeros(eligible.shape)

    def main(self, t: int, draws: int, c: int, d: int, e: int, f: int) -> int:
        session = self.session
        block = open_block(session.address, session.row, ONE_LANE, session.arms)
        for run in range(len(self.answers)):
            for k in range(session.arms):
                block.pulls[k], block.total[k] = self.tallies[0, run, k], self.tallies[1, run, k]
                block.squares[k], session.eligible[k] = (
                    self.tallies[2, run, k],
                    self.eligible[run, k],
                )
            block.key[0], block.survey_at[0] = mix(block.key[0] + STEP), NEVER * session.weighs
            block.last_tally[0] = read_tally(block, self.policy.family, block.last_arm[0])
            learn_scale(block, t, self.policy.family.learns_scale)
            session.player.restore(block)
            session.find_probabilities(block, t, draws)
            for k in range(session.arms):
                self.answers[run, k] = session.probabilities[k]
        return 0
