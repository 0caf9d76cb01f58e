"""A numba pipeline for helpers that are only ever linked into a kernel.

numba optimises each function together with all that it calls, and emits machine code for it, so
code nested n deep is compiled n times. Here only the kernel is, which halves the first run's wait.
"""

import functools
import inspect
from types import SimpleNamespace
from typing import Any

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.typed_passes import (
    InlineOverloads,
    IRLegalization,
    NativeLowering,
    NopythonRewrites,
)
from numba.core.untyped_passes import InlineClosureLikes, InlineInlinables

from brazo.compiler.front_end import reuse_untyped
from brazo.compiler.loop_hints import attach_hints, narrow
from brazo.compiler.lowering import UsersLower, UsersLowering

# Our own helpers have no closures or array expressions, and LLVM does the inlining.
# Legalisation only marks where each variable dies, which matters only with reference counts.
NEEDLESS = InlineClosureLikes, InlineInlinables, NopythonRewrites, InlineOverloads, IRLegalization


class LinkOnlyLibrary(JITCodeLibrary):
    _shared_module: Any
    codegen = SimpleNamespace(set_env=lambda *_: None)  # it has no machine code to attach one to

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            attach_hints(function)
            if "_apart_" in function.name and function.blocks:
                function.attributes.add("noinline")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        """Only a kernel asks. Each helper that it reaches is then linked in, once."""
        if self._shared_module is None:
            whole = self._final_module.clone()
            for library in reversed(_called_by(self, {})):
                own = isinstance(library, LinkOnlyLibrary)
                module = library._final_module if own else library._get_module_for_linking()
                whole.link_in(module, preserve=True)
            for function in whole.functions:  # so that LLVM drops those that it has inlined
                if not function.is_declaration and function.linkage.name == "external":
                    function.linkage = "linkonce_odr"
            self._shared_module = whole
        return self._shared_module


def _called_by(caller: Any, found: dict[Any, None]) -> dict[Any, None]:
    """Each library comes after those that it calls."""
    for library in caller._linking_libraries if isinstance(caller, LinkOnlyLibrary) else ():
        if library not in found:
            _called_by(library, found)[library] = None
    return found


class RememberedTyping:
    """numba's typing context, which would resolve each call anew in every pass of every helper."""

    def __init__(self, context: Any) -> None:
        self._context = context
        self._signatures: dict[Any, Any] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, arguments: Any, named: Any) -> Any:
        key = function, tuple(arguments), tuple(dict(named).items())
        if self._signatures.get(key) is None:
            self._signatures[key] = self._context.resolve_function_type(function, arguments, named)
        return self._signatures[key]


_remembered = functools.cache(RememberedTyping)


class LinkOnly(Compiler):
    def __init__(self, typing: Any, target: Any, library: Any, *rest: Any) -> None:
        super().__init__(typing, target, LinkOnlyLibrary(target.codegen(), "helper"), *rest)
        if not self.state.flags.boundscheck:
            self.state.typingctx = _remembered(typing)

    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        users = self.state.flags.boundscheck  # only users' functions are checked
        lowering = UsersLowering if users else NativeLowering
        pipeline.passes = [
            (lowering if step is NativeLowering else step, description)
            for step, description in pipeline.passes
            if users or step not in NEEDLESS
        ]
        if not users:
            reuse_untyped(pipeline, self.state)
        pipeline.finalize()
        return [pipeline]


def try_hooks() -> None:
    """Raise unless numba has each method that we override, and a trial compiles and runs."""
    for ours in (LinkOnlyLibrary, LinkOnly, UsersLower):
        for name, method in vars(ours).items():
            # Python itself adds functions to a class, such as __annotate_func__.
            if inspect.isfunction(method) and not name.startswith("__"):
                theirs = inspect.signature(getattr(ours.__mro__[1], name))
                inspect.signature(method).bind(*theirs.parameters)

    @numba.njit(pipeline_class=LinkOnly, boundscheck=True, no_cpython_wrapper=True)
    def helper(count: int) -> int:
        total = 0
        for k in range(count):
            narrow()
            total += k
        return (total, 0)[count & 1]  # an index that could raise

    if numba.cfunc("int64(int64)")(lambda count: helper(count)).ctypes(4) != 6:
        raise RuntimeError("a trial gave the wrong answer")
