"""How users' functions become LLVM code: exceptions name their lines, and `print` prints."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils, ir
from numba.core.compiler_machinery import register_pass
from numba.core.errors import UnsupportedError
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

from brazo.compiler.raising import name_line


class UsersLower(Lower):
    def lower_inst(self, inst: Any) -> None:
        blocks = self.function.blocks
        first, known = self.builder.block, len(blocks)
        _check_what_numba_does_not(self, inst.value if isinstance(inst, ir.Assign) else inst)
        super().lower_inst(inst)
        name_line(self.builder, [first, *blocks[known:]], self.func_ir.func_id.code, inst.loc.line)

    def lower_print(self, inst: Any) -> None:
        """numba's own needs an environment, which a linked helper lacks, and threads' lines mix."""
        kinds = [self.typeof(item.name) for item in inst.args]
        texts = {k: text for k, text in inst.consts.items() if isinstance(text, str)}
        if inst.vararg or not all(k in texts or _prints(kind) for k, kind in enumerate(kinds)):
            raise UnsupportedError("print takes only numbers, tuples and literal text", inst.loc)
        python = self.context.get_python_api(self.builder)
        lock = python.gil_ensure()
        items = [
            python.unserialize(python.serialize_object(texts[k]))
            if k in texts
            else python.from_native_value(kinds[k], self.loadvar(item.name))
            for k, item in enumerate(inst.args)
        ]
        form = self.context.insert_const_string(self.module, " ".join(["%S"] * len(items)) + "\n")
        python.sys_write_stdout(form, *items)
        for item in items:
            python.decref(item)
        python.gil_release(lock)


def _check_what_numba_does_not(lower: Lower, step: Any) -> None:
    call = lower.fndesc.calltypes.get(step)
    if call and len(call.args) > 1 and isinstance(call.args[0], types.NumpyFlatType):
        raise UnsupportedError("an index into flat cannot be checked", step.loc)
    if not call or not isinstance(call.return_type, types.Array):
        return
    if getattr(step, "op", None) == "inplace_binop":
        _require_shapes(lower, [step.rhs], step.lhs)
    elif getattr(step, "op", None) == "call":
        function = getattr(lower.typeof(step.func.name), "typing_key", None)
        if isinstance(function, np.ufunc) and len(step.args) > function.nin:
            _require_shapes(lower, step.args[: function.nin], step.args[function.nin])


def _require_shapes(lower: Lower, inputs: list[Any], output: Any) -> None:
    """Given an array to write to, numba would repeat the last item of an input that is short."""
    context, builder = lower.context, lower.builder

    def lengths(variable: Any) -> Any:
        if not isinstance(kind := lower.typeof(variable.name), types.Array):
            return []
        array = context.make_array(kind)(context, builder, lower.loadvar(variable.name))
        return cgutils.unpack_tuple(builder, array.shape)[::-1]

    for variable in inputs:
        for length, wanted in zip(lengths(variable), lengths(output), strict=False):
            unlike = (builder.icmp_signed("!=", length, n) for n in (wanted, length.type(1)))
            with cgutils.if_unlikely(builder, builder.and_(*unlike)):
                context.call_conv.return_user_exc(
                    builder, ValueError, ("the arrays' sizes differ",)
                )


def _prints(kind: Any) -> bool:
    if isinstance(kind, types.BaseTuple):
        return all(map(_prints, kind))
    return isinstance(kind, types.Number | types.Boolean | types.NoneType | types.StringLiteral)


@register_pass(mutates_CFG=True, analysis_only=False)
class UsersLowering(NativeLowering):
    _name = "brazo_users_lowering"
    lowering_class = UsersLower
