"""Where a job's tasks run: on threads here or on a cluster, perhaps with a checkpoint."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

from brazo._base.checks import whole
from brazo._base.errors import InputError, needs_extra
from brazo._base.progress import Progress
from brazo.compiler.precompile import helper
from brazo.engine import Schedule, Task, available_cores, run_tasks
from brazo.simulation.checkpoint import Checkpoint
lazy from brazo.simulation.processes import play_in_python

MAX_THREADS = 1024
Folder = str | os.PathLike[str] | None


class Site(NamedTuple):
    threads: int = 1
    client: Any = None
    checkpoint: Checkpoint | None = None


def site_for(threads: int | None, client: Any = None, checkpoint: Folder = None) -> Site:
    count = available_cores() if threads is None else whole("threads", threads, 1, MAX_THREADS)
    return Site(count, client, None if checkpoint is None else Checkpoint(checkpoint))


def play(job: Any, schedules: Sequence[Schedule], site: Site, progress: Progress) -> None:
    """Fill the schedules' scoreboards."""
    if site.checkpoint and any(schedule.in_python for schedule in schedules):
        raise InputError(
            "A checkpoint cannot tell when plain Python has changed, so it does not go with a "
            "PlainPolicy, an Environment or the interpreted mode."
        )
    checkpoint = site.checkpoint
    every = [(i, first) for i, schedule in enumerate(schedules) for first in schedule.firsts]
    wanted = [(i, f) for i, f in every if not (checkpoint and checkpoint.restore(schedules[i], f))]
    if not wanted:
        return
    progress.total *= len(wanted) / len(every)
    with progress:
        if site.client is None:
            slow = [task for task in wanted if schedules[task[0]].in_python]
            quick = [task for task in wanted if not schedules[task[0]].in_python]
            tasks = _local_tasks(schedules, quick, site, progress)
            run_tasks(tasks, site.threads, (lambda _: None) if slow else progress.update)
            if slow:
                progress.total, cores = len(slow), 1 if job.interpreted else site.threads
                play_in_python(job, schedules, slow, cores, progress.update)
            return
        with needs_extra("dask"):
            from brazo.simulation.cluster import play_on
        with closing(play_on(site.client, job, wanted)) as finished:  # type: ignore[type-var]
            for done, (i, first, results) in enumerate(finished, 1):
                schedules[i].fill(first, results)
                if checkpoint:
                    checkpoint.keep(schedules[i], first)
                progress.update(progress.total * done / len(wanted))


def _local_tasks(
    schedules: Sequence[Schedule], wanted: list[tuple[int, int]], site: Site, progress: Progress
) -> Iterator[Task]:
    helped = site.threads == 1
    # A helper compiles from the far end. The slowest go there, so that the two meet at a quick one.
    order = [(getattr(each.player, "compile_time", 1), i) for i, each in enumerate(schedules)]
    compiled = [schedules[i] for _, i in sorted(order) if not schedules[i].in_python]

    def on_compile() -> None:
        nonlocal helped
        progress.compiling()
        if not helped:
            helped = True
            progress.enter_context(helper([each.to_compile() for each in compiled]))

    def work(task: Task, schedule: Schedule, first: int, shared: int) -> None:
        task.work(shared)
        if site.checkpoint:
            site.checkpoint.keep(schedule, first)

    for i, first in sorted(wanted, key=lambda task: order[task[0]]):
        task = schedules[i].task(first, on_compile)
        yield Task(partial(work, task, schedules[i], first), task.cost)
