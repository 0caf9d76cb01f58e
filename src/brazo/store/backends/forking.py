"""Lets no connection cross a fork.

A child inherits SQLite's record of which locks the process holds, but not the locks. Its own
connections to that file would then go unprotected, and the parent would delete the write-ahead log
under them. So every connection is closed before a fork, and opens again when it is next needed.
"""

import os
import threading
from collections.abc import Callable
from functools import cache
from typing import Any
from weakref import WeakSet

import numpy as np

PATIENCE = 5.0  # seconds that a fork waits for another thread to finish with a connection

gate = threading.Condition()  # held to open or close a connection
databases: WeakSet[Any] = WeakSet()
connections: WeakSet[Any] = WeakSet()
inherited: list[Any] = []  # busy at a fork; the child must neither use nor close them
_locked: list[Any] = []
_one_fork = threading.Lock()


def own_generator(seed: int | None) -> Callable[[], np.random.Generator]:
    """Workers that shared one stream of random numbers would all make the same choices."""
    first = os.getpid()

    @cache
    def for_process(process: int) -> np.random.Generator:
        return np.random.default_rng(seed if process == first or seed is None else [seed, process])

    return lambda: for_process(os.getpid())


def _before() -> None:
    _one_fork.acquire()
    _locked.extend(each for each in list(databases) if each.lock.acquire(timeout=PATIENCE))
    gate.acquire()
    for database in _locked:
        database.disconnect_if_idle()
    gate.wait_for(lambda: not connections, PATIENCE)


def _after() -> None:
    gate.release()
    while _locked:
        _locked.pop().lock.release()
    _one_fork.release()


def _in_child() -> None:
    inherited.extend(connections)
    connections.clear()
    _after()
    for database in databases:
        database.forget_connection()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_parent=_after, after_in_child=_in_child)
