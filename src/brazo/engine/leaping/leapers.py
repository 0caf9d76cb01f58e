"""For each kind of policy, when a stretch of rounds can be played at once. A block has one lane.

`advance` plays from round t, and returns how many rounds it played. That is `most` if the leap was
safe. Tallies keep no squares, which these policies do not use in these families.
"""

import math
from typing import Any

from brazo.compiler.annotations import Compiled, outlined
from brazo.compiler.columns import load
from brazo.compiler.layout import Layout
from brazo.compiler.loop_hints import plain
from brazo.compiler.primitives import blank_result
from brazo.engine.block import NEVER, Block
from brazo.engine.leaping.totals import RISK, TOTALS, binomial, wait
from brazo.engine.players.base import now_of, real
from brazo.engine.players.ranking import pick_top
from brazo.engine.players.surveying import next_survey
from brazo.engine.run_view import run_of
from brazo.engine.shortcuts.densities import density_for
from brazo.engine.tallies import ANY_ARM, Tally, view

MOST_DEVIATIONS = 40.0  # below a leader's mode; past them its posterior is still too wide


class Leaper(Compiled):
    """For an index that rises with time and with the arm's mean, and falls with its pulls."""

    memory = 0

    def __init__(self, policy: Any) -> None:
        self.policy, self.family = policy, policy.family
        self.totals = TOTALS[policy.family.name](policy.family)

    def digest(self, block: Block, arm: int, tally: Tally) -> Any:
        return self.policy.summarise(view(block, self.policy, 0, arm, tally))

    def summary(self, block: Block, arm: int) -> Any:
        return load(block.summary, arm, blank_result(self.policy.summarise, ANY_ARM))

    @outlined
    def refresh(self, block: Block, arm: int) -> None:
        block.summary[arm] = self.digest(block, arm, (block.pulls[arm], block.total[arm], 0.0))

    def due(self, block: Block, t: int) -> int:
        """Do what falls due in round t. Returns the next round in which something does."""
        return NEVER

    @outlined
    def score(self, block: Block, summary: Any, t: int) -> float:
        return real(self.policy.score(summary, self.policy.tick(now_of(block, 0, t))))

    @outlined
    def play(self, block: Block, arm: int, count: float, rng: Any) -> None:
        family, mean = self.family, block.mean[arm]
        if count > 0:
            paid = self.totals.draw(mean, arm, count, rng)
            block.pulls[arm] += count
            block.total[arm] += family.offset * count + family.sign * paid
            block.regret[0] += count * family.sign * (block.best[0] - mean)
            block.best_pulls[0] += count * (mean == block.best[0])
            self.refresh(block, arm)

    @outlined
    def farthest(self, block: Block, arm: int, count: float, side: float) -> float:
        """The lowest (side -1) or highest (side 1) that its mean can be, within so many pulls."""
        family, pulls, total = self.family, block.pulls[arm], block.total[arm]
        stray = side * self.totals.stray(block.mean[arm], arm, count, side * family.sign > 0)
        expected = count * (family.offset + family.sign * block.mean[arm])
        first, last = (total + stray) / pulls, (total + expected + stray) / (pulls + count)
        mean = side * max(side * first, side * last)
        if family.binary:
            return min(max(mean, 0.0), 1.0)
        return real(family.sign * max(family.sign * mean, 0.0) if family.learns_scale else mean)

    def lowest(self, block: Block, arm: int, count: float) -> float:
        return self.farthest(block, arm, count, -1.0)

    @outlined
    def leader(self, block: Block, t: int) -> int:
        for arm in range(block.arms):
            plain()
            block.score[arm] = self.score(block, self.summary(block, arm), t)
        return pick_top(block, 0, t)[0]

    @outlined
    def holds(self, block: Block, leader: int, t: int, count: int) -> bool:
        pulls = block.pulls[leader] + count
        worst = pulls, pulls * self.lowest(block, leader, float(count)), 0.0
        least = self.score(block, self.digest(block, leader, worst), t)
        for arm in range(block.arms):
            plain()
            if arm != leader and not self.score(block, self.summary(block, arm), t + count) < least:
                return False
        return True

    def advance(self, block: Block, t: int, most: int, rng: Any) -> int:
        leader = self.leader(block, t)
        count = most if most > 1 and self.holds(block, leader, t, most) else 1
        self.play(block, leader, float(count), rng)
        return count


class SteadyLeaper(Leaper):
    """For greedy, whose scores do not change with time."""

    @outlined
    def score(self, block: Block, summary: Any, t: int) -> float:
        return real(self.policy.score(summary))


class SurveyLeaper(SteadyLeaper):
    """For auto. No leap passes a survey."""

    layout = Layout(0)

    @outlined
    def due(self, block: Block, t: int) -> int:
        if block.survey_at[0] <= t:
            block.shared[0] = self.policy.survey(run_of(block, self, 0), now_of(block, 0, t))
            block.survey_at[0] = next_survey(self.policy, block.horizon[0], t)
            for arm in range(block.arms):
                self.refresh(block, arm)
        return int(block.survey_at[0])

    def lowest(self, block: Block, arm: int, count: float) -> float:
        """Lower still, by what the prior's pull can weaken as the arm's pulls grow."""
        centre, strength, _ = load(block.shared, 0, (0.0, 0.0, 0.0))
        mean, pulls = self.farthest(block, arm, count, -1.0), block.pulls[arm]
        pull = strength * abs(mean - centre) + (self.family.prior_a > 0)
        lowest = mean - pull * count / (pulls * (pulls + strength))
        return lowest if lowest * mean >= 0 or not self.family.prior_a else math.nan


