"""Cuts one policy's runs into blocks and tasks. No cut changes any run's result."""

import math
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from brazo.compiler.columns import MAX_LANES
from brazo.compiler.compilation import Kernel, content_digest
from brazo.compiler.loop_hints import WIDTH
from brazo.compiler.translation import digest
from brazo.engine.block import allocate, row_length, words_needed
from brazo.engine.diagnosis import compile_player, raise_fault
from brazo.engine.feedback import Feedback, LateFeedback
from brazo.engine.leaping.leapers import Leaper
from brazo.engine.leaping.loop import LeapingSimulation
from brazo.engine.loop import Simulation, SoloSimulation
from brazo.engine.players.base import Player
from brazo.engine.players.scanners import Scanner
from brazo.engine.scoreboard import Scoreboard
from brazo.engine.workers import Task
from brazo.engine.worlds.base import World
from brazo.engine.worlds.contextual import ContextWorld
lazy from brazo.compiler.interpreter import Interpreted

CACHED_CELLS = 2**13  # a block this large still fits the second-level cache
MOST_CELLS, MOST_SPARE = 2**18, 2**23
TASKS_PER_THREAD = 8
SMALLEST_TASK = 2_000_000  # arm-rounds; less is not worth a trip through Python
NOMINAL_THREADS = 4
PORTABLE = 256, 100_000_000  # the most tasks, and the smallest, where they are sent or stored
WORTH_SOLO = 500_000  # rounds, from which a run repays a compilation of its own
MODEL_WORDS = 22_000
PYTHON_LANES, FEWEST_PYTHON_TASKS = 16, 6


