"""Plays a job's tasks on a Dask cluster. It needs the `dask` extra."""

import functools
import hashlib
import pickle
import site
import sys
import sysconfig
import threading
import uuid
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import distributed
import numpy as np

from brazo._base.errors import InputError
from brazo.engine import Task, run_tasks

CONNECT_SECONDS = 10
_packing = threading.Lock()  # cloudpickle's registry is global


@functools.cache
def _release() -> str:
    """Equal numbers need equal code."""
    files = sorted(Path(__file__).parent.parent.rglob("*.py"))
    source = hashlib.sha256(b"".join(file.read_bytes().replace(b"\r", b"") for file in files))
    python = ".".join(map(str, sys.version_info[:2]))
    return f"Python {python}, numba {metadata.version('numba')} and Brazo {source.hexdigest()[:8]}"


def _users_modules() -> list[ModuleType]:
    """Those that were not installed, which a worker cannot be expected to have."""
    installed = sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()
    return [
        module
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] != "brazo"
        and isinstance(module, ModuleType)
        and module.__name__ == name
        and not (vars(module).get("__file__") or installed[0]).startswith(installed)
    ]


def _packed(job: Any) -> bytes:
    with _packing, ExitStack() as stack:
        for module in _users_modules():
            if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            return bytes(cloudpickle.dumps(job))
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(
                f"A policy or problem cannot be sent to the workers: {error}"
            ) from None


@functools.lru_cache(maxsize=4)
def _schedules(packed: bytes) -> list[Any]:
    return list(pickle.loads(packed).schedules(None))


def _require(release: str) -> None:
    if release != _release():
        raise InputError(f"A worker has {_release()}, but this machine has {release}.")


def _play(packed: bytes, release: str, position: int, first: int) -> list[np.ndarray]:
    _require(release)
    schedule = _schedules(packed)[position]
    run_tasks([Task(schedule.task(first).work, 0)], 1, lambda _: None)
    return list(schedule.results(first))


@contextmanager
def _connected(client: Any) -> Iterator[Any]:
    if isinstance(client, distributed.Client):
        yield client
        return
    if not isinstance(client, str):
        raise InputError(f"client must be a Dask client or a scheduler's address, not {client!r}.")
    try:
        opened = distributed.Client(client, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach the Dask scheduler at {client}: {error}") from None
    with opened:
        yield opened


def _call(packed: bytes, release: str) -> Any:
    _require(release)
    return pickle.loads(packed)()


@contextmanager
def _working(client: Any, futures: Collection[Any]) -> Iterator[Any]:
    """A connection, with the cluster's failures explained and its `futures` released at the end."""
    with _connected(client) as cluster:
        if not cluster.nthreads():
            print("The cluster has no workers yet; waiting for one.", file=sys.stderr)
        try:
            yield cluster
        except ImportError as error:
            raise InputError(f"A worker lacks a package: {error}.") from None
        except (CancelledError, OSError, distributed.KilledWorker) as error:
            raise InputError(
                f"The cluster failed ({error}). With a checkpoint, running it again resumes."
            ) from None
        finally:
            for future in futures:
                future.release()


def call_on(client: Any, tasks: Sequence[Any]) -> Iterator[Any]:
    """What each task returns when it is called, in order."""
    futures: list[Any] = []
    with _working(client, futures) as cluster:
        futures += [cluster.submit(_call, _packed(task), _release(), pure=False) for task in tasks]
        yield from (future.result() for future in futures)


def play_on(
    client: Any, job: Any, wanted: Sequence[tuple[int, int]]
) -> Iterator[tuple[int, int, list[np.ndarray]]]:
    """Each task, by its schedule's position and its first run, and its results, as they come."""
    futures: dict[Any, tuple[int, int]] = {}
    with _working(client, futures) as cluster:
        # A task and not scattered data, so that it outlives the worker that holds it.
        packed = cluster.submit(bytes, _packed(job), key=f"brazo-job-{uuid.uuid4().hex}")
        play = functools.partial(cluster.submit, _play, packed, _release(), pure=False)
        futures |= {play(*task): task for task in wanted}
        for future in distributed.as_completed(futures, loop=cluster.loop):
            yield *futures[future], future.result()
            del futures[future]
