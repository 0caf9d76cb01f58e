"""Bayes-optimal play for Bernoulli arms, by dynamic programming backwards from the horizon.

Arms share one prior, so only states with falling numbers of pulls are kept. The states with given
pulls form a box, with an axis for each arm's wins; the first arm's is the inner one.
"""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from brazo._base.errors import InputError
from brazo._base.memory import require_memory
from brazo._base.progress import Progress
from brazo.compiler.annotations import Compiled
from brazo.compiler.compilation import Kernel
from brazo.compiler.primitives import larger
from brazo.engine import Task, available_cores, run_tasks

MOST_ARMS = 8  # a byte marks the best arms
TIE = 1e-14  # values within this share of each other are equal


@dataclass
class Solution(Compiled):
    """`moves` has, for each state, a bit for each best arm. Two arms need less: the first arm
    gets better with its wins, so each row is stored as the place where it overtakes the second.
    """

    value: float
    radix: np.ndarray  # turns pulls into a place in `starts`
    starts: np.ndarray  # of each box in `moves`
    moves: np.ndarray

    def best_arms(self, pulls: np.ndarray, wins: np.ndarray) -> int:
        key = state = 0
        for arm in range(len(pulls) - 1, -1, -1):
            key += int(pulls[arm]) * self.radix[arm]
            state = state * (int(pulls[arm]) + 1) + int(wins[arm])
        if len(pulls) != 2:
            return int(self.moves[self.starts[key] + state])
        crossing = int(self.moves[self.starts[key] + int(wins[1])])
        return int((2 * wins[0] + 1 >= crossing) | (2 * wins[0] + 1 <= crossing) << 1)


@dataclass
class Layer(Compiled):
    """One step back: the values after t pulls, from those after t + 1."""

    alpha: float
    beta: float
    boxes: np.ndarray  # a row of pulls each
    places: np.ndarray  # of each box in its own layer's values
    later: np.ndarray
    values: np.ndarray
    worths: np.ndarray  # for each thread, a row for each arm, and one for the first arm's means
    plan: Solution

    def main(self, thread: int, threads: int, c: int, d: int, e: int, f: int) -> int:
        worths, arms = self.worths[thread], self.boxes.shape[1]
        for box in range(thread, len(self.boxes), threads):
            pulls, key, rows = self.boxes[box], 0, 1
            for arm in range(arms):
                key += pulls[arm] * self.plan.radix[arm]
                rows *= pulls[arm] + 1 if arm else 1
            width = pulls[0] + 1
            for wins in range(width):
                worths[arms, wins] = (self.alpha + wins) / (self.alpha + self.beta + pulls[0])
            for row in range(rows):
                values = self.values[self.places[key] + row * width :][:width]
                for arm in range(arms):
                    self.worth(pulls, key, row, arm, worths[arm][:width], worths[arms])
                    own = worths[arm]
                    for i in range(width):
                        values[i] = larger(values[i], own[i]) if arm else own[i]
                if len(self.plan.moves):
                    self.keep(self.plan.starts[key], row, values, worths, arms)
        return 0

    def worth(
        self, pulls: np.ndarray, key: int, row: int, arm: int, out: np.ndarray, means: np.ndarray
    ) -> None:
        """Of pulling `arm` next, along one row. It then swaps with the first of its equals."""
        front = arm
        while front and pulls[front - 1] == pulls[arm]:
            front -= 1
        start = self.places[key + self.plan.radix[front]]
        stride = step = win = 1
        won = 0
        for axis in range(len(pulls)):
            owner = arm if axis == front else (front if axis == arm else axis)
            if owner == 0:
                step = stride
            else:
                rest = row
                for inner in range(1, owner):
                    rest //= pulls[inner] + 1
                start += rest % (pulls[owner] + 1) * stride
                won = rest % (pulls[owner] + 1) if owner == arm else won
            win = stride if axis == front else win
            stride *= pulls[axis] + 1 + (axis == front)
        mean = (self.alpha + won) / (self.alpha + self.beta + pulls[arm])
        lose, gain = self.later[start:], self.later[start + win :]
        for i in range(len(out)):
            at, chance = np.uint64(i * step), mean if arm else means[i]
            out[i] = lose[at] + chance * (1 + gain[at] - lose[at])

    def keep(self, start: int, row: int, values: np.ndarray, worths: np.ndarray, arms: int) -> None:
        if arms == 2:
            crossing, first, second = 0, worths[0], worths[1]
            for i in range(len(values)):
                level = values[i] * (1 - TIE)
                crossing += (first[i] < level) + (second[i] >= level)
            self.plan.moves[start + row] = crossing
            return
        moves = self.plan.moves[start + row * len(values) :]
        for arm in range(arms):
            own = worths[arm]
            for i in range(len(values)):
                moves[i] |= (own[i] >= values[i] * (1 - TIE)) << arm


