"""Runs compiled tasks on threads, with progress, and stops them all at Ctrl-C or an error."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from typing import NamedTuple

import numpy as np


class Task(NamedTuple):
    work: Callable[[np.ndarray, np.ndarray], None]  # (stop, done); it counts runs in done[0]
    cost: float  # of one run


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run_tasks(tasks: Iterable[Task], threads: int, report: Callable[[float], None]) -> None:
    """`tasks` may be lazy, so that later ones compile while earlier ones run."""
    stop = np.zeros(1, np.int64)
    running: dict[Future[None], tuple[np.ndarray, float]] = {}
    finished_cost = 0.0
    pool = ThreadPoolExecutor(threads, "brazo")
    try:
        for task in tasks:
            done = np.zeros(16)  # wide enough for a cache line of its own
            running[pool.submit(task.work, stop, done)] = done, task.cost
        while running:
            for future in wait(running, 0.1, FIRST_EXCEPTION).done:
                future.result()
                done, cost = running.pop(future)
                finished_cost += done[0] * cost
            report(finished_cost + sum(done[0] * cost for done, cost in running.values()))
    finally:
        stop[0] = 1
        pool.shutdown(cancel_futures=True)
