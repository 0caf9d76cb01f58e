"""Gives a `Compiled` object a numba type, so that compiled code reads its fields and calls it.

An object crosses into compiled code as a flat list of 64-bit words: its numbers, and the address
and shape of each array. So a change of parameters needs no new compilation.
"""

import functools
import inspect
from collections.abc import Iterator
from itertools import count
from numbers import Integral, Real
from types import FunctionType
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_getattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import (
    intrinsic,
    models,
    overload_attribute,
    overload_method,
    register_model,
)
from numba.np.arrayobj import populate_array

from brazo.compiler.annotations import Compiled
from brazo.compiler.reach import is_own
from brazo.compiler.translation import digest, options_for, resolver, translate


class ObjectType(types.Type):
    """The numba type of one class with one set of fields and constants."""

    def __init__(self, name: str, fields: dict[str, Any], constants: dict[str, Any]) -> None:
        self.fields, self.constants = fields, constants
        super().__init__(name)


class WholeModel(models.StructModel):
    """A struct that is one argument. numba would take it apart and rebuild it at every call."""

    def get_argument_type(self) -> Any:
        return self.get_value_type()

    def as_argument(self, builder: Any, value: Any) -> Any:
        return value

    def from_argument(self, builder: Any, value: Any) -> Any:
        return value


class Frozen(NamedTuple):
    kind: ObjectType
    words: list[int]
    arrays: list[Any]  # which must outlive any use of the words


_kinds: dict[str, ObjectType] = {}


def freeze(thing: Compiled) -> Frozen:
    """An object's type and its contents, depth first."""
    fields: dict[str, Any] = {}
    constants: dict[str, Any] = {}
    words: list[int] = []
    arrays: list[Any] = []
    for name, value in attributes(thing):
        if is_numbers(value):
            value = np.array(value)
        if isinstance(value, bool | np.bool_) or value is None:
            constants[name] = None if value is None else bool(value)
        elif isinstance(value, Real):
            whole = isinstance(value, Integral) and abs(int(value)) < 2**63
            fields[name] = types.int64 if whole else types.float64
            words.append(int(str(value)) if whole else int(np.float64(float(value)).view(np.int64)))
        elif isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            arrays.append(array := np.ascontiguousarray(value))
            fields[name] = types.Array(numba.from_dtype(array.dtype), array.ndim, "C")
            words += [array.ctypes.data, *array.shape]
        elif isinstance(value, Compiled):
            fields[name], inner_words, inner_arrays = freeze(value)
            words += inner_words
            arrays += inner_arrays
    return Frozen(object_type(type(thing), fields, constants), words, arrays)


def is_numbers(value: object) -> bool:
    return isinstance(value, tuple | list) and all(isinstance(item, Real) for item in value)


def attributes(thing: Compiled) -> Iterator[tuple[str, Any]]:
    found: dict[str, Any] = {}
    for owner in (*reversed(type(thing).__mro__[:-1]), thing):
        found.update(vars(owner))
    return (
        (name, found[name])
        for name in sorted(found)
        if not name.startswith("__") and type(found[name]) is not FunctionType
    )


def _members(cls: type) -> tuple[dict[str, Any], dict[str, Any], str]:
    """Everything by name, the methods that compile, and their fingerprint."""
    members: dict[str, Any] = {}
    for owner in reversed(cls.__mro__[:-1]):
        members.update(vars(owner))
    skipped = {name for owner in cls.__mro__ for name in vars(owner).get("__python_only__", ())}
    methods = {}
    for name, member in sorted(members.items()):
        function = member.fget if isinstance(member, property) else member
        function = getattr(function, "__func__", function)
        if inspect.isfunction(function) and not name.startswith("__") and name not in skipped:
            # A user's subclass can break what an inherited method relies on.
            methods[name] = translate(function, checked=not is_own(cls))
    prints = [(name, type(members[name]), method.fingerprint) for name, method in methods.items()]
    return members, methods, digest(prints)


_own_members = functools.cache(_members)


