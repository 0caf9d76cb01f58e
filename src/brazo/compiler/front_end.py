"""Reads each of our helpers once. numba would start again from the bytecode for every policy."""

from typing import Any

from numba.core.compiler_machinery import PassManager
from numba.core.typed_passes import NopythonTypeInference

from brazo.compiler.reach import is_own, names_in

TYPE_TESTS = {"isinstance", "hasattr"}  # numba settles these before it types the function
_untyped: dict[Any, Any] = {}


def reuse_untyped(pipeline: Any, state: Any) -> None:
    """Take the passes before typing out of the pipeline, and give the state their result."""
    function, kinds = state.func_id.func, tuple(state.args)
    if TYPE_TESTS.isdisjoint(names_in(function)):
        # Those passes look only for arguments that are None, literals, arrays or tuples.
        kinds = tuple(None if any(map(is_own, type(kind).__mro__)) else kind for kind in kinds)
    typing = [step for step, _ in pipeline.passes].index(NopythonTypeInference)
    if (function, kinds) not in _untyped:
        front = PassManager("untyped")
        front.passes = pipeline.passes[:typing]
        front.finalize()
        front.run(state)
        _untyped[function, kinds] = state.func_ir
    del pipeline.passes[:typing]
    # The copy shares its statements, which none of the passes that remain alters.
    state.func_ir = _untyped[function, kinds].copy()
    state.func_ir.func_id, state.nargs = state.func_id, state.func_ir.arg_count
