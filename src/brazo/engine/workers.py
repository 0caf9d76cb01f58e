"""Runs compiled tasks on threads, with progress, and stops them all at Ctrl-C or an error."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from typing import NamedTuple

import numpy as np


class Task(NamedTuple):
    work: Callable[[int], None]  # takes the address of [address of a stop flag, rounds played]
    cost: float  # of one round


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run_tasks(tasks: Iterable[Task], threads: int, report: Callable[[float], None]) -> None:
    """`tasks` may be lazy, so that later ones compile while earlier ones run."""
    stop = np.zeros(16, np.int64)
    running: dict[Future[None], tuple[np.ndarray, float]] = {}
    finished_cost = 0.0
    pool = ThreadPoolExecutor(threads, "brazo")
    try:
        for task in tasks:
            shared = np.zeros(16, np.int64)  # wide enough for a cache line of its own
            shared[0] = stop.ctypes.data
            running[pool.submit(task.work, shared.ctypes.data)] = shared, task.cost
        while running:
            for future in wait(running, 0.1, FIRST_EXCEPTION).done:
                future.result()
                shared, cost = running.pop(future)
                finished_cost += shared[1] * cost
            report(finished_cost + sum(shared[1] * cost for shared, cost in running.values()))
    finally:
        stop[0] = 1
        pool.shutdown(cancel_futures=True)


def play_here(task: Task) -> None:
    """On this thread, where a debugger and Ctrl-C reach any Python that it runs."""
    shared = np.zeros(3, np.int64)
    shared[0] = shared[2:].ctypes.data
    task.work(shared.ctypes.data)
