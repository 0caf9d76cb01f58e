"""Four doubles in one register, for loops too short or too entangled for LLVM to vectorise.

Arithmetic on SIMD vectors is item by item. Reads and writes do not check their bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from brazo.compiler.primitives import operation

Simd = Any
VECTOR, INDEX = ir.VectorType(ir.DoubleType(), 4), ir.IntType(32)


class SimdType(types.Type):
    pass


SIMD, f64, i64 = SimdType("vector"), types.float64, types.int64
register_model(SimdType)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))


def _shuffled(builder: Any, value: Any, order: list[int]) -> Any:
    """Positions from 4 on give zeros."""
    return builder.shuffle_vector(value, VECTOR([0.0] * 4), ir.VectorType(INDEX, 4)(order))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    return cgutils.gep_inbounds(builder, array.data, values[1])


def _spread(builder: Any, number: Any) -> Any:
    return _shuffled(builder, builder.insert_element(VECTOR(None), number, INDEX(0)), [0] * 4)


@intrinsic
def load_simd(context: Any, array: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), typ=VECTOR, align=8)

    return SIMD(array, i64), generate


@intrinsic
def store_simd(context: Any, array: Any, start: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values)
        builder.store(values[2], builder.bitcast(address, VECTOR.as_pointer()), align=8)

    return types.none(array, i64, SIMD), generate


def _fused(builder: Any, *values: Any) -> Any:
    kind = ir.FunctionType(VECTOR, [VECTOR] * 3)
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.fmuladd.v4f64")
    return builder.call(function, values)


def _total(builder: Any, value: Any) -> Any:
    pairs = builder.fadd(value, _shuffled(builder, value, [2, 3, 0, 1]))
    return builder.fadd(*(builder.extract_element(pairs, INDEX(i)) for i in (0, 1)))


def _totals(builder: Any, vectors: Any) -> Any:
    def fold(a: Any, b: Any, *orders: list[int]) -> Any:
        kind = ir.VectorType(INDEX, 4)
        return builder.fadd(*(builder.shuffle_vector(a, b, kind(order)) for order in orders))

    a, b, c, d = cgutils.unpack_tuple(builder, vectors)
    pairs = (fold(p, q, [0, 4, 2, 6], [1, 5, 3, 7]) for p, q in ((a, b), (c, d)))
    return fold(*pairs, [0, 1, 4, 5], [2, 3, 6, 7])


def _sums_before(builder: Any, value: Any) -> Any:
    one, two, three = (_shuffled(builder, value, [4] * n + [0, 1, 2][: 4 - n]) for n in (1, 2, 3))
    return builder.fadd(builder.fadd(one, two), three)


def _each(builder: Any, value: Any) -> Any:
    return cgutils.pack_array(builder, [_shuffled(builder, value, [i] * 4) for i in range(4)])


def _higher(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", b, a), b, a)


def _top_of(builder: Any, value: Any) -> Any:
    for order in ([2, 3, 0, 1], [1, 0, 3, 2]):
        value = _higher(builder, value, _shuffled(builder, value, order))
    return builder.extract_element(value, INDEX(0))


def _at_least(builder: Any, a: Any, b: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered(">=", a, b), ir.IntType(4))
    return builder.zext(bits, ir.IntType(64))


higher: Callable[[Simd, Simd], Simd] = operation(SIMD(SIMD, SIMD), _higher)
top_of: Callable[[Simd], float] = operation(f64(SIMD), _top_of)
at_least: Callable[[Simd, Simd], int] = operation(i64(SIMD, SIMD), _at_least)  # a bit for each
repeated: Callable[[float], Simd] = operation(SIMD(f64), _spread)
fused: Callable[[Simd, Simd, Simd], Simd] = operation(SIMD(SIMD, SIMD, SIMD), _fused)
total: Callable[[Simd], float] = operation(f64(SIMD), _total)
totals: Callable[[tuple[Simd, ...]], Simd] = operation(SIMD(types.UniTuple(SIMD, 4)), _totals)
each_repeated: Callable[[Simd], Any] = operation(types.UniTuple(SIMD, 4)(SIMD), _each)
last: Callable[[Simd], float] = operation(f64(SIMD), lambda b, q: b.extract_element(q, INDEX(3)))
# (a, b, c, d) gives (0, a, a + b, a + b + c).
sums_before: Callable[[Simd], Simd] = operation(SIMD(SIMD), _sums_before)


def _define(symbol: Any, instruction: str) -> None:
    type_callable(symbol)(lambda _: lambda a, b: SIMD if a == b == SIMD else None)
    lower_builtin(symbol, SimdType, SimdType)(
        lambda context, builder, _, values: getattr(builder, instruction)(*values)
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
