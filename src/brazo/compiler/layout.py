"""Names for the parts of one flat array. Importing this does not import numba."""

import math
from collections.abc import Mapping
from itertools import accumulate
from typing import Any

import numpy as np

from brazo.compiler.annotations import Compiled

Shapes = Mapping[str, int | tuple[int, ...]]


class Layout(Compiled):
    """The parts lie end to end. A shape of () is one number; a bare size has no named parts."""

    __python_only__ = ("views",)

    def __init__(self, parts: int | Shapes) -> None:
        named = parts if isinstance(parts, Mapping) else {}
        self.shapes = {name: tuple(np.array(s, int, ndmin=1).tolist()) for name, s in named.items()}
        *starts, end = accumulate(map(math.prod, self.shapes.values()), initial=0)
        self.starts = dict(zip(named, starts, strict=True))
        self.size = end if isinstance(parts, Mapping) else int(parts)
        places: list[int] = []
        for name, shape in self.shapes.items():
            # Names and ranks are fixed when compiling. Sizes are not, so they change freely.
            setattr(self, f"{name} {len(places)} {len(shape)}", True)
            places += [self.starts[name], *shape]
        self.places = np.array(places, np.int64)

    def views(self, flat: np.ndarray) -> dict[str, Any]:
        return {
            name: flat[self.starts[name] :][: math.prod(shape)].reshape(shape)
            for name, shape in self.shapes.items()
        }