def object_type(cls: type, fields: dict[str, Any], constants: dict[str, Any]) -> ObjectType:
    members, methods, prints = (_own_members if is_own(cls) else _members)(cls)
    label = f"{cls.__name__}_{digest([(n, str(t)) for n, t in fields.items()], constants, prints)}"
    if label not in _kinds:
        kind = type(label, (ObjectType,), {})
        layout = [(f"field_{name}", field) for name, field in fields.items()]
        register_model(kind)(lambda manager, t: WholeModel(manager, t, layout))
        for name, method in methods.items():
            _attach(kind, name, members[name], method.value)
        _kinds[label] = kind(label, fields, constants)
    return _kinds[label]


def _attach(kind: type, name: str, member: Any, function: FunctionType) -> None:
    if isinstance(member, staticmethod):
        function = _ignoring_self(function)
    register = overload_attribute if isinstance(member, property) else overload_method
    register(kind, name, strict=False, jit_options=options_for(function))(resolver(function))


def _ignoring_self(function: Any) -> Any:
    def method(self: Any, *arguments: Any) -> Any:
        return function(*arguments)

    return method


@infer_getattr
class ObjectAttributes(AttributeTemplate):
    key = ObjectType

    def generic_resolve(self, object_kind: ObjectType, name: str) -> Any:
        if name in object_kind.constants:
            return numba.typeof(object_kind.constants[name])
        return object_kind.fields.get(name)


@lower_getattr_generic(ObjectType)
def _read_attribute(
    context: Any, builder: Any, object_kind: ObjectType, value: Any, name: str
) -> Any:
    if name in object_kind.fields:
        return builder.extract_value(value, list(object_kind.fields).index(name))
    if object_kind.constants[name] is None:
        return context.get_dummy_value()
    return context.get_constant(types.boolean, object_kind.constants[name])


def _assemble(context: Any, builder: Any, object_kind: ObjectType, values: Any) -> Any:
    result = cgutils.get_null_value(context.get_value_type(object_kind))
    for position, value in enumerate(values):
        result = builder.insert_value(result, value, position)
    return result


def constructor(cls: type, *names: str) -> Any:
    """A compiled function that makes an object of that class from a tuple of those fields."""

    @intrinsic
    def construct(context: Any, fields: Any) -> Any:
        object_kind = object_type(
            cls, dict(zip(names, map(types.unliteral, fields), strict=True)), {}
        )

        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            return _assemble(
                context, builder, object_kind, cgutils.unpack_tuple(builder, values[0])
            )

        return object_kind(types.Tuple(list(object_kind.fields.values()))), generate

    construct.makes = cls, names  # for the interpreter
    return construct


def thawer(object_kind: ObjectType) -> Any:
    """A compiled function that rebuilds a frozen object from the address of its words."""

    @intrinsic
    def thaw(context: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            start = builder.inttoptr(values[0], ir.IntType(64).as_pointer())
            words = (builder.load(cgutils.gep(builder, start, i)) for i in count())
            return _rebuild(context, builder, object_kind, words)

        return object_kind(types.int64), generate

    return thaw


def _rebuild(context: Any, builder: Any, kind: Any, words: Iterator[Any]) -> Any:
    if isinstance(kind, ObjectType):
        fields = [_rebuild(context, builder, field, words) for field in kind.fields.values()]
        return _assemble(context, builder, kind, fields)
    if not isinstance(kind, types.Array):
        return builder.bitcast(next(words), context.get_value_type(kind))
    data = builder.inttoptr(next(words), context.get_data_type(kind.dtype).as_pointer())
    return array_over(context, builder, kind, data, [next(words) for _ in range(kind.ndim)])


def array_over(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    """An array that does not own its data."""
    item = context.get_data_type(kind.dtype)
    strides = [context.get_constant(types.intp, context.get_abi_sizeof(item))]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(kind)(context, builder)
    populate_array(array, data, shape, strides, strides[-1], meminfo=None)
    return array._getvalue()
