"""Runs a `Compiled` object as ordinary Python, with the same numbers and nothing compiled.

Each function is copied with stand-ins among its globals. A copy keeps its code, so breakpoints and
tracebacks lead to the real source.
"""

import inspect
from types import CellType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from brazo.compiler.annotations import Compiled
from brazo.compiler.callback import CallbackFailed, failure
from brazo.compiler.objects import attributes, is_numbers
from brazo.compiler.reach import KNOWN_TO_NUMBA, globals_of, names_in, package_of
from brazo.compiler.stand_ins import STAND_INS, block_over


class Interpreted:
    """Called as a `Kernel` is, but with a block's buffer in place of its address."""

    def __init__(self, thing: Compiled) -> None:
        self._copies: dict[Any, Any] = {}
        self._blocks: dict[tuple[Any, ...], Any] = {}
        self._thing = self._object(thing)

    def __call__(self, *arguments: Any) -> int:
        try:
            with np.errstate(all="ignore"), np.printoptions(legacy="1.25"):
                return int(self._thing.main(*arguments))
        except CallbackFailed:
            raise failure() from None
        finally:
            self._blocks.clear()

    def _object(self, thing: Compiled) -> Any:
        twin: Any = object.__new__(self._class(type(thing)))
        for name, value in attributes(thing):
            if isinstance(value, Compiled):
                vars(twin)[name] = self._object(value)
            elif is_numbers(value) or isinstance(value, float):  # so that x / 0 is infinite
                vars(twin)[name] = np.array(value)[()]
            elif name in vars(thing):
                vars(twin)[name] = value
        return twin

    def _class(self, cls: type) -> type:
        if cls not in self._copies:
            members = {"name": getattr(cls, "name", "")}
            for name in (name for name in dir(cls) if not name.startswith("__")):
                member = inspect.getattr_static(cls, name)
                if isinstance(member, FunctionType):
                    members[name] = self._function(member)
                elif isinstance(member, property | staticmethod):
                    inner: Any = member.fget if isinstance(member, property) else member.__func__
                    members[name] = type(member)(self._function(inner))
            self._copies[cls] = type(cls.__name__, (cls,), members)
        return self._copies[cls]  # type: ignore[no-any-return]

    def _function(self, function: FunctionType) -> Any:
        if function not in self._copies:
            scope, names = {"float": np.float64, **function.__globals__}, names_in(function)
            cells = tuple(CellType() for _ in function.__closure__ or ())
            copy = FunctionType(function.__code__, scope, None, function.__defaults__, cells)
            copy.__kwdefaults__, self._copies[function] = function.__kwdefaults__, copy
            scope |= {
                name: self._value(value, names) for name, value in globals_of(function).items()
            }
            for cell, original in zip(cells, function.__closure__ or (), strict=True):
                cell.cell_contents = self._value(original.cell_contents, names)
        return self._copies[function]

    def _value(self, value: Any, names: set[str]) -> Any:
        if id(value) in STAND_INS:
            return STAND_INS[id(value)]
        if type(value) is tuple and value and all(type(item) is float for item in value):
            return tuple(map(np.float64, value))
        if isinstance(value, ModuleType):
            if package_of(value) in KNOWN_TO_NUMBA:
                return value
            used = {
                name: self._value(vars(value)[name], names - {name})
                for name in names & {*vars(value)}
            }
            return SimpleNamespace(**vars(value) | used)
        if layout := getattr(value, "opens", None):
            return lambda buffer, *shape: self._block(layout, buffer, shape)
        if made := getattr(value, "makes", None):
            return lambda values: self._made(made[0], made[1], values)
        value = getattr(value, "py_func", value)
        is_ours = isinstance(value, FunctionType) and package_of(value) not in KNOWN_TO_NUMBA
        return self._function(value) if is_ours else value

    def _block(self, layout: Any, buffer: np.ndarray, shape: tuple[int, ...]) -> Any:
        if shape not in self._blocks:
            self._blocks[shape] = block_over(layout, buffer, *shape)
        return self._blocks[shape]

    def _made(self, cls: type, names: tuple[str, ...], values: tuple[Any, ...]) -> Any:
        thing: Any = object.__new__(self._class(cls))
        vars(thing).update(zip(names, values, strict=True))
        return thing
