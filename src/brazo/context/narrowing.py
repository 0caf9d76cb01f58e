"""Takes features out of a fitted model. What it believes about the others stays the same."""

from typing import Any

import numpy as np
from scipy import linalg

from brazo.context.factors import triangle
from brazo.context.regression import HEADER, size_for


def narrowed(parts: dict[str, Any], kept: list[int]) -> dict[str, np.ndarray]:
    """A model's parts, with only those slots. The first of them is the intercept."""
    size = parts["weights"].shape[1]
    beliefs = zip(parts["diagonal"], parts["triangle"], strict=True)
    diagonals, triangles = zip(*(_marginal(*belief, size, kept) for belief in beliefs), strict=True)
    header = parts["header"].copy()
    header[0, HEADER.index("ready_size")] = len(kept)
    return {
        "header": header,
        "scales": parts["scales"][:, kept],
        "weights": parts["weights"][:, kept],
        "diagonal": np.array(diagonals),
        "triangle": np.array(triangles),
    }


def _places(size: int) -> tuple[Any, np.ndarray]:
    """The rows and columns of an upper triangle, and where factors.py keeps each item."""
    i, j = np.triu_indices(size)
    return (i, j), triangle(j & -4) + 4 * (i & -4) + 4 * (j & 3) + (i & 3)  # type: ignore[arg-type]


def _marginal(diagonal: np.ndarray, tiles: np.ndarray, size: int, kept: list[int]) -> Any:
    cells, places = _places(size)
    root = np.zeros((size, size))
    root[cells] = tiles[places]
    # The triangular root of the smaller covariance, without ever forming it.
    upper = linalg.rq(root[kept] * np.sqrt(diagonal), mode="economic")[0]
    cells, places = _places(len(kept))
    smaller = np.zeros(triangle(size_for(len(kept) - 1)))
    smaller[places] = (upper / upper.diagonal())[cells]
    return upper.diagonal() ** 2, smaller
