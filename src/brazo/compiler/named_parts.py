"""Lets compiled code read and write the parts of a `Layout` by name."""

from functools import reduce
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, models, register_model

from brazo.compiler.objects import array_over


class PartsType(types.Type):
    def __init__(self, labels: list[str]) -> None:
        self.parts = {name: (int(at), int(rank)) for name, at, rank in map(str.split, labels)}
        super().__init__(f"memory({', '.join(labels)})")


_POINTERS = [("data", types.CPointer(types.float64)), ("places", types.CPointer(types.int64))]
register_model(PartsType)(lambda manager, kind: models.StructModel(manager, kind, _POINTERS))


@intrinsic
def laid_over(context: Any, layout: Any, flat: Any) -> Any:
    """The array's parts by name, or the array itself if the layout names none."""
    labels = [label for label in layout.constants if " " in label]

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        places = builder.extract_value(values[0], list(layout.fields).index("places"))
        arrays = (flat, values[1]), (layout.fields["places"], places)
        pointers = [context.make_helper(builder, *array).data for array in arrays]
        return cgutils.make_anonymous_struct(builder, pointers) if labels else values[1]

    return (PartsType(labels) if labels else flat)(layout, flat), generate


@infer_getattr
class PartsAttributes(AttributeTemplate):
    key = PartsType

    def generic_resolve(self, kind: PartsType, name: str) -> Any:
        if name in kind.parts:
            rank = kind.parts[name][1]
            return types.Array(types.float64, rank, "C") if rank else types.float64


def _place(context: Any, builder: Any, kind: PartsType, value: Any, name: str) -> tuple[Any, Any]:
    """A part's address and shape."""
    parts, (at, rank) = context.make_helper(builder, kind, value), kind.parts[name]
    start, *shape = (
        builder.load(cgutils.gep(builder, parts.places, at + i)) for i in range(rank + 1)
    )
    for word in (start, *shape):
        word.set_metadata("invariant.load", builder.module.add_metadata([]))
    return cgutils.gep(builder, parts.data, start), shape


@lower_getattr_generic(PartsType)
def _read(context: Any, builder: Any, kind: PartsType, value: Any, name: str) -> Any:
    data, shape = _place(context, builder, kind, value, name)
    if not shape:
        return builder.load(data)
    return array_over(context, builder, types.Array(types.float64, len(shape), "C"), data, shape)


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
