"""Chooses the compiler of helpers: ours if its hooks fit this numba, and otherwise numba's own.

Both give the same results. numba's is slower, and cannot name the line of an exception.
"""

import functools
import warnings
from typing import Any

import numba
from numba.core.compiler import Compiler


def compiler(*arguments: Any) -> Any:
    """Serves as numba's `pipeline_class`, so a process that compiles nothing tries nothing."""
    return _chosen()(*arguments)


@functools.cache
def _chosen() -> Any:
    try:
        from brazo.compiler import pipeline  # even what it imports may be gone

        pipeline.try_hooks()
    except Exception as error:
        warnings.warn(
            f"Brazo's compiler does not fit numba {numba.__version__} ({error!r}), so it uses "
            "numba's own. Results are the same, but come more slowly.",
            RuntimeWarning,
            stacklevel=1,
        )
        return Compiler
    return pipeline.LinkOnly
