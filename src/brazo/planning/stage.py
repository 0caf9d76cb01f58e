"""Where a plan's rehearsals run: on threads or a cluster, perhaps with a checkpoint."""

import pickle
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from hashlib import sha256
from io import BytesIO
from typing import Any

import numpy as np

from brazo._base.errors import needs_extra
from brazo._base.sealed import read_sealed, write_sealed
from brazo._base.version import __version__
from brazo.planning.rehearsal import Rehearsal, Rehearsed
lazy from brazo.agent.tallied import TalliedRun
lazy from brazo.compiler.compilation import content_digest

CELLS_IN_TASK, RUNS_IN_TASK = 100_000, 4000  # a cell is a run's pair of arms


@dataclass
class Stage:
    threads: int
    client: Any = None
    folder: Any = None

    def rehearse(self, wanted: Sequence[Rehearsal]) -> list[Rehearsed]:
        """Each is cut into tasks in the same way everywhere, so the numbers never differ."""
        tasks = [list(_tasks(rehearsal)) for rehearsal in wanted]
        done = iter(self._results([task for some in tasks for task in some]))
        parts = ([next(done) for _ in some] for some in tasks)
        return [Rehearsed(*map(_joined, zip(*part, strict=True))) for part in parts]

    def _results(self, tasks: list[Rehearsal]) -> list[Rehearsed]:
        paths = [self.folder and self.folder / f"plan-{_key(task)}.npz" for task in tasks]
        results: dict[int, Rehearsed] = {}
        for position, path in enumerate(paths):
            if contents := path and read_sealed(path):
                results[position] = Rehearsed(**np.load(BytesIO(contents)))
        waiting = [position for position in range(len(tasks)) if position not in results]
        with closing(self._run([tasks[position] for position in waiting])) as finished:  # type: ignore[type-var]
            for position, result in zip(waiting, finished, strict=True):
                results[position] = result
                if self.folder:
                    np.savez(archive := BytesIO(), **result._asdict())
                    write_sealed(paths[position], archive.getvalue())
        return [results[position] for position in range(len(tasks))]

    def _run(self, tasks: list[Rehearsal]) -> Iterator[Rehearsed]:
        if self.client is None:
            with ThreadPoolExecutor(self.threads) as pool:
                yield from pool.map(Rehearsal.__call__, tasks)
            return
        with needs_extra("dask"):
            from brazo.simulation.cluster import call_on
        yield from call_on(self.client, tasks)


def _tasks(rehearsal: Rehearsal) -> Iterator[Rehearsal]:
    size = int(np.clip(CELLS_IN_TASK // len(rehearsal.arms) ** 2, 1, RUNS_IN_TASK))
    for first in range(0, rehearsal.runs, size):
        yield replace(
            rehearsal, runs=min(size, rehearsal.runs - first), seed=(*rehearsal.seed, first)
        )


def _joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Tasks whose runs all stopped early have fewer looks, which only calibration reads."""
    looks = min(part.shape[1] for part in parts) if parts[0].ndim == 3 else None
    return np.concatenate([part if looks is None else part[:, :looks] for part in parts])


def _key(task: Rehearsal) -> str:
    code = ""
    if task.policy is not None:
        code = content_digest(TalliedRun(task.policy, task.design, task.arms).policy)
    plain = replace(task, policy=None, scenario=None)  # type: ignore[arg-type]
    return sha256(
        repr((__version__, code, plain, pickle.dumps(task.scenario))).encode()
    ).hexdigest()[:24]
