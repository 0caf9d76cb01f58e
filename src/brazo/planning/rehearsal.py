"""Runs a design many times side by side, a batch at a time, by the same rules as a store."""

from collections import deque
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from brazo.planning.outcomes import Payouts
from brazo.stats.allocation import block_counts, normalised, race, split
from brazo.stats.course import Course, advance, verdict_at
from brazo.stats.design import EVEN, Design
from brazo.stats.overlap import Overlap
from brazo.stats.statistics import Centres, Statistics
from brazo.stats.sums import Tally, ratio
lazy from brazo.agent.tallied import TalliedRun

POLICY_DRAWS = 100  # of a random policy's scores, for each set of probabilities


class Scenario(NamedTuple):
    payouts: Payouts
    drift: float = 0.0  # added to every mean, gradually, by the end
    delay: int = 0  # decisions until a reward is known


class Known(NamedTuple):
    """What the first `size` rewards of each run have shown."""

    size: int
    tally: Tally
    overlap: Overlap
    course: Course
    beaten: np.ndarray


class Rehearsed(NamedTuple):
    """Each field has an item, or a row, for each run."""

    winner: np.ndarray
    better: np.ndarray
    worse: np.ndarray
    futile: np.ndarray
    decided_at: np.ndarray  # the size at which it stopped or named a winner, or infinity
    pulls: np.ndarray
    means: np.ndarray  # each arm's plain mean when it stopped
    z_scores: (
        np.ndarray
    )  # at each look: the best arm's least z, and the most and least from the control


class Observer:
    """Turns batches of rewards into a course, for many runs."""

    def __init__(self, design: Design, arms: list[str], runs: int) -> None:
        self.design, self.question, self.centres = design, design.question(arms), Centres()
        self.statistics: Any = None
        self.course, self.look = Course.start((runs, len(arms))), 0
        self.beaten = np.zeros((runs, len(arms)), bool)

    def observe(self, values: np.ndarray, counts: np.ndarray, probabilities: np.ndarray) -> Tally:
        """`counts` says how often each arm paid each value, for each run. Returns their tally."""
        binary, values = self.design.binary, values[:, None]
        added = Statistics.of_batch(values, counts, probabilities, self.centres.of(values, binary))
        self.statistics = added if self.statistics is None else self.statistics + added
        ends: Any = (0.0, 1.0)
        if not binary:
            paid = np.where(counts > 0, values, np.nan)
            ends = (end(paid, axis=(0, 2))[:, None] for end in (np.nanmin, np.nanmax))
        total = added.tally.total.sum(axis=1, keepdims=True)
        self.centres.add(int(added.tally.count[0].sum()), total, *ends, binary)  # type: ignore[call-arg]
        return added.tally

    def judge(self) -> None:
        self.verdict = verdict_at(self.design, self.question, self.statistics, self.look)
        self.course = advance(self.course, self.verdict, self.design, self.question, self.look)
        if not self.design.looks:
            self.beaten = self.course.ruled_out(self.verdict.beaten)
        self.look += 1

    def z_scores(self) -> np.ndarray:
        ready = self.statistics.ready(self.design.binary)
        z = self.design.sign * ratio(*self.statistics.at_look(self.design.binary))
        z = z * (ready[..., None] & ready[..., None, :])
        leads = np.where(np.eye(z.shape[-1], dtype=bool), np.inf, z).min(axis=-1)
        from_control = z[..., self.question.control or 0]
        return np.stack([leads.max(axis=1), from_control.max(axis=1), -from_control.min(axis=1)], 1)