def _falling(total: int, arms: int, most: int) -> Iterator[tuple[int, ...]]:
    if arms == 1:
        yield (total,)
        return
    for first in range(-(-total // arms), min(total, most) + 1):
        for rest in _falling(total - first, arms - 1, first):
            yield first, *rest


def _require_room(arms: int, horizon: int, keep_policy: bool) -> None:
    if arms > MOST_ARMS:
        raise InputError(f"The exact optimum takes at most {MOST_ARMS} arms.")
    orders = math.factorial(arms) / 1.3  # the states left by symmetry, with room for equal pulls
    layer = math.comb(horizon + 2 * arms - 1, 2 * arms - 1) / orders
    moves = 2 * layer if arms == 2 else math.comb(horizon + 2 * arms, 2 * arms) / orders
    require_memory(16 * layer + keep_policy * moves, "Use fewer arms or a shorter horizon")


@functools.lru_cache(maxsize=1)
def solve(arms: int, horizon: int, alpha: float, beta: float, *, keep_policy: bool) -> Solution:
    _require_room(arms, horizon, keep_policy)
    extents = np.array([horizon // (arm + 1) + 1 for arm in range(arms)])
    radix = extents.cumprod() // extents
    places, starts = np.zeros((2, extents.prod()), np.int64)
    layers = [np.array(list(_falling(t, arms, t))) for t in range(horizon + 1)]
    states, stored = [], 0
    for t, boxes in enumerate(layers):
        sizes = (boxes + 1).prod(axis=1)
        kept = (boxes[:, 1] + 1 if arms == 2 else sizes) * (t < horizon)
        places[boxes @ radix], starts[boxes @ radix] = (
            sizes.cumsum() - sizes,
            stored + kept.cumsum() - kept,
        )
        states.append(int(sizes.sum()))
        stored += int(kept.sum())
    require_memory(16 * states[-1] + keep_policy * stored, "Use fewer arms or a shorter horizon")
    plan = Solution(
        0.0, radix, starts, np.zeros(stored * keep_policy, np.uint16 if arms == 2 else np.uint8)
    )
    later, values = np.zeros(states[-1]), np.zeros(states[-1])
    threads = available_cores()
    worths = np.zeros((threads, arms + 1, horizon + 8))
    with Progress(sum(states), True, "Solving") as progress:
        for t in range(horizon - 1, -1, -1):
            kernel = Kernel(
                Layer(alpha, beta, layers[t], places, later, values, worths, plan),
                progress.compiling,
            )
            shares = [partial(_share, kernel, thread, threads) for thread in range(threads)]
            run_tasks([Task(share, 0) for share in shares], threads, lambda _: None)
            later, values = values, later
            progress.update(sum(states[t:]))
    return replace(plan, value=float(later[0]))


def _share(kernel: Kernel, thread: int, threads: int, _: int) -> None:
    kernel(thread, threads, 0, 0, 0, 0)
