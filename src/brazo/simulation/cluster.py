"""Plays a job's tasks on a Dask cluster. It needs the `dask` extra."""

import functools
import pickle
import sys
import uuid
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

import distributed
import numpy as np

from brazo._base.errors import InputError
from brazo.simulation.shipping import pack, play_packed, require_release, this_release

CONNECT_SECONDS = 10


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
    require_release(release)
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
        futures += [cluster.submit(_call, pack(task), this_release(), pure=False) for task in tasks]
        yield from (future.result() for future in futures)


def play_on(
    client: Any, job: Any, wanted: Sequence[tuple[int, int]]
) -> Iterator[tuple[int, int, list[np.ndarray]]]:
    """Each task, by its schedule's position and its first run, and its results, as they come."""
    futures: dict[Any, tuple[int, int]] = {}
    with _working(client, futures) as cluster:
        # A task and not scattered data, so that it outlives the worker that holds it.
        packed = cluster.submit(bytes, pack(job), key=f"brazo-job-{uuid.uuid4().hex}")
        play = functools.partial(cluster.submit, play_packed, packed, this_release(), pure=False)
        futures |= {play(*task): task for task in wanted}
        for future in distributed.as_completed(futures, loop=cluster.loop):
            yield *futures[future], future.result()
            del futures[future]