def block_width(runs: int, arms: int, threads: int, scans: bool, spare: int) -> int:
    width = (
        min(MAX_LANES, max(2 * WIDTH, CACHED_CELLS // arms // WIDTH * WIDTH))
        if scans
        else MAX_LANES
    )
    width = min(width, max(1, min(MOST_CELLS // arms, MOST_SPARE // (spare + 1))))
    blocks = threads * math.ceil(runs / (width * threads))  # the same number for each thread
    even = math.ceil(runs / blocks)
    return min(width, WIDTH * math.ceil(even / WIDTH)) if even >= WIDTH else even


def working_memory(runs: int, arms: int, threads: int, spare: int) -> int:
    width = block_width(runs, arms, threads, False, spare)
    return 8 * min(threads, runs) * words_needed(width, arms, spare)


class Lag(NamedTuple):
    delay: int = 0
    batch: int = 1

    def queue(self, horizon: int) -> int:
        """The most rewards that can be waiting."""
        return 0 if self == Lag() else min(self.delay + self.batch, horizon)


def cost(arms: int, rounds: Any) -> Any:
    """Rough work, in arm-rounds."""
    return (arms + 4) * rounds


@contextmanager
def _globally_seeded(key: int, first: int) -> Iterator[None]:
    """Libraries such as scikit-learn draw from the global generators unless told otherwise."""
    before = random.getstate(), np.random.get_state()  # noqa: NPY002
    random.seed(key + first)
    np.random.seed(np.random.SeedSequence([key, first]).generate_state(2))  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(before[0])
        np.random.set_state(before[1])  # noqa: NPY002


class Schedule:
    """With no `threads`, the cuts suit any machine, and tasks are large enough to send or store."""

    def __init__(
        self,
        world: World,
        player: Any,
        scoreboard: Scoreboard,
        lag: Lag,
        threads: int | None,
        interpreted: bool = False,
    ) -> None:
        policy, self.arms = player.policy, world.means.shape[1]
        self.runs, self.player, self.scoreboard = len(world.keys) * world.runs, player, scoreboard
        tasks, smallest = (threads * TASKS_PER_THREAD, SMALLEST_TASK) if threads else PORTABLE
        self.interpreted, self.leaps = interpreted, isinstance(player, Leaper)
        self.in_python = interpreted or world.in_python or policy._in_python
        fixed_cuts = world.source.stateful or self.in_python  # since their draws depend on them
        if fixed_cuts:
            threads, tasks, smallest = None, NOMINAL_THREADS * TASKS_PER_THREAD, SMALLEST_TASK
        queue = lag.queue(int(world.curve_rounds.max()))
        self.spare, scans = player.memory + 3 * queue, isinstance(player, Scanner)
        width = block_width(self.runs, self.arms, threads or NOMINAL_THREADS, scans, self.spare)
        if policy.contextual:  # the block's models must stay in the cache
            width = min(width, 1 << max(MODEL_WORDS // player.memory, 1).bit_length() - 1)
        self.solo = (
            width <= 2 and world.curve_rounds.max() >= WORTH_SOLO and isinstance(player, Player)
        )
        self.solo = self.leaps or (self.solo and not fixed_cuts)
        width = 1 if self.solo or interpreted else width
        if self.in_python:
            width = min(width, max(1, self.runs // FEWEST_PYTHON_TASKS), PYTHON_LANES)
        if isinstance(world, ContextWorld):
            apart = replace(world, start=width * self.spare, stride=world.size + 8)
            self.spare += world.size + 8
            world = replace(world, stride=player.memory) if policy.contextual else apart
        late = LateFeedback(*lag, width * player.memory, queue, int(policy.counts_pending))
        self.world, self.width, self.feedback = world, width, late if queue else Feedback()
        breadth = self.arms + policy.contextual * player.memory // 8
        run_cost = cost(breadth, float(world.curve_rounds[:, -1].mean()))
        self.size = width * max(1, int(max(self.runs / tasks, smallest / run_cost) / width))
        self.size = width if self.in_python and not world.source.stateful else self.size
        self.firsts = range(0, self.runs, self.size)
        self._compiled: tuple[Any, Any] | None = None

    def simulation(self, player: Any) -> Any:
        """`player` is the schedule's own where it is compiled in, and else its kernel."""
        policy = self.player.policy
        opening = self.arms * bool(policy.tries_each_arm and self.world.slots == 1)
        rest = self.scoreboard, opening, int(policy.family.learns_scale)
        if self.leaps:
            return LeapingSimulation(self.world, player, *rest)
        kind = SoloSimulation if self.solo else Simulation
        return kind(self.world, player, self.feedback, *rest)

    def to_compile(self) -> Any:
        """The part that is particular to this policy, and so the slowest to get."""
        return self.simulation(self.player) if self.leaps else self.player

    def task(self, first: int, on_compile: Callable[[], object] = lambda: None) -> Task:
        if not self._compiled:
            alone = self.interpreted or self.leaps
            kernel = None if alone else compile_player(self.player, on_compile)
            simulation = self.simulation(self.player if self.solo or not kernel else kernel)
            self._compiled = simulation, self._runner(simulation, on_compile)
        return Task(partial(self._play, *self._compiled, first), cost(self.arms, 1))

    def _runner(self, simulation: Any, on_compile: Callable[[], object]) -> Any:
        if not self.interpreted:
            return Kernel(simulation, on_compile)
        return Interpreted(simulation)

    def _play(self, simulation: Simulation, kernel: Any, first: int, shared: int) -> None:
        world, width = self.world, self.width
        source = world.source.for_task([int(world.keys[0]), first])
        if source is not world.source:
            own = replace(simulation, world=replace(world, source=source))
            kernel = self._runner(own, lambda: None)
        buffer, last = allocate(width, self.arms, self.spare), min(first + self.size, self.runs)
        address = buffer if self.interpreted else buffer.ctypes.data
        with _globally_seeded(int(world.keys[0]), first) if self.in_python else nullcontext():
            fault = kernel(address, row_length(width, self.arms), first, last, width, shared)
        source.raise_failure()
        raise_fault(self.player.policy, fault)

    def _places(self, first: int) -> list[tuple[np.ndarray, Any]]:
        """Each array that a task writes to, and where."""
        board, runs = self.scoreboard, np.arange(first, min(first + self.size, self.runs))
        problem, run = np.divmod(runs, self.world.runs)
        kept = run < board.curves.shape[3]
        by_run = board.regret, board.best_pulls, board.pulls, board.lost, board.verdicts
        return [
            *((array, (problem, run)) for array in by_run),
            (board.curves, np.s_[:, problem[kept], :, run[kept]]),
            (board.pulls_so_far, np.s_[:, run[run < board.pulls_so_far.shape[1]]]),
            *((getattr(self.player, name), run) for name in getattr(self.player, "outputs", ())),
        ]

    def results(self, first: int) -> list[np.ndarray]:
        """The first is the regret, which is NaN for a run that has not ended."""
        return [array[where] for array, where in self._places(first)]

    def fill(self, first: int, results: list[np.ndarray]) -> None:
        for (array, where), values in zip(self._places(first), results, strict=True):
            array[where] = values

    @cached_property
    def fingerprint(self) -> str:
        """Of all that decides the results. Take it before any task has run."""
        parts = map(content_digest, (self.world, self.player, self.feedback))
        return digest(*parts, self.scoreboard.curves.shape, self.size)
