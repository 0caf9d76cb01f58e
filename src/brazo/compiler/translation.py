"""Turns plain Python functions into ones that numba compiles, and fingerprints what they use.

numba freezes globals into machine code and does not notice when they change. So a function's
fingerprint covers its bytecode and, recursively, every value that it names.
"""

import builtins
import functools
import hashlib
import inspect
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import is_jitted, overload

from brazo.compiler.fallback import compiler
from brazo.compiler.reach import (
    KNOWN_TO_NUMBA,
    describe,
    function_of,
    globals_of,
    is_own,
    line_ranks,
    names_in,
    nested,
    package_of,
)
from brazo.compiler.vector_math import REPLACEMENTS

# Without numba's runtime, arrays are not reference-counted in inner loops, and none can be made.
OPTIONS = {"error_model": "numpy", "_nrt": False}


class Translated(NamedTuple):
    value: Any
    fingerprint: str


_by_fingerprint: dict[str, FunctionType] = {}
_own_functions: dict[FunctionType, Translated] = {}


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def options_for(function: FunctionType) -> dict[str, Any]:
    return {
        **OPTIONS,
        "forceinline": not hasattr(function, "outlined"),
        "boundscheck": getattr(function, "checked", False),
        "no_cfunc_wrapper": True,
        "pipeline_class": compiler,
    }


def resolver(function: FunctionType) -> Any:
    """What numba's `overload` wants: a function of the same signature that returns the code."""

    def resolve(*_: Any, **__: Any) -> FunctionType:
        return function

    resolve.__wrapped__ = function  # type: ignore[attr-defined]
    return resolve


def translate(
    function: FunctionType, callers: tuple[FunctionType, ...] = (), checked: bool = False
) -> Translated:
    """A copy of `function`, callable from compiled code, whose helpers are callable too.

    Its every index is checked if it is a user's, or is `checked`.
    """
    checked = checked or not is_own(function)
    if not checked and function in _own_functions:
        return _own_functions[function]
    if function in callers:  # left as plain Python, so numba refuses the recursion if it is used
        return Translated(function, function.__name__)
    code, callers = function.__code__, (*callers, function)
    names = sorted(names_in(function))
    scope = {name: _value(value, names, callers) for name, value in globals_of(function).items()}
    cells = [_value(cell.cell_contents, names, callers) for cell in function.__closure__ or ()]
    fingerprint = digest(
        _own_text(function),
        _lines(code) if checked else (),
        [(name, item.fingerprint) for name, item in scope.items()],
        [item.fingerprint for item in cells],
        _value(function.__defaults__, names, callers).fingerprint,
        checked,
    )
    if fingerprint not in _by_fingerprint:
        namespace = {name: item.value for name, item in scope.items()}
        namespace.update(__name__=__name__, __builtins__=builtins)
        closure = tuple(CellType(item.value) for item in cells)
        copy = FunctionType(code, namespace, function.__name__, function.__defaults__, closure)
        # Symbols of cached kernels share one table, so different code needs different names.
        copy.__qualname__ = f"{function.__name__.strip('<>')}_{fingerprint}"
        copy.__dict__.update(function.__dict__, checked=checked)
        overload(copy, strict=False, jit_options=options_for(copy))(resolver(copy))
        _by_fingerprint[fingerprint] = copy
    _by_fingerprint[fingerprint].__code__ = code  # so that numba's errors name the present lines
    result = Translated(_by_fingerprint[fingerprint], fingerprint)
    if not checked:
        _own_functions[function] = result
    return result


def _own_text(function: FunctionType) -> object:
    """Its code, and the marks that `outlined` and `apart` leave on it."""
    return describe(function.__code__), function.__name__, hasattr(function, "outlined")


def _lines(code: CodeType) -> object:
    """Checked code has the line of each step built in, to report an exception with."""
    ranks = line_ranks(code)
    return [(at, ranks.get(line)) for inner in nested(code) for at, _, line in inner.co_lines()]


