"""Rules an arm out in eight runs at once, in single precision, and never where it may be needed.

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

from brazo.compiler.primitives import operation, select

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


def _singles(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.gep(builder.bitcast(data, SINGLE.as_pointer()), [offset], source_etype=SINGLE)


@intrinsic
def _put_single(context: Any, array: Any, position: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = _singles(context, builder, array, values[0], values[1])
        builder.store(builder.fptrunc(values[2], SINGLE), address)

    return types.none(array, types.int64, types.float64), generate


def _put_line(
    lines: np.ndarray, arms: int, lane: int, arm: int, slope: float, intercept: float
) -> None:
    """Each eight runs have sixteen singles for each arm: their slopes, then their intercepts."""
    at = 16 * ((lane >> 3) * arms + arm) + (lane & 7)
    _put_single(lines, at, slope)
    _put_single(lines, at + 8, intercept)


def set_line(
    lines: np.ndarray, arms: int, lane: int, arm: int, slope: float, intercept: float
) -> None:
    """One that single precision cannot hold lets everything through."""
    sound = (slope > 1e-15) & (slope < 1e15) & (abs(intercept) < 1e20)
    generous = (intercept + 1e-3 + 1e-6 * abs(intercept)) * BITS_PER_NAT + ONE_IN_BITS
    _put_line(
        lines,
        arms,
        lane,
        arm,
        slope * BITS_PER_NAT if sound else 0.0,
        generous if sound else ALWAYS,
    )


def close_line(lines: np.ndarray, arms: int, lane: int, arm: int) -> None:
    _put_line(lines, arms, lane, arm, 0.0, NEVER)


def filter_level(level: float) -> float:
    """A finite single, and no higher where that matters: no line is sound below -1e35."""
    return select(level < 1e15, select(level > -1e38, level, -1e38), 1e15)


@intrinsic
def filter_eight(context: Any, lines: Any, levels: Any, seeds: Any, arm: Any) -> Any:
    """From an arm's lines, levels and seeds in eight runs: a bit for each that gets through."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        def read(position: int, offset: int, kind: Any) -> Any:
            array = (lines, levels, seeds)[position]
            address = _singles(context, builder, array, values[position], HALF(offset))
            return builder.load(address, typ=kind, align=4)

        one = builder.insert_element(HALVES(None), builder.trunc(values[3], HALF), HALF(0))
        bits = _hashed(
            builder,
            builder.trunc(read(2, 0, ir.VectorType(ir.IntType(64), 8)), HALVES),
            builder.shuffle_vector(one, one, HALVES([0] * 8)),
        )
        logs = builder.sitofp(builder.bitcast(builder.sitofp(bits, SINGLES), HALVES), SINGLES)
        level = builder.fptrunc(read(1, 0, ir.VectorType(ir.DoubleType(), 8)), SINGLES)
        fused = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(SINGLES, [SINGLES] * 3), "llvm.fmuladd.v8f32"
        )
        heights = builder.call(fused, [read(0, 0, SINGLES), level, logs])
        through = builder.fcmp_ordered("<=", heights, read(0, 8, SINGLES))
        return builder.zext(builder.bitcast(through, ir.IntType(8)), values[3].type)

    return types.int64(lines, levels, seeds, types.int64), generate
