"""Cuts one policy's runs into blocks and tasks. No cut changes any run's result."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from brazo.engine.block import MAX_LANES, allocate, row_length, words_needed
from brazo.engine.compilation import Kernel
from brazo.engine.context_worlds import ContextWorld
from brazo.engine.diagnosis import compile_player, raise_fault
from brazo.engine.feedback import Feedback, LateFeedback
from brazo.engine.loop import Simulation
from brazo.engine.loop_hints import WIDTH
from brazo.engine.scanners import Scanner
from brazo.engine.scoreboard import Scoreboard
from brazo.engine.workers import Task
from brazo.engine.worlds import World

CACHED_CELLS = 2**13  # a block this large still fits the second-level cache
MOST_CELLS, MOST_SPARE = 2**18, 2**23
TASKS_PER_THREAD = 8
SMALLEST_TASK = 2_000_000  # arm-rounds; less is not worth a trip through Python
STATEFUL_THREADS = 4
MODEL_WORDS = 22_000


def block_width(runs: int, arms: int, threads: int, scans: bool, spare: int) -> int:
    width = (
        min(MAX_LANES, max(WIDTH, CACHED_CELLS // arms // WIDTH * WIDTH)) if scans else MAX_LANES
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


def tasks(
    world: World,
    player: Any,
    scoreboard: Scoreboard,
    lag: Lag,
    threads: int,
    on_compile: Callable[[], object],
) -> Iterator[Task]:
    if world.source.stateful:  # its draws depend on the cuts, so they must not follow `threads`
        threads = STATEFUL_THREADS
    arms, runs = world.means.shape[1], len(world.keys) * world.runs
    policy = player.policy
    queue = lag.queue(int(world.marks.max()))
    late = LateFeedback(*lag, 0, queue, int(policy.counts_pending))
    spare = player.memory + 3 * queue
    width = block_width(runs, arms, threads, isinstance(player, Scanner), spare)
    if policy.contextual:  # the block's models must stay in the cache
        width = min(width, 1 << max(MODEL_WORDS // player.memory, 1).bit_length() - 1)
    if isinstance(world, ContextWorld):
        apart = replace(world, start=width * spare, stride=world.size + 8)
        world = replace(world, stride=player.memory) if policy.contextual else apart
        spare += world.size + 8
    feedback = replace(late, start=width * player.memory) if queue else Feedback()
    run_cost = cost(arms + policy.contextual * player.memory // 8, float(world.marks[:, -1].mean()))
    wanted = max(runs / (threads * TASKS_PER_THREAD), SMALLEST_TASK / run_cost)
    size = width * max(1, int(wanted / width))
    opening, surveys = arms * bool(policy.tries_each_arm), int(policy.family.learns_scale)
    simulation = Simulation(
        world, compile_player(player, on_compile), feedback, scoreboard, opening, surveys
    )
    kernel = Kernel(simulation, on_compile)

    def play(first: int, shared: int) -> None:
        own_kernel, source = kernel, world.source.for_task([int(world.keys[0]), first])
        if source is not world.source:
            own_kernel = Kernel(replace(simulation, world=replace(world, source=source)))
        buffer, last = allocate(width, arms, spare), min(first + size, runs)
        fault = own_kernel(buffer.ctypes.data, row_length(width, arms), first, last, width, shared)
        source.raise_failure()
        raise_fault(policy, fault)

    for first in range(0, runs, size):
        yield Task(partial(play, first), cost(arms, 1))