def _value(value: Any, names: list[str], callers: tuple[Any, ...]) -> Translated:
    if is_jitted(value):
        value = value.py_func
    if inspect.isroutine(value) and value in REPLACEMENTS:
        value = REPLACEMENTS[value]
    if isinstance(value, FunctionType) and package_of(value) not in KNOWN_TO_NUMBA:
        return translate(value, tuple(c for c in callers if isinstance(c, FunctionType)))
    if isinstance(value, ModuleType):
        return _module(value, names, callers)
    if isinstance(value, np.ndarray):
        contents = hashlib.sha256(value.tobytes()).hexdigest()
        return Translated(value.copy(), digest(value.dtype, value.shape, contents))
    if isinstance(value, tuple):
        items = [_value(item, names, callers).fingerprint for item in (type(value), *value)]
        return Translated(value, digest(items))
    if isinstance(value, type):
        members = [(m.name, m.value) for m in getattr(value, "__members__", {}).values()]
        defaults = getattr(value, "_field_defaults", {}).values()
        filled = [_value(default, names, callers).fingerprint for default in defaults]
        fields = getattr(value, "_fields", ()), filled
        # A kernel holds the exceptions that it raises as pickles, which name their modules.
        home = value.__module__ if is_own(value) else ""
        return Translated(value, digest(home, value.__qualname__, fields, members))
    if isinstance(value, types.Type):
        return Translated(value, digest(value.name))
    if _is_generator(value):
        return Translated(value, (_own_generator if is_own(value) else _generator)(value))
    if callable(value):
        return Translated(value, digest(package_of(value), getattr(value, "__name__", "")))
    return Translated(value, digest(type(value).__name__, value))


def _is_generator(value: Any) -> bool:
    """Whether numba makes its code from a function that it wraps, as for an intrinsic."""
    return package_of(type(value)) == "numba" and hasattr(value, "__wrapped__")


def _generator(value: Any) -> str:
    return digest(_ingredients(value, [], []))


_own_generator = functools.cache(_generator)


def _ingredients(value: Any, names: list[str], seen: list[Any]) -> object:
    """All that a code generator reaches, such as the methods of a class that it constructs.

    Those methods may name the generator in turn, so this cannot use `translate`.
    """
    value = function_of(value) or (value.__wrapped__ if _is_generator(value) else value)
    plain_class = isinstance(value, type) and not issubclass(value, tuple)
    if not (plain_class or inspect.isfunction(value)) or package_of(value) in KNOWN_TO_NUMBA:
        return _value(value, names, ()).fingerprint
    if value in seen:
        return seen.index(value)
    seen.append(value)
    if plain_class:
        methods = [
            (name, type(member), _ingredients(member, [], seen))
            for owner in value.__mro__[:-1]
            for name, member in vars(owner).items()
            if function_of(member) and not name.startswith("__")
        ]
        return _value(value, [], ()).fingerprint, getattr(value, "__python_only__", ()), methods
    names = sorted(names_in(value))
    used = [cell.cell_contents for cell in value.__closure__ or ()] + [value.__defaults__]
    # The compiler's own source, and so each of its globals, is part of every kernel's key.
    if not value.__module__.startswith("brazo.compiler."):
        used += globals_of(value).values()
    return value.__module__, _own_text(value), [_ingredients(item, names, seen) for item in used]


def _module(module: ModuleType, names: list[str], callers: tuple[Any, ...]) -> Translated:
    """A stand-in that holds translations of the module's attributes that the caller names."""
    if package_of(module) in KNOWN_TO_NUMBA or module in callers:
        return Translated(module, module.__name__)
    stand_in, parts = ModuleType(module.__name__), []
    for name in names:
        if name in vars(module):
            item = _value(vars(module)[name], names, (*callers, module))
            setattr(stand_in, name, item.value)
            parts.append((name, item.fingerprint))
    return Translated(stand_in, digest(parts))