class ExploringLeaper(SteadyLeaper):
    """For a constant chance of exploring. Every arm is pulled in a leap, so every mean moves."""

    @outlined
    def holds(self, block: Block, leader: int, t: int, count: int) -> bool:
        least = self.lowest(block, leader, float(count))
        for arm in range(block.arms):
            plain()
            if arm != leader and not self.farthest(block, arm, float(count), 1.0) < least:
                return False
        return True

    def advance(self, block: Block, t: int, most: int, rng: Any) -> int:
        leader, share = self.leader(block, t), real(self.policy.explore(now_of(block, 0, t)))
        count = most if most > 1 and (share == 1 or self.holds(block, leader, t, most)) else 1
        left = binomial(float(count), share, rng)
        self.play(block, leader, count - left, rng)
        for arm in range(block.arms if left else 0):
            pulls = binomial(left, 1 / (block.arms - arm), rng)
            self.play(block, arm, pulls, rng)
            left -= pulls
        return count


class RarelyExploringLeaper(SteadyLeaper):
    """For a chance of exploring that falls with time. A leap ends where a round may explore."""

    def advance(self, block: Block, t: int, most: int, rng: Any) -> int:
        leader, share = self.leader(block, t), real(self.policy.explore(now_of(block, 0, t)))
        count = most if most > 1 and self.holds(block, leader, t, most) else 1
        calm = wait(share, rng)
        self.play(block, leader, min(calm, float(count)), rng)
        if calm >= count:
            return count
        explores = rng.uniform() * share < self.policy.explore(now_of(block, 0, t + int(calm)))
        self.play(block, int(rng.uniform() * block.arms) if explores else leader, 1.0, rng)
        return int(calm) + 1


class SamplingLeaper(Leaper):
    """For Thompson sampling. The leader's draws stay above a level throughout the leap, so a round
    matters only if another arm's draw passes it. Those rounds are found under each arm's tangent.
    """

    def __init__(self, policy: Any) -> None:
        super().__init__(policy)
        self.density = density_for(policy.family)

    @outlined
    def tail(self, posterior: Any, level: float) -> tuple[float, float, float]:
        """The mass under the tangent beyond `level`, the density's fall there, and its slope."""
        mode, _, height = self.density.peak(posterior)
        fall, slope = self.density.fall(posterior, level - mode)
        return height * math.exp(-fall) / slope if height > 0 else math.nan, fall, slope

    def level(self, block: Block, leader: int, count: int) -> float:
        """The posterior is widest at the start. It may be lowest at the end, as its prior fades."""
        pulls, mean = block.pulls[leader], self.lowest(block, leader, float(count))
        first, below = self.extent(block, leader, pulls, mean)
        last, later = self.extent(block, leader, pulls + count, mean)
        return min(first, last) - max(below, later) if below > 0 and later > 0 else math.nan

    @outlined
    def extent(self, block: Block, arm: int, pulls: float, mean: float) -> tuple[float, float]:
        """A posterior's mode, and how far below it a draw can fall."""
        posterior = self.digest(block, arm, (pulls, pulls * mean, 0.0))
        (mode, sd, _), deviations = self.density.peak(posterior), 10.0
        while deviations < MOST_DEVIATIONS:
            if -RISK < self.tail(posterior, mode - deviations * sd)[0] <= 0:
                return mode, deviations * sd
            deviations *= 1.1
        return mode, math.nan

    @outlined
    def sample(self, block: Block, arm: int, rng: Any) -> float:
        return real(self.density.sample(self.summary(block, arm), rng))

    def advance(self, block: Block, t: int, most: int, rng: Any) -> int:
        leader = 0
        for arm in range(block.arms):
            leader = arm if block.pulls[arm] > block.pulls[leader] else leader
        level = self.level(block, leader, most) if most > 1 else math.nan
        calm, top, best = float(most), -math.inf, leader
        for arm in range(block.arms):
            if arm != leader and not math.isnan(level):
                mass, _, slope = self.tail(self.summary(block, arm), level)
                level = level if 0 <= mass < 1 and slope > 0 else math.nan
                block.score[arm] = wait(mass, rng)
                calm = min(calm, block.score[arm])
        calm = 0.0 if math.isnan(level) else calm
        self.play(block, leader, calm, rng)
        if calm == most:
            return most
        for arm in range(block.arms):
            if arm == leader or math.isnan(level):
                draw = self.sample(block, arm, rng)
            else:
                draw = (
                    self.beyond(block, arm, level, rng) if block.score[arm] == calm else -math.inf
                )
            top, best = (draw, arm) if draw > top else (top, best)
        self.play(block, best, 1.0, rng)
        return int(calm) + 1

    @outlined
    def beyond(self, block: Block, arm: int, level: float, rng: Any) -> float:
        """A point under the tangent. If it is not under the density, the draw fell short."""
        posterior = self.summary(block, arm)
        _, fall, slope = self.tail(posterior, level)
        along = rng.exponential()
        kept = self.tail(posterior, level + along / slope)[1] - fall - along < rng.exponential()
        return float(level + along / slope) if kept else -math.inf


class RotatingLeaper(Leaper):
    """For round-robin."""

    def advance(self, block: Block, t: int, most: int, rng: Any) -> int:
        for arm in range(block.arms):
            turns = (most - (arm - t) % block.arms + block.arms - 1) // block.arms
            self.play(block, arm, float(turns), rng)
        return most


class OracleLeaper(Leaper):
    def advance(self, block: Block, t: int, most: int, rng: Any) -> int:
        self.play(block, block.best_arm[0], float(most), rng)
        return most
