"""Works through long arrays in stretches that stay in the processor's cache."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

SIZE, FEWEST_FOR_THREADS, MOST_THREADS = 2**16, 16, 8


def chunks(length: int, size: int = SIZE) -> list[slice]:
    return [slice(start, start + size) for start in range(0, length, size)]


def each_of(work: Callable[[Any], Any], parts: Sequence[Any]) -> list[Any]:
    """In order. NumPy lets go of the interpreter, so many parts are shared among threads."""
    if len(parts) < FEWEST_FOR_THREADS:
        return list(map(work, parts))
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS)) as pool:
        return list(pool.map(work, parts))


def gathered(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """`values[places]`, which waits on memory and so gains from threads."""
    found = np.empty(len(places), values.dtype)
    each_of(
        lambda rows: values.take(places[rows], out=found[rows], mode="wrap"), chunks(len(places))
    )
    return found
