"""Finds the code that a policy's methods reach, from their bytecode. It does not import numba."""

import builtins
import dis
import inspect
import linecache
from collections.abc import Iterable, Iterator
from contextlib import suppress
from types import CodeType, FunctionType, LazyImportType, ModuleType
from typing import Any

KNOWN_TO_NUMBA = ("numpy", "numba", "scipy", "builtins", "operator", "random", "cmath")
LOADS_CONSTANT = frozenset(dis.hasconst)


def package_of(thing: object) -> str:
    name = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", "")
    return (name or "").partition(".")[0]


def is_own(thing: object) -> bool:
    """Whether it is part of Brazo, and so is trusted and cannot change while this process runs."""
    return package_of(thing) == "brazo"


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def describe(code: CodeType) -> tuple[object, ...]:
    """All that tells it from other code, whatever its place, docstring and comments."""
    steps, constants = bytearray(code.co_code), code.co_consts
    if len(constants) <= 256:  # beyond that, an index takes more than one byte
        # A docstring is a constant that nothing loads, and it shifts the indexes of the others.
        loads = [2 * k + 1 for k, step in enumerate(steps[::2]) if step in LOADS_CONSTANT]
        constants = tuple(constants[steps[at]] for at in loads)
        for at in loads:
            steps[at] = 0
    values = [describe(c) if isinstance(c, CodeType) else c for c in constants]
    counts = code.co_argcount, code.co_kwonlyargcount, code.co_flags & ~inspect.CO_HAS_DOCSTRING
    names = code.co_name, code.co_names, code.co_varnames, code.co_cellvars, code.co_freevars
    return steps.hex(), code.co_exceptiontable, values, counts, names


def line_ranks(code: CodeType) -> dict[int | None, int]:
    """Numbers the lines that hold its code from 1, so that a new comment changes no number."""
    lines = {line for inner in nested(code) for *_, line in inner.co_lines() if line}
    return {line: rank for rank, line in enumerate(sorted(lines), 1)}


def function_of(member: Any) -> FunctionType | None:
    """The function behind a method, a property or one that numba has compiled."""
    for wrapped in ("fget", "__func__", "py_func"):
        member = getattr(member, wrapped, member)
    return member if isinstance(member, FunctionType) else None


def names_in(function: FunctionType) -> set[str]:
    """The globals and attributes that it names."""
    return {name for code in nested(function.__code__) for name in code.co_names}


def globals_of(function: FunctionType) -> dict[str, Any]:
    """Those that it names. A lazy import is still only a promise until some code has used it."""
    scope = function.__globals__
    named = {name: scope[name] for name in sorted(names_in(function)) if name in scope}
    return {k: v.resolve() if isinstance(v, LazyImportType) else v for k, v in named.items()}


def values_in(function: FunctionType) -> Iterator[tuple[Any, int]]:
    """What it takes from outside, such as both `np` and `np.sqrt`, each with its line."""
    scope, line = {**vars(builtins), **globals_of(function)}, function.__code__.co_firstlineno
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # the cell is still empty
            scope[name] = cell.cell_contents
    yield from ((default, line) for default in function.__defaults__ or ())
    value: Any = None
    for step in (step for code in nested(function.__code__) for step in dis.get_instructions(code)):
        line = (step.positions and step.positions.lineno) or line
        if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
            yield (value := scope.get(step.argval)), line
        elif step.opname == "LOAD_ATTR" and isinstance(value, ModuleType | type):
            yield (value := getattr(value, step.argval, None)), line
        elif step.opname != "EXTENDED_ARG":
            value = None


def reached(cls: type, methods: Iterable[str]) -> list[FunctionType]:
    """Those methods, and the class's other methods and the user's helpers that they lead to."""
    found: list[FunctionType] = []
    waiting = [getattr(cls, name, None) for name in methods]
    while waiting:
        function = function_of(waiting.pop())
        if function and function not in found and package_of(function) not in KNOWN_TO_NUMBA:
            found.append(function)
            waiting += [getattr(cls, name, None) for name in sorted(names_in(function))]
            waiting += [value for value, _ in values_in(function) if not is_own(value)]
    return found


def cite(code: CodeType, line: int | None = None) -> str:
    """A line of source, by default the function's first, to end an error message with."""
    line = line or code.co_firstlineno
    linecache.checkcache(code.co_filename)
    text = linecache.getline(code.co_filename, line).strip()
    return f"\n  {code.co_filename}, line {line}: {text}".removesuffix(": ")
