"""Rules out eight arms at a time, in single precision, and never one that might be needed.

An arm gets through if an exponential draw E exceeds slope * level - intercept. E comes from 31
hashed bits, the top bits of its uniform, and is overestimated by reading a float's bits as its log.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from brazo.engine.primitives import operation, select

SINGLE, HALF = ir.FloatType(), ir.IntType(32)
SINGLES, HALVES = ir.VectorType(SINGLE, 8), ir.VectorType(HALF, 8)
BITS_PER_NAT = 2**23 / math.log(2)
ONE_IN_BITS = (127 + 31) * 2.0**23  # the bits of 2^31 as a single
ALWAYS, NEVER = 1e38, -1e38


def _hashed(builder: Any, seed: Any, arm: Any) -> Any:
    """Chris Wellons' lowbias32 of a Weyl sequence, less its last bit."""
    kind = seed.type
    z = builder.add(seed, builder.mul(arm, kind(0x9E3779B9)))
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B)):
        z = builder.mul(builder.xor(z, builder.lshr(z, kind(shift))), kind(factor))
    return builder.lshr(builder.xor(z, builder.lshr(z, kind(16))), kind(1))


def _top_bits(builder: Any, seed: Any, arm: Any) -> Any:
    bits = _hashed(builder, builder.trunc(seed, HALF), builder.trunc(arm, HALF))
    return builder.sitofp(bits, ir.DoubleType())


top_bits: Any = operation(types.float64(types.uint64, types.int64), _top_bits)


def _singles(context: Any, builder: Any, signature: Any, values: Any, offset: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(builder.bitcast(data, SINGLE.as_pointer()), [offset], source_etype=SINGLE)


@intrinsic
def _put_single(context: Any, array: Any, position: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _singles(context, builder, signature, values, values[1])
        builder.store(builder.fptrunc(values[2], SINGLE), address)

    return types.none(array, types.int64, types.float64), generate


def set_line(lines: np.ndarray, first: int, arm: int, slope: float, intercept: float) -> None:
    """A run's lines start at chunk `first`. One too large for singles lets all through."""
    sound = (slope > 1e-15) & (slope < 1e15) & (abs(intercept) < 1e20)
    generous = (intercept + 1e-3 + 1e-6 * abs(intercept)) * BITS_PER_NAT + ONE_IN_BITS
    at = 16 * (first + (arm >> 3)) + (arm & 7)
    _put_single(lines, at, slope * BITS_PER_NAT if sound else 0.0)
    _put_single(lines, at + 8, generous if sound else ALWAYS)


def sieve_level(level: float) -> float:
    """A finite single, and no higher where that matters: no line is sound below -1e35."""
    return select(level < 1e15, select(level > -1e38, level, -1e38), 1e15)


def close_line(lines: np.ndarray, first: int, arm: int) -> None:
    at = 16 * (first + (arm >> 3)) + (arm & 7)
    _put_single(lines, at, 0.0)
    _put_single(lines, at + 8, NEVER)


@intrinsic
def sift(context: Any, lines: Any, first: Any, chunk: Any, level: Any, seed: Any) -> Any:
    """A bit for each of arms 8 chunk to 8 chunk + 7 that gets through."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def spread(value: Any, kind: Any) -> Any:
            one = builder.insert_element(kind(None), value, HALF(0))
            return builder.shuffle_vector(one, one, HALVES([0] * 8))

        _, first, chunk, level, seed = values
        start = builder.mul(builder.add(first, chunk), chunk.type(16))
        slopes, intercepts = (
            builder.load(_singles(context, builder, signature, values, at), typ=SINGLES, align=4)
            for at in (start, builder.add(start, chunk.type(8)))
        )
        arms = spread(builder.trunc(builder.mul(chunk, chunk.type(8)), HALF), HALVES)
        bits = _hashed(
            builder,
            spread(builder.trunc(seed, HALF), HALVES),
            builder.add(arms, HALVES(list(range(8)))),
        )
        logs = builder.sitofp(builder.bitcast(builder.sitofp(bits, SINGLES), HALVES), SINGLES)
        fused = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(SINGLES, [SINGLES] * 3), "llvm.fmuladd.v8f32"
        )
        heights = builder.call(
            fused, [slopes, spread(builder.fptrunc(level, SINGLE), SINGLES), logs]
        )
        through = builder.fcmp_ordered("<=", heights, intercepts)
        return builder.zext(builder.bitcast(through, ir.IntType(8)), chunk.type)

    return types.int64(lines, types.int64, types.int64, types.float64, types.uint64), generate