@dataclass
class Rehearsal:
    """A task that can be sent to another machine. With `judged` off, it only records z scores."""

    design: Design
    policy: Any  # the object that the design's text names
    arms: list[str]
    scenario: Scenario
    runs: int
    seed: tuple[int, ...]
    judged: bool = True

    def __call__(self) -> Rehearsed:
        design, (payouts, drift, delay) = self.design, self.scenario
        horizon, shape = design.horizon or 0, (self.runs, len(self.arms))
        generator = np.random.default_rng(self.seed)
        observer, choose = Observer(design, self.arms, self.runs), self._chooser(generator)
        tally, overlap = Tally.empty(shape), Overlap.empty(len(self.arms))
        history = deque([Known(0, tally, overlap, observer.course, observer.beaten)])
        pulls, means, decided_at = np.zeros(shape), np.zeros(shape), np.full(self.runs, np.inf)
        z_scores, start, batch_end = [], 0, 0
        for end in self._cuts():
            while len(history) > 1 and history[1].size <= start - delay:
                history.popleft()
            if start == batch_end:
                batch_end = design.batch_end(start)
                probabilities = np.asfortranarray(choose(history[0], start))
                block = (
                    block_counts(probabilities, batch_end - start, generator)
                    if design.blocks
                    else None
                )
            drawn = _deal(end - start, probabilities, block, generator)
            now = (
                payouts.with_means(payouts.means + drift * (start + end) / 2 / horizon)
                if drift
                else payouts
            )
            added = observer.observe(now.values, now.draw(drawn, generator), probabilities)
            if design.goal:
                overlap = Overlap.of_batch(added, probabilities) + overlap
            pulls += drawn * ~history[0].course.stopped[:, None]
            if end in design.looks:
                z_scores.append(observer.z_scores())
            if self.judged and (end in design.looks or (not design.looks and end == batch_end)):
                going = ~observer.course.stopped
                means[going] = observer.statistics.tally.mean[going]
                observer.judge()
                decided = observer.course.stopped | (observer.course.winner >= 0)
                decided_at[decided & np.isinf(decided_at)] = end
            history.append(
                Known(end, observer.statistics.tally, overlap, observer.course, observer.beaten)
            )
            start = end
            if history[0].course.stopped.all():
                break
        course, z = observer.course, np.reshape(z_scores, (-1, self.runs, 3)).swapaxes(0, 1)
        return Rehearsed(
            course.winner, course.better, course.worse, course.futile, decided_at, pulls, means, z
        )

    def _cuts(self) -> list[int]:
        """The sizes at which anything changes: a split, what is known, a look, or the centre."""
        design, delay, horizon = self.design, self.scenario.delay, self.design.horizon or 0
        batches = [design.batch_end(0)]
        while batches[-1] < horizon:
            batches.append(design.batch_end(batches[-1]))
        # Where the first batch is large, its first few centres hardly matter.
        doublings = (2**k for k in range(31) if 2**k > batches[0] / 16 or k % 4 == 0)
        sizes = *batches, *design.looks, *doublings
        shifted = *(size - delay for size in batches), *(size + delay for size in design.looks)
        return sorted({size for size in (*sizes, *shifted) if 0 < size <= horizon})

    def _chooser(self, generator: np.random.Generator) -> Any:
        design, control, run = self.design, self.design.question(self.arms).control, None
        if design.policy not in (None, EVEN):
            run = TalliedRun(self.policy, design, self.arms, int(generator.integers(2**63)))

        def choose(known: Known, made: int) -> Any:
            eligible = ~known.course.dropped
            if made < design.burn_in or not known.size or design.policy == EVEN:
                return normalised(1.0 * eligible)

            def policy(among: np.ndarray) -> np.ndarray:
                if run is None:
                    return race(design, known.tally, known.overlap, among, known.beaten, control)
                wanted = run.poll(known.size, run.oriented(known.tally), among, POLICY_DRAWS)
                return normalised(np.where(wanted.sum(axis=1, keepdims=True) > 0, wanted, among))

            ceilings = np.where(known.tally.count == 0, 1.0, np.inf)
            return split(design, policy, eligible, ceilings, control)

        return choose


def _deal(size: int, probabilities: np.ndarray, block: Any, generator: np.random.Generator) -> Any:
    """How many of the next `size` decisions go to each arm. They come out of the block, if any."""
    if block is None:
        return np.asfortranarray(generator.multinomial(size, probabilities))
    drawn = np.array(block, order="F")
    if size < block[0].sum():
        left = np.full(len(block), size)
        for arm in range(block.shape[1]):
            drawn[:, arm] = generator.hypergeometric(
                block[:, arm], block[:, arm + 1 :].sum(1), left
            )
            left -= drawn[:, arm]
    block -= drawn
    return drawn
