"""Tells LLVM how to compile a loop. A hint is a statement in the body of the loop it is for."""

from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

WIDTH = 8  # lanes in one pass of a wide loop: two AVX2 vectors


def _hint(settings: dict[str, int | None]) -> Callable[[], None]:
    @intrinsic
    def mark(context: Any) -> Any:
        def generate(context: Any, builder: Any, *_: Any) -> Any:
            builder.block.loop_hint = settings
            return context.get_dummy_value()

        return types.none(), generate

    return mark  # type: ignore[no-any-return]


WIDE = {"interleave.count": 2, "unroll.disable": None}
# No pass of this loop reads what another writes; run two vectors of passes at once, since one
# would leave the processor waiting on a long formula's last result.
wide = _hint(WIDE)
EIGHT = {"vectorize.width": WIDTH, "interleave.count": 1, "unroll.disable": None}
# The same, where 32-bit arithmetic should fill a register. LLVM complains aloud if it cannot obey,
# so such a loop must hold no user's code.
in_eights = _hint(EIGHT)
NARROW = {"interleave.count": 1, "unroll.disable": None}
# The same for a short loop, one vector at a time.
narrow = _hint(NARROW)
# This loop is cold or cannot gain: unrolling it would only slow the compiler.
plain = _hint({"vectorize.width": 1, "interleave.count": 1, "unroll.disable": None})


def padded(count: int) -> int:
    """Rounded up to whole passes: working on a few stale cells beats finishing one at a time."""
    return (count + WIDTH - 1) & -WIDTH if count > 2 else count


def attach_hints(function: ir.Function) -> None:
    """Put each hint on the back edges of its innermost loop, which is where LLVM reads it."""
    from numba.core.controlflow import CFGraph  # only our own pipeline may depend on it

    hinted = [block for block in function.blocks if hasattr(block, "loop_hint")]
    if not hinted:
        return
    graph, blocks = CFGraph(), {block.name: block for block in function.blocks}
    for name in blocks:
        graph.add_node(name)
    for name, block in blocks.items():
        for target in _targets(block):
            graph.add_edge(name, target)
    graph.set_entry_point(function.entry_basic_block.name)
    graph.process()
    for block in hinted:
        loop = graph.in_loops(block.name)[0]
        identity = function.module.add_metadata([f"{function.name}.{block.name}"])
        settings = (_setting(function.module, *item) for item in block.loop_hint.items())
        identity.operands = (identity, *settings)
        if block.loop_hint in (WIDE, EIGHT, NARROW):
            identity.operands += (_independent(function.module, map(blocks.get, loop.body)),)
        for name in loop.body:
            if loop.header in _targets(blocks[name]):
                blocks[name].terminator.set_metadata("llvm.loop", identity)


class _AccessGroup(ir.MDValue):
    def descr(self, text: list[str]) -> None:
        text.append("distinct !{}")


def _independent(module: ir.Module, body: Iterable[ir.Block]) -> Any:
    group = _AccessGroup(module, (), name=str(len(module.metadata)))
    for block in body:
        for instruction in block.instructions:
            if instruction.opname in ("load", "store", "call"):
                instruction.set_metadata("llvm.access.group", group)
    return module.add_metadata(["llvm.loop.parallel_accesses", group])


def _targets(block: ir.Block) -> list[str]:
    return [item.name for item in block.terminator.operands if isinstance(item, ir.Block)]


def _setting(module: ir.Module, name: str, value: int | None) -> Any:
    label = f"llvm.loop.{name}"
    return module.add_metadata([label] if value is None else [label, ir.IntType(32)(value)])
