"""Compiles a method of a `Compiled` object, and keeps the machine code between processes."""

import functools
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core import event

from brazo.engine.marks import Compiled
from brazo.engine.records import freeze, thawer
from brazo.engine.translation import OPTIONS, digest, translate

_kernels: dict[str, Any] = {}
_lock = threading.RLock()

thaw: Any = None  # each kernel's copy of this global rebuilds that kernel's own object


def entry(numbers: Any, arrays: Any, arguments: Any) -> Any:
    return thaw(numbers, arrays).main(*arguments)


def cache_folder() -> str:
    return os.environ.get("BRAZO_CACHE_DIR") or platformdirs.user_cache_dir("brazo")


@functools.cache
def _engine_fingerprint() -> str:
    """Covers what translation cannot see into: the code generators and the libraries."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    return digest(sources, numba.__version__, np.__version__)


class _Announcer(event.Listener):  # type: ignore[misc]
    def __init__(self, announce: Callable[[], object]) -> None:
        self.announce = announce

    def on_start(self, _: object) -> None:
        self.announce()

    def on_end(self, _: object) -> None:
        pass


def compiled(
    thing: Compiled, *example: Any, on_compile: Callable[[], object] = lambda: None
) -> Callable[..., Any]:
    """`thing.main` as machine code that releases the GIL, for arguments typed like `example`."""
    with _lock:
        kind, numbers, arrays = freeze(thing)
        contents = np.array(numbers, dtype=np.float64), tuple(arrays)
        signature = tuple(numba.typeof(value) for value in (*contents, example))
        fingerprint = digest(_engine_fingerprint(), kind.name, str(signature))
        if fingerprint not in _kernels:
            scope = {**translate(entry).value.__globals__, "thaw": thawer(kind)}  # type: ignore[arg-type]
            function = FunctionType(entry.__code__, scope)
            function.__qualname__ = f"kernel_{fingerprint}"
            dispatcher = numba.njit(nogil=True, **OPTIONS)(function)
            _enable_cache(dispatcher)
            with event.install_listener("numba:compile", _Announcer(on_compile)):
                _kernels[fingerprint] = dispatcher.compile(signature)
    kernel = _kernels[fingerprint]
    return lambda *arguments: kernel(*contents, arguments)


def _enable_cache(dispatcher: Any) -> None:
    # numba reads this setting when caching is enabled, and has no per-function equivalent.
    shared_setting, numba.config.CACHE_DIR = numba.config.CACHE_DIR, cache_folder()
    try:
        with suppress(RuntimeError):  # no folder is writable: compile in every process
            dispatcher.enable_caching()
    finally:
        numba.config.CACHE_DIR = shared_setting
