"""Keeps kernels' machine code between processes. numba's own cache runs whatever it reads."""

import ast
import functools
import os
import pickle
import sys
from contextlib import suppress
from hashlib import sha256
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


@functools.cache
def compiler_fingerprint() -> str:
    """Of this package's code, without its comments and docstrings."""
    sources = {path.name: path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))}
    # Parsing would slow every start, so the answer is kept under a digest of the exact text.
    exact = [(name, sha256(source).digest()) for name, source in sources.items()]
    path = Path(cache_folder(), f"{digest(exact, sys.version)}.compiler")
    if known := read_sealed(path):
        return known.decode()
    fingerprint = digest([(name, _bare(source)) for name, source in sources.items()])
    with suppress(Exception):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_sealed(path, fingerprint.encode())
    return fingerprint


def _bare(source: bytes) -> str:
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(
            node
        ):
            del node.body[0]
    return ast.dump(tree)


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
