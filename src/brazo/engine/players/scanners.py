"""Players for scores that change every round."""

import math
from typing import Any

import numpy as np

from brazo.compiler.annotations import outlined
from brazo.compiler.columns import load
from brazo.compiler.loop_hints import plain, wide
from brazo.compiler.primitives import blank_result, fma, lowest_bit, select, slot
from brazo.engine.block import Block
from brazo.engine.players.base import (
    ANY_NOW,
    NAN_SCORE,
    Scoring,
    now_of,
    real,
)
from brazo.engine.players.ranking import (
    clear_offers,
    offer,
    offer_four,
    rank_offers,
)
from brazo.engine.random.draws import HASTY, PATIENT, new_random, salt
from brazo.engine.views import Now


class Scanner(Scoring):
    """For scores that change with time: every arm is scored in every round."""

    checks = True  # each score, for NaN
    compile_time = 2

    def overlooked(self, block: Block) -> bool:
        """Whether a score that was not checked is NaN."""
        return False

    def tick(self, now: Now) -> Any:
        return self.policy.tick(now)

    def start_round(self, block: Block, t: int) -> None:
        clear_offers(block)
        alike = block.horizon[0] == block.horizon[block.lanes - 1]  # nothing else can differ
        for lane in range(1 if alike else block.lanes):
            plain()
            block.moment[lane] = self.tick(now_of(block, lane, t))
        moment = self.inputs(block, 0, 0)[1]
        for lane in range(block.lanes if alike else 0):
            block.moment[lane] = moment

    def inputs(self, block: Block, lane: int, arm: int) -> tuple[Any, Any]:
        summary = load(block.summary, arm * block.lanes + lane, self.blank_digest())
        return summary, load(block.moment, lane, blank_result(self.policy.tick, ANY_NOW))

    def shown_score(self, block: Block, t: int, arm: int) -> float:
        return self.evaluate(block, 0, arm)

    def evaluate(self, block: Block, lane: int, arm: int) -> float:
        return real(self.policy.score(*self.inputs(block, lane, arm)))

    def rank(self, block: Block, t: int) -> int:
        self.start_round(block, t)
        broken, last = 0, block.arms - 1
        odd = block.arms % 4 == 1  # then the last arm is not worth a group of four
        for lane in range(block.lanes if odd else 0):
            wide()
            score = self.evaluate(block, lane, last)
            offer(block, lane, last, score)
            broken += self.checks & math.isnan(score)
        for a in range(0, block.arms - odd, 4):
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            for lane in range(block.lanes):
                wide()
                s, u = self.evaluate(block, lane, a), self.evaluate(block, lane, b)
                v, w = self.evaluate(block, lane, c), self.evaluate(block, lane, d)
                offer_four(block, lane, (a, b, c, d), (s, u, v, w))
                if self.checks:
                    broken += math.isnan(s) | math.isnan(u) | math.isnan(v) | math.isnan(w)
        rank_offers(block, t)
        return NAN_SCORE * ((broken > 0) | self.overlooked(block))


class AffineScanner(Scanner):
    """For a score of arm[0] + arm[1] * now. That cannot be NaN while all three are finite, so
    only lanes where one may not be are checked. In those, `runner_up` is NaN.
    """

    checks = False

    def evaluate(self, block: Block, lane: int, arm: int) -> float:
        summary, moment = self.inputs(block, lane, arm)
        return fma(real(summary[1]), real(moment), real(summary[0]))

    def after_refresh(self, block: Block) -> int:
        for lane in range(block.lanes):
            plain()
            block.runner_up[lane] = math.nan
        return 0

    def after_pull(self, block: Block, lane: int, digest: Any) -> int:
        block.runner_up[lane] += 0.0 * digest[0] + 0.0 * digest[1]
        return 0

    def overlooked(self, block: Block) -> bool:
        suspects, broken = 0, False
        for lane in range(block.lanes):
            wide()
            suspects |= (
                math.isnan(block.runner_up[lane] + 0.0 * self.inputs(block, lane, 0)[1]) << lane
            )
        while suspects:
            lane, suspects = lowest_bit(suspects), suspects & (suspects - 1)
            block.runner_up[lane] = 0.0
            for arm in range(block.arms):
                plain()
                self.after_pull(block, lane, self.inputs(block, lane, arm)[0])
                broken |= math.isnan(self.evaluate(block, lane, arm))
        return broken


class NormalQuantileScanner(AffineScanner):
    """For Bayes-UCB on a normal posterior, whose quantile is so many standard deviations up."""

    def tick(self, now: Now) -> float:
        standard, tail = (0.0, 1.0), math.exp(-self.policy.tick(now))
        return real(self.policy.family.upper_quantile(standard, tail, self.policy.inverse))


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
