"""Plays tasks that run Python, which threads cannot share, here and in other processes."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from threading import Lock, Timer
from typing import Any

from brazo._base.errors import InputError
from brazo.engine import Schedule, play_here
lazy from brazo.simulation.shipping import pack, play_packed, ready, this_release

ALONE_SECONDS = 1.0  # a shorter job would be over before another process had started
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
Place = tuple[int, int]  # a schedule's position, and a task's first run


class Helpers:
    """Other processes. Each takes a task from the back of `waiting` whenever it is free."""

    def __init__(self, job: Any, waiting: deque[Place], count: int) -> None:
        self.job, self.waiting, self.count = job, waiting, min(count, len(waiting) - 1)
        self.lock, self.taken = Lock(), dict[Place, Future[Any]]()
        self.executor: Any = None

    def start(self) -> None:
        import loky

        # What cannot be sent is all played here.
        with self.lock, suppress(InputError):
            if self.waiting and self.count > 0:
                self.packed = pack(self.job)
                self.executor = loky.ProcessPoolExecutor(self.count, env=ONE_THREAD)
        for _ in range(self.count if self.executor else 0):
            self.executor.submit(ready, self.packed).add_done_callback(self.go_on)

    def go_on(self, last: Future[Any]) -> None:
        with self.lock:
            if last.cancelled() or last.exception() or not self.waiting:
                return
            place = self.waiting.pop()
            future = self.executor.submit(play_packed, self.packed, this_release(), *place)
            self.taken[place] = future
        future.add_done_callback(self.go_on)

    def next_here(self) -> Place | None:
        with self.lock:
            return self.waiting.popleft() if self.waiting else None


def play_in_python(
    job: Any,
    schedules: Sequence[Schedule],
    wanted: Sequence[Place],
    cores: int,
    report: Callable[[int], None],
) -> None:
    """`report` is told how many tasks have been begun."""
    helpers = Helpers(job, deque(wanted), cores - 1)
    (timer := Timer(ALONE_SECONDS, helpers.start)).start()
    try:
        while place := helpers.next_here():
            play_here(schedules[place[0]].task(place[1]))
            report(len(wanted) - len(helpers.waiting))
        for (position, first), future in helpers.taken.items():
            try:
                schedules[position].fill(first, future.result())
            except Exception:  # played here, it either works or fails with a whole traceback
                play_here(schedules[position].task(first))
    finally:
        with helpers.lock:
            helpers.waiting.clear()
        timer.cancel()
        timer.join()
        if helpers.executor:
            helpers.executor.shutdown(kill_workers=True)
