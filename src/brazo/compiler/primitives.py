"""Single machine operations that numba has no name for."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

DOUBLE, WORD = ir.DoubleType(), ir.IntType(64)
f64, u64, i64 = types.float64, types.uint64, types.int64


def operation(signature: Any, emit: Callable[..., Any]) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return emit(builder, *values)

    def unary(context: Any, a: Any) -> Any:
        return signature, generate

    def binary(context: Any, a: Any, b: Any) -> Any:
        return signature, generate

    def ternary(context: Any, a: Any, b: Any, c: Any) -> Any:
        return signature, generate

    return intrinsic((unary, binary, ternary)[len(signature.args) - 1])


def _call(builder: Any, name: str, *values: Any, flags: tuple[str, ...] = ()) -> Any:
    kind = ir.FunctionType(DOUBLE, [DOUBLE] * len(values))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.f64")
    return builder.call(function, values, fastmath=flags)


def _new_slot(builder: Any, value: Any) -> Any:
    return cgutils.alloca_once_value(builder, value)


def _at(builder: Any, address: Any, kind: Any) -> Any:
    return builder.inttoptr(address, kind.as_pointer())


def _poke(builder: Any, address: Any, value: Any) -> Any:
    builder.store_atomic(value, _at(builder, address, WORD), "monotonic", 8)
    return value


# Fusing only where the source asks keeps vector and scalar code equal to the last bit.
fma: Callable[[float, float, float], float] = operation(
    f64(f64, f64, f64), lambda builder, *values: _call(builder, "fmuladd", *values)
)
# Neither argument may be NaN; in return, a running maximum vectorises.
larger: Callable[[float, float], float] = operation(
    f64(f64, f64), lambda builder, *values: _call(builder, "maxnum", *values, flags=("nnan", "nsz"))
)
# `a if condition else b` with no branch, so that the loads behind a and b need no masks.
select: Callable[[bool, float, float], float] = operation(
    f64(types.boolean, f64, f64), lambda builder, *values: builder.select(*values)
)
loose_add: Callable[[float, float], float] = operation(
    f64(f64, f64), lambda builder, *values: builder.fadd(*values, flags=("reassoc", "nsz"))
)
to_bits: Callable[[float], Any] = operation(u64(f64), lambda builder, x: builder.bitcast(x, WORD))
from_bits: Callable[[Any], float] = operation(
    f64(u64), lambda builder, bits: builder.bitcast(bits, DOUBLE)
)
lowest_bit: Callable[[int], int] = operation(
    i64(i64), lambda builder, bits: builder.cttz(bits, cgutils.true_bit)
)
count_bits: Callable[[int], int] = operation(i64(i64), lambda builder, bits: builder.ctpop(bits))


def _nth_bit(builder: Any, bits: Any, n: Any) -> Any:
    if "+bmi2" in cpu_target.target_context.codegen().magic_tuple()[2]:
        kind = ir.FunctionType(WORD, [WORD, WORD])
        deposit = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.bmi.pdep.64")
        return builder.cttz(
            builder.call(deposit, [builder.shl(WORD(1), n), bits]), cgutils.false_bit
        )
    position = WORD(0)
    for step in (32, 16, 8, 4, 2, 1):  # a bisection with no branch to mispredict
        trial = builder.add(position, WORD(step))
        below = builder.ctpop(builder.and_(bits, builder.not_(builder.shl(WORD(-1), trial))))
        position = builder.select(builder.icmp_signed("<=", below, n), trial, position)
    return position


# Where set bit number n is.
nth_bit: Callable[[int, int], int] = operation(i64(i64, i64), _nth_bit)
# A mutable word on the stack of the calling function, which LLVM keeps in a register.
slot: Callable[[Any], Any] = operation(types.CPointer(u64)(u64), _new_slot)
# Read and write a word that another thread shares.
peek: Callable[[int], int] = operation(
    i64(i64),
    lambda builder, at: builder.load_atomic(_at(builder, at, WORD), "monotonic", 8, typ=WORD),
)
poke: Callable[[int, int], int] = operation(i64(i64, i64), _poke)


@intrinsic
def polynomial(context: Any, x: Any, coefficients: Any) -> Any:
    """c0 + c1 x + c2 x^2 + ..., by Estrin's scheme, whose steps overlap in the processor."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        power, terms = values[0], cgutils.unpack_tuple(builder, values[1])
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=False)
            joined = [_call(builder, "fmuladd", high, power, low) for low, high in pairs]
            terms = joined + terms[2 * len(joined) :]
            power = builder.fmul(power, power)
        return terms[0]

    return f64(f64, coefficients), generate


@intrinsic
def blank_result(context: Any, function: Any, argument: Any) -> Any:
    """Zeros of the type that the call would return. It is not made, as it might print or raise."""
    kind = context.resolve_function_type(function, (argument,), {}).return_type
    return kind(function, argument), lambda target, *_: target.get_constant_null(kind)


@intrinsic
def call_address(context: Any, address: Any, arguments: Any) -> Any:
    """Call a C function that takes a tuple's integers and returns an integer."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        words = cgutils.unpack_tuple(builder, values[1])
        return builder.call(
            _at(builder, values[0], ir.FunctionType(WORD, [WORD] * len(words))), words
        )

    return i64(i64, types.UniTuple(i64, len(arguments))), generate


@intrinsic
def call_cython(context: Any, address: Any, arguments: Any) -> Any:
    """Call a Cython `cpdef` function of doubles, which takes one more int than it shows."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        items = [*cgutils.unpack_tuple(builder, values[1]), ir.IntType(32)(0)]
        kind = ir.FunctionType(DOUBLE, [item.type for item in items])
        return builder.call(_at(builder, values[0], kind), items)

    return f64(i64, types.UniTuple(f64, len(arguments))), generate
