"""Keeps kernels' machine code between processes. numba's own cache runs whatever it reads."""

import os
import pickle
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import platformdirs
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from brazo._base.sealed import read_sealed, write_sealed
from brazo.compiler.translation import digest


def cache_folder() -> str:
    return os.environ.get("BRAZO_CACHE_DIR") or platformdirs.user_cache_dir("brazo")


class KernelCache:
    """Stands in for numba's cache of one function. Any failure only costs a compilation."""

    def __init__(self, fingerprint: str) -> None:
        self.fingerprint = fingerprint

    def load_overload(self, signature: Any, target: Any) -> Any:
        target.refresh()  # this defines the symbols that the machine code links to
        with suppress(Exception):
            if contents := read_sealed(self._path(target.codegen())):
                return CompileResult._rebuild(target, *pickle.loads(contents))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            if not compiled.library.has_dynamic_globals:  # addresses that only this process has
                path = self._path(compiled.codegen)
                path.parent.mkdir(parents=True, exist_ok=True)
                write_sealed(path, dumps(compiled._reduce()))

    def _path(self, codegen: Any) -> Path:
        python = sys.implementation.cache_tag, getattr(sys, "abiflags", "")
        compiler = llvmlite.__version__, codegen.magic_tuple(), numba.config.BOUNDSCHECK
        return Path(cache_folder(), f"{digest(self.fingerprint, python, compiler)}.kernel")
