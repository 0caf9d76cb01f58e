"""Lets compiled code read and write the parts of a `Layout` by name."""

import operator
from functools import reduce
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_builtin, lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, models, register_model, type_callable

from brazo.compiler.objects import array_over

REAL, WHOLE = types.float64, types.int64


class PartsType(types.Type):
    def __init__(self, labels: list[str], across: bool) -> None:
        self.parts = {name: (int(at), int(rank)) for name, at, rank in map(str.split, labels)}
        self.across = across
        super().__init__(f"memory({', '.join(labels)}){' across lanes' * across}")


class StridedType(types.Type):
    """One lane's items of a list that all lanes share. It can only be indexed."""


STRIDED, _DATA = StridedType("strided"), ("data", types.CPointer(REAL))
_PARTS = [_DATA, ("places", types.CPointer(WHOLE)), ("lane", WHOLE), ("lanes", WHOLE)]
register_model(PartsType)(lambda manager, kind: models.StructModel(manager, kind, _PARTS))
register_model(StridedType)(lambda manager, t: models.StructModel(manager, t, [_DATA, _PARTS[3]]))
type_callable(operator.getitem)(lambda _: lambda a, k: REAL if a == STRIDED else None)
type_callable(operator.setitem)(lambda _: lambda a, k, x: types.none if a == STRIDED else None)


def _item(builder: Any, values: Any) -> Any:
    data, lanes = (builder.extract_value(values[0], i) for i in (0, 1))
    return cgutils.gep_inbounds(builder, data, builder.mul(values[1], lanes))


@lower_builtin(operator.getitem, StridedType, types.Integer)
def _get_item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_item(builder, values))


@lower_builtin(operator.setitem, StridedType, types.Integer, types.Any)
def _set_item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    builder.store(context.cast(builder, values[2], signature.args[2], REAL), _item(builder, values))
    return context.get_dummy_value()


def _laid(layout: Any, flat: Any, across: bool) -> tuple[Any, Any]:
    labels = [label for label in layout.constants if " " in label]

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        places = builder.extract_value(values[0], list(layout.fields).index("places"))
        arrays = (flat, values[1]), (layout.fields["places"], places)
        pointers = [context.make_helper(builder, *array).data for array in arrays]
        lanes = values[2:] or [context.get_constant(WHOLE, n) for n in (0, 1)]
        return cgutils.make_anonymous_struct(builder, [*pointers, *lanes]) if labels else values[1]

    return PartsType(labels, across) if labels else flat, generate


@intrinsic
def laid_over(context: Any, layout: Any, flat: Any) -> Any:
    """The array's parts by name, or the array itself if the layout names none."""
    kind, generate = _laid(layout, flat, False)
    return kind(layout, flat), generate


@intrinsic
def laid_across(context: Any, layout: Any, flat: Any, lane: Any, lanes: Any) -> Any:
    """One lane's parts of an array that all lanes share. With one lane, they lie as usual.

    Numbers and lists have the lane as their inner index, so that a loop over lanes vectorises.
    """
    kind, generate = _laid(layout, flat, True)
    return kind(layout, flat, WHOLE, WHOLE), generate


@infer_getattr
class PartsAttributes(AttributeTemplate):
    key = PartsType

    def generic_resolve(self, kind: PartsType, name: str) -> Any:
        if name not in kind.parts:
            return None
        if (rank := kind.parts[name][1]) == 1 and kind.across:
            return STRIDED
        return types.Array(REAL, rank, "C") if rank else REAL


def _place(context: Any, builder: Any, kind: PartsType, value: Any, name: str) -> tuple[Any, Any]:
    """A part's address and shape."""
    parts, (at, rank) = context.make_helper(builder, kind, value), kind.parts[name]
    start, *shape = (
        builder.load(cgutils.gep(builder, parts.places, at + i)) for i in range(rank + 1)
    )
    for word in (start, *shape):
        word.set_metadata("invariant.load", builder.module.add_metadata([]))
    own = reduce(builder.mul, shape, parts.lane) if rank > 1 else parts.lane
    return cgutils.gep(
        builder, parts.data, builder.add(builder.mul(start, parts.lanes), own)
    ), shape


@lower_getattr_generic(PartsType)
def _read(context: Any, builder: Any, kind: PartsType, value: Any, name: str) -> Any:
    data, shape = _place(context, builder, kind, value, name)
    if not shape:
        return builder.load(data)
    if len(shape) == 1 and kind.across:
        return cgutils.make_anonymous_struct(builder, [data, builder.extract_value(value, 3)])
    return array_over(context, builder, types.Array(REAL, len(shape), "C"), data, shape)


@lower_setattr_generic(PartsType)
def _write(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    """Python assigns to an array's name too, after an operator such as *= has changed it."""
    data, shape = _place(context, builder, signature.args[0], values[0], name)
    if not shape:
        builder.store(values[1], data)
        return
    given = context.make_helper(builder, signature.args[1], values[1])
    with builder.if_then(builder.icmp_signed("!=", given.nitems, reduce(builder.mul, shape))):
        context.call_conv.return_user_exc(builder, IndexError, (f"{name} has another size",))
    cgutils.raw_memmove(builder, data, given.data, given.nitems, 8)
