"""Sends a job to another process, and plays its tasks there."""

import functools
import hashlib
import pickle
import site
import sys
import sysconfig
import threading
from contextlib import ExitStack
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import numpy as np

from brazo._base.errors import InputError
from brazo.engine import Task, play_here, run_tasks

_packing = threading.Lock()  # cloudpickle's registry is global
_in_python = threading.Lock()


@functools.cache
def this_release() -> str:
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


def pack(job: Any) -> bytes:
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


def require_release(release: str) -> None:
    if release != this_release():
        raise InputError(f"A worker has {this_release()}, but this machine has {release}.")


def ready(packed: bytes) -> None:
    """Do ahead of time what a worker's first task would have to wait for."""
    for schedule in _schedules(packed):
        if schedule.in_python:
            schedule.task(0)


def play_packed(packed: bytes, release: str, position: int, first: int) -> list[np.ndarray]:
    require_release(release)
    # A schedule in Python plays one task at a time, and a worker may have several threads.
    if (schedule := _schedules(packed)[position]).in_python:
        with _in_python:
            play_here(schedule.task(first))
            return list(schedule.results(first))
    run_tasks([Task(schedule.task(first).work, 0)], 1, lambda _: None)
    return list(schedule.results(first))
