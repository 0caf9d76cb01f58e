"""A list of numbers, such as a text's embedding, as a few features that a model can learn from."""

import functools
import hashlib
from typing import Any

import numpy as np

from brazo._base.checks import LARGEST
from brazo._base.errors import InputError

LONGEST, KEPT = 1024, 96
DIGITS = 4


def embedded(name: str, values: Any) -> dict[str, float]:
    """name[0], name[1] and so on. A longer list is projected to `KEPT` numbers, which keeps the
    distances between lists nearly as they were (Johnson and Lindenstrauss, 1984).
    """
    try:
        vector = np.asarray(values)
        fits = vector.dtype.kind in "iuf" and vector.ndim == 1 and 0 < len(vector) <= LONGEST
    except ValueError:
        fits = False
    if not (fits and (abs(numbers := vector.astype(float)) <= LARGEST / LONGEST).all()):
        raise InputError(
            f"The feature {name!r} is a list, so it needs 1 to {LONGEST:,} finite numbers. "
            f"It has {values.size if isinstance(values, np.ndarray) else len(values):,} items."
        )
    if len(numbers) > KEPT:
        projected = np.einsum("ij,j->i", _signs()[:, : len(numbers)], numbers)
        scale = 10.0 ** (DIGITS - np.ceil(np.log10(abs(projected).max() + 1e-100)))
        numbers = (projected * scale).round() / scale  # so that a stored context is short
    return dict(zip(_names(name), numbers.tolist(), strict=False))


@functools.lru_cache(maxsize=64)
def _names(name: str) -> list[str]:
    return [f"{name}[{k}]" for k in range(KEPT)]


@functools.cache
def _signs() -> np.ndarray:
    """They come from a hash, since stored models need them never to change."""
    bits = np.unpackbits(
        np.frombuffer(hashlib.shake_128(b"brazo").digest(KEPT * LONGEST // 8), "u1")
    )
    return np.reshape((2.0 * bits - 1) / KEPT**0.5, (KEPT, LONGEST))
