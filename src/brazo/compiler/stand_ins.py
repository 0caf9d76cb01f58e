"""Ordinary Python for each machine operation, so that compiled code can also be interpreted."""

import ctypes
import math
from collections import defaultdict
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import special

from brazo.compiler import columns, loop_hints, named_parts, primitives, simd, tail_filter

WORD, HALF_WORD = 2**64, 2**32
# NumPy's versions give NaN or infinity, as machine code does, where the math module would raise.
MATH = SimpleNamespace(
    **vars(math)
    | {
        name: getattr(np, name)
        for name in ("log", "log1p", "log2", "log10", "exp", "expm1", "sqrt")
    }
    | {"pow": np.float_power, "lgamma": special.gammaln}
)
NUMPY = SimpleNamespace(**vars(np) | {"uint64": lambda value: np.uint64(int(value) % WORD)})


class WholeColumn:
    """It reads as Python's integers, and wraps them round to 64 bits as it stores them."""

    def __init__(self, words: np.ndarray) -> None:
        self.words = words.view(np.int64)

    def __getitem__(self, at: Any) -> int:
        return int(self.words[at])

    def __setitem__(self, at: Any, value: Any) -> None:
        self.words[at] = (int(value) + WORD // 2) % WORD - WORD // 2


def block_over(layout: columns.Columns, buffer: np.ndarray, row: int, lanes: int, arms: int) -> Any:
    kinds: dict[Any, Any] = {
        columns.REAL: lambda words: words,
        columns.BITS: lambda words: words.view(np.uint64),
        columns.WHOLE: WholeColumn,
        columns.TUPLE: lambda _: defaultdict(lambda: None),
    }
    views = {
        name: kinds[layout.kinds[name]](buffer[words + rows * row :])
        for name, (words, rows) in layout.starts.items()
    }
    return SimpleNamespace(lanes=int(lanes), arms=arms, **views)


class NamedParts:
    """A layout's parts of a flat array, to read and write by name."""

    def __init__(self, layout: Any, flat: np.ndarray) -> None:
        vars(self)["_parts"] = layout.views(flat)

    def __getattr__(self, name: str) -> Any:
        if name not in self._parts:
            raise AttributeError(f"run.memory has no part {name!r}; declare it in bind")
        return self._parts[name][()]

    def __setattr__(self, name: str, value: Any) -> None:
        getattr(self, name)
        self._parts[name][...] = value

    def __repr__(self) -> str:
        return repr(self._parts)


def _top_bits(seed: Any, arm: int) -> float:
    z = (int(seed) + arm * 0x9E3779B9) % HALF_WORD
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B)):
        z = (z ^ z >> shift) * factor % HALF_WORD
    return float((z ^ z >> 16) >> 1)


def _set_bits(bits: Any) -> list[int]:
    return [k for k in range(64) if int(bits) >> k & 1]


def _four(array: np.ndarray, start: int) -> np.ndarray:
    some = array.reshape(-1)[start : start + 4]
    return np.concatenate([some, np.zeros(4 - len(some))])


def _call_address(address: int, arguments: tuple[int, ...]) -> int:
    prototype = ctypes.CFUNCTYPE(*[ctypes.c_int64] * (1 + len(arguments)))
    return int(prototype(int(address))(*map(int, arguments)))


def _poke(address: int, value: int) -> int:
    ctypes.c_int64.from_address(address).value = int(value)
    return value


_PAIRS: list[tuple[Any, Any]] = [
    (math, MATH),
    (np, NUMPY),
    *((value, getattr(MATH, name)) for name, value in vars(math).items() if callable(value)),
    (columns.load, lambda column, at, like: like if column[at] is None else column[at]),
    (columns.copy, lambda target, at, source, index, _: target.__setitem__(at, source[index])),
    (columns.as_array, lambda column, start, length: column[start : start + length]),
    *(
        (getattr(loop_hints, hint), lambda: None)
        for hint in ("wide", "in_eights", "narrow", "plain")
    ),
    (named_parts.laid_over, lambda parts, flat: NamedParts(parts, flat) if parts.shapes else flat),
    (primitives.fma, lambda a, b, c: np.float64(a) * b + c),
    (primitives.larger, np.fmax),
    (primitives.select, lambda condition, a, b: np.float64(a if condition else b)),
    (primitives.to_bits, lambda x: np.float64(x).view(np.uint64)),
    (primitives.from_bits, lambda bits: np.uint64(bits).view(np.float64)),
    (primitives.lowest_bit, lambda bits: (int(bits) & -int(bits)).bit_length() - 1),
    (primitives.count_bits, lambda bits: (int(bits) % WORD).bit_count()),
    (primitives.nth_bit, lambda bits, n: [*_set_bits(bits), 64][n]),
    (primitives.slot, lambda value: [value]),
    (primitives.peek, lambda address: ctypes.c_int64.from_address(address).value),
    (primitives.poke, _poke),
    (primitives.polynomial, np.polynomial.polynomial.polyval),
    (primitives.blank_result, lambda *_: 0.0),
    (primitives.call_address, _call_address),
    (tail_filter.top_bits, _top_bits),
    (simd.load_simd, _four),
    (simd.store_simd, lambda array, start, four: array.__setitem__(slice(start, start + 4), four)),
    (simd.higher, lambda a, b: np.where(b > a, b, a)),
    (simd.top_of, np.max),
    (simd.at_least, lambda a, b: int((a >= b) @ [1, 2, 4, 8])),
    (simd.repeated, lambda x: np.full(4, x)),
    (simd.fused, lambda a, b, c: a * b + c),
    (simd.total, np.sum),
    (simd.totals, lambda vectors: np.sum(vectors, axis=1)),
    (simd.each_repeated, lambda four: np.tile(four[:, None], 4)),
    (simd.last, lambda four: four[3]),
    (simd.sums_before, lambda four: np.concatenate([[0.0], four[:3].cumsum()])),
]
STAND_INS = {id(original): stand_in for original, stand_in in _PAIRS}
