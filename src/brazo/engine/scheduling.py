"""Cuts one policy's runs into blocks and tasks. No cut changes any run's result."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from brazo.engine.block import MAX_LANES, allocate, row_length, words_needed
from brazo.engine.compilation import compiled
from brazo.engine.loop import Simulation
from brazo.engine.loop_hints import WIDTH
from brazo.engine.players import FAULTS, Scanner
from brazo.engine.workers import Task
from brazo.errors import PolicyError

CACHED_CELLS = 2**13  # a block this large still fits the second-level cache
MOST_CELLS = 2**18
TASKS_PER_THREAD = 8
SMALLEST_TASK = 2_000_000  # arm-rounds; less is not worth a trip through Python
STATEFUL_THREADS = 4


def block_width(runs: int, arms: int, threads: int, scans: bool = True) -> int:
    width = min(MAX_LANES, max(WIDTH, CACHED_CELLS // arms // WIDTH * WIDTH)) if scans else MAX_LANES
    width = min(width, max(1, MOST_CELLS // arms))
    blocks = threads * math.ceil(runs / (width * threads))  # the same number for each thread
    even = math.ceil(runs / blocks)
    return min(width, WIDTH * math.ceil(even / WIDTH)) if even >= WIDTH else even


def working_memory(runs: int, arms: int, threads: int) -> int:
    return 8 * min(threads, runs) * words_needed(block_width(runs, arms, threads, False), arms)


def cost(arms: int, rounds: Any) -> Any:
    """Rough work, in arm-rounds."""
    return (arms + 4) * rounds


def tasks(simulation: Simulation, threads: int, on_compile: Callable[[], object]) -> Iterator[Task]:
    world = simulation.world
    if world.source.stateful:  # its draws depend on the cuts, so they must not follow `threads`
        threads = STATEFUL_THREADS
    arms, runs = world.means.shape[1], len(world.keys) * world.runs
    width = block_width(runs, arms, threads, isinstance(simulation.player, Scanner))
    run_cost = cost(arms, float(world.marks[:, -1].mean()))
    wanted = max(runs / (threads * TASKS_PER_THREAD), SMALLEST_TASK / run_cost)
    size = width * max(1, int(wanted / width))
    example = np.zeros(0), 0, (0, 0, 0), np.zeros(0, np.int64), np.zeros(0)
    kernel = compiled(simulation, *example, on_compile=on_compile)

    def play(first: int, stop: np.ndarray, done: np.ndarray) -> None:
        own_kernel, source = kernel, world.source.for_task([int(world.keys[0]), first])
        if source is not world.source:
            own_world = dataclasses.replace(world, source=source)
            own_kernel = compiled(dataclasses.replace(simulation, world=own_world), *example)
        span = first, min(first + size, runs), width
        fault = own_kernel(allocate(width, arms), row_length(width, arms), span, stop, done)
        source.raise_failure()
        for code, message in FAULTS.items():
            if fault & code:
                raise PolicyError(f"{simulation.player.policy.name}: {message}.")

    for first in range(0, runs, size):
        yield Task(partial(play, first), run_cost)
