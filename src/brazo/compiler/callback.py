"""Lets compiled code call ordinary Python, and carries back whatever that raises."""

import ctypes
import threading
from collections.abc import Callable

from brazo.compiler.annotations import Compiled
from brazo.compiler.primitives import call_address

DONE = 1  # ctypes answers 0 if Ctrl-C lands just outside the handler
_PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)
_this_thread = threading.local()


class CallbackFailed(Exception):
    """Ends the kernel. `failure` then has the real exception."""


class Callback(Compiled):
    """`function` takes two integers. Anything else passes through arrays that both sides hold."""

    def __init__(self, function: Callable[[int, int], object]) -> None:
        def guarded(a: int, b: int) -> int:
            try:
                function(a, b)
            except BaseException as error:  # it cannot pass through machine code
                _this_thread.failure = error
                return 0
            return DONE

        self._pointer = _PROTOTYPE(guarded)
        self.address = ctypes.cast(self._pointer, ctypes.c_void_p).value

    def call(self, a: int, b: int) -> None:
        if call_address(self.address, (a + 0, b + 0)) != DONE:
            raise CallbackFailed


def failure() -> BaseException:
    """Why a callback has just failed on this thread."""
    return vars(_this_thread).pop("failure", KeyboardInterrupt())  # type: ignore[no-any-return]
