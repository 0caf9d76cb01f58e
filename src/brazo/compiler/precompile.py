"""Compiles built-in policies into the disk cache from a second process.

numba compiles one thing at a time in a process. This one starts from the end of the list while
the main process starts from its head, which finds the rest ready.
"""

import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from brazo.compiler.compilation import Kernel
from brazo.compiler.reach import is_own

FEWEST = 4  # fewer are done before a second process has warmed up


@contextmanager
def helper(players: Sequence[Any]) -> Iterator[None]:
    # Users' classes may not import elsewhere, and some policies carry large tables.
    by_class = {type(player.policy): player for player in reversed(players)}
    light = [p for cls, p in by_class.items() if is_own(cls) and not cls.needs_exact_horizon]
    if len(light) < FEWEST:
        yield
        return
    with tempfile.TemporaryFile() as orders:
        pickle.dump(light, orders)
        orders.seek(0)
        quiet, command = subprocess.DEVNULL, [sys.executable, "-P", "-m", __name__]
        with subprocess.Popen(command, stdin=orders, stdout=quiet, stderr=quiet) as process:
            try:
                yield
            finally:
                process.kill()


if __name__ == "__main__":
    for player in pickle.load(sys.stdin.buffer):
        Kernel(player)
