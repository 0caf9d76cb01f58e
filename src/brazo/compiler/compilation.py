"""Compiles a method of a `Compiled` object, and keeps the machine code between processes."""

import ctypes
import functools
import gc
import threading
from collections.abc import Callable
from hashlib import sha256
from numbers import Real
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba.core import event
from numba.core.ccallback import CFunc
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from brazo.compiler.annotations import Compiled
from brazo.compiler.cache import KernelCache, compiler_fingerprint
from brazo.compiler.objects import ObjectType, attributes, freeze, is_numbers, thawer
from brazo.compiler.primitives import call_address
from brazo.compiler.raising import RAISED, AlreadyReported, catch_all
from brazo.compiler.translation import OPTIONS, digest

REFUSALS = NumbaError, UnsupportedBytecodeError, RuntimeError, TypeError, ValueError
# Their plain Python shapes results too, so any edit to these packages changes a content digest.
RESULT_PACKAGES = ("compiler", "engine", "theory", "rewards", "context", "policies", "problems")
ARGUMENTS = 6
_PROTOTYPE = ctypes.CFUNCTYPE(*[ctypes.c_int64] * (2 + ARGUMENTS))
_functions: dict[str, Any] = {}
_lock = threading.RLock()

thaw: Any = None  # each kernel's copy of this global rebuilds that kernel's own object


def entry(contents: int, a: int, b: int, c: int, d: int, e: int, f: int) -> int:
    answer = int(thaw(contents).main(a, b, c, d, e, f))
    catch_all()
    return answer


def bare_entry(contents: int) -> int:
    answer = int(thaw(contents).main())
    catch_all()
    return answer


class Kernel(Compiled):
    """An object's `main`, which takes six integers or none and returns one, as machine code.

    Python calls it without the GIL. Other kernels `call` it by address, so that a policy and the
    loop around it compile apart, and neither again when the other changes. After an exception,
    Python gets RAISED, and a calling kernel ends likewise.
    """

    def __init__(self, thing: Any, on_compile: Callable[[], object] = lambda: None) -> None:
        with _lock:
            kind, words, arrays = freeze(thing)
            fingerprint = kernel_key(kind)
            if fingerprint not in _functions:
                function = FunctionType(
                    (bare_entry if thing.main.__code__.co_argcount == 1 else entry).__code__,
                    {"__name__": __name__, "thaw": thawer(kind), "catch_all": catch_all},
                )
                function.__qualname__ = f"kernel_{fingerprint}"
                with event.install_listener("numba:run_pass", _Announcer(on_compile)):
                    _functions[fingerprint] = _compile(function, fingerprint)
        contents = np.array(words, dtype=np.int64)
        self.address, self.contents = _functions[fingerprint].address, contents.ctypes.data
        self._alive = {"contents": contents, "arrays": arrays, "thing": thing}
        self._function = _PROTOTYPE(self.address)

    def __call__(self, *arguments: int) -> int:
        return int(self._function(self.contents, *arguments))

    def call(self, arguments: tuple[int, ...]) -> int:
        answer = int(call_address(self.address, (self.contents, *arguments)))
        if answer == RAISED:
            raise AlreadyReported
        return answer


def kernel_key(kind: ObjectType) -> str:
    """The type's name covers all that the object's methods use, except the compiler itself."""
    return digest(compiler_fingerprint(), numba.__version__, np.__version__, kind.name)


def content_digest(thing: Compiled) -> str:
    """Equal in any process for objects with the same code and the same numbers."""
    if isinstance(thing, Kernel):
        return content_digest(thing._alive["thing"])
    with _lock:
        parts: list[object] = [_engine_fingerprint(), freeze(thing).kind.name]
    stand_in = getattr(thing, "lasting_contents", None)  # for one that holds addresses
    for _, value in [("", stand_in())] if stand_in else attributes(thing):
        if isinstance(value, Compiled):
            parts.append(content_digest(value))
        elif isinstance(value, np.ndarray | Real) or is_numbers(value):
            array = np.ascontiguousarray(value)
            parts.append((array.shape, sha256(array.tobytes()).digest()))
    return digest(parts)


@functools.cache
def _engine_fingerprint() -> str:
    folders = (Path(__file__).parent.with_name(package) for package in RESULT_PACKAGES)
    sources = (path.read_bytes() for folder in folders for path in sorted(folder.rglob("*.py")))
    return digest(sha256(b"".join(sources)).digest(), numba.__version__, np.__version__)


class _Announcer(event.Listener):
    def __init__(self, announce: Callable[[], object]) -> None:
        self.announce = announce

    def on_start(self, _: object) -> None:
        self.announce()

    def on_end(self, _: object) -> None:
        pass


def _compile(function: FunctionType, fingerprint: str) -> Any:
    arguments = (numba.int64,) * function.__code__.co_argcount
    compiled: Any = CFunc(function, (arguments, numba.int64), {}, OPTIONS)
    compiled._cache = KernelCache(fingerprint)
    collecting = gc.isenabled()
    gc.disable()  # it would scan the compiler's many objects again and again
    try:
        compiled.compile()
    finally:
        if collecting:
            gc.enable()
    return compiled
