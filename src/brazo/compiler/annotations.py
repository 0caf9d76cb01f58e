"""How plain Python tells the compiler what it is. Importing this does not import numba."""

from collections.abc import Callable
from typing import Any


class Compiled:
    """An object that compiled code can use.

    Its public numbers, arrays and nested `Compiled` objects become read-only fields, and its
    methods are compiled. Booleans and None are fixed at compile time, so testing them is free.
    """


def outlined[F: Callable[..., Any]](function: F) -> F:
    """Keep a function as a call. All others are inlined, so that loops around them vectorise."""
    function.outlined = True  # type: ignore[attr-defined]
    return function


def apart[F: Callable[..., Any]](function: F) -> F:
    """Not even LLVM may inline it: it is large and has several callers, so that saves compiling."""
    function.__name__ += "_apart"
    return outlined(function)


def given(value: float | None, default: float) -> float:
    """An optional parameter's value. numba drops a dead `is None` branch only for arguments."""
    if value is None:
        return default
    return value
