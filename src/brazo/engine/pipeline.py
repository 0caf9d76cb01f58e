"""A numba pipeline for helpers that are only ever linked into a kernel.

numba optimises each function together with all that it calls, and emits machine code for it, so
code nested n deep is compiled n times. Here only the kernel is, which halves the first run's wait.
"""

from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from brazo.engine.loop_hints import attach_hints


class LinkOnlyLibrary(JITCodeLibrary):
    codegen = SimpleNamespace(set_env=lambda *_: None)  # it has no machine code to attach one to

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            attach_hints(function)
            if "_apart_" in function.name and function.blocks:
                function.attributes.add("noinline")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class LinkOnly(Compiler):
    def __init__(self, typing: Any, target: Any, library: Any, *rest: Any) -> None:
        super().__init__(typing, target, LinkOnlyLibrary(target.codegen(), "helper"), *rest)
