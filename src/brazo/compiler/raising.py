"""Carries an exception out of compiled code, with the user's line that it came from.

A numba function returns a status: 0 or -2 when all is well, and 1 after an exception, which it
describes through a pointer. Callers pass any positive status on unchanged, so one above 1 can stand
for a line. Code that raises nothing pays nothing for this.
"""

import ctypes
import pickle
import threading
import zlib
from collections.abc import Iterator, Sequence
from types import CodeType
from typing import Any, NamedTuple

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.callconv import RETCODE_NONE, RETCODE_OK, RETCODE_USEREXC
from numba.extending import intrinsic

from brazo.compiler.reach import describe, line_ranks

RAISED = -1  # a kernel's answer after an exception
_REPORT = "brazo_report_exception"


class Raised(NamedTuple):
    status: int
    kind: type[BaseException] = Exception
    arguments: tuple[Any, ...] = ()


class AlreadyReported(Exception):
    """Ends a kernel that called another, in which something was raised."""


class _Description(ctypes.Structure):
    """How numba's `excinfo_t` begins."""

    _fields_ = (("pickled", ctypes.c_void_p), ("length", ctypes.c_int32))


_this_thread = threading.local()


def last_raised() -> Raised:
    """Why a kernel has just answered RAISED on this thread."""
    return vars(_this_thread).pop("raised", Raised(0))  # type: ignore[no-any-return]


def status_for(code: CodeType, line: int) -> int:
    """It is the same wherever the function moves, as its cached machine code is."""
    return 2 + zlib.crc32(repr((describe(code), line_ranks(code).get(line))).encode()) // 4


def name_line(builder: Any, blocks: Sequence[Any], code: CodeType, line: int) -> None:
    """Exceptions that leave from these blocks get the line's status, unless they have one."""
    for leave in _failing_returns(builder, blocks):
        status = leave.return_value
        unnamed = builder.icmp_signed("==", status, RETCODE_USEREXC)
        named = builder.select(unnamed, status.type(status_for(code, line)), status)
        leave.replace_usage(status, named)


@intrinsic
def catch_all(context: Any) -> Any:
    """If anything above this call raises, the function reports that and returns RAISED."""

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        answer, description = builder.function.args[:2]
        for leave in _failing_returns(builder, builder.function.blocks):
            arguments = [leave.return_value, builder.load(description)]
            kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
            builder.call(cgutils.get_or_insert_function(builder.module, kind, _REPORT), arguments)
            builder.store(context.get_constant(types.int64, RAISED), answer)
            leave.replace_usage(leave.return_value, RETCODE_OK)
        return context.get_dummy_value()

    return types.none(), generate


def _failing_returns(builder: Any, blocks: Sequence[Any]) -> Iterator[Any]:
    """Each comes with the builder placed just before it."""
    for block in blocks:
        leave = block.terminator
        if isinstance(leave, ir.Ret) and leave.return_value not in (RETCODE_OK, RETCODE_NONE):
            with builder.goto_block(block):
                yield leave


@ctypes.CFUNCTYPE(None, ctypes.c_int32, ctypes.POINTER(_Description))
def _report(status: int, description: Any) -> None:
    try:
        pickled = ctypes.string_at(description[0].pickled, description[0].length)
        kind, arguments, _ = pickle.loads(pickled)
    except Exception:  # cached code may name a class whose module has since been renamed
        kind, arguments = None, ()
    if kind is not AlreadyReported:
        _this_thread.raised = Raised(status, kind or Exception, arguments)


binding.add_symbol(_REPORT, ctypes.cast(_report, ctypes.c_void_p).value)
