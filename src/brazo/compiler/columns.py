"""Named columns in one buffer, for many runs that advance together, one to a lane.

The lane is the inner index, so that loops over lanes vectorise. A lane column holds a value for
each run. A cell column holds one for each arm and run, at `arm * lanes + lane`. A column of tuples
keeps each field in a row of its own.
"""

import operator
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.imputils import lower_builtin, lower_getattr_generic
from numba.core.typing.templates import (
    AbstractTemplate,
    AttributeTemplate,
    infer_getattr,
    infer_global,
)
from numba.extending import intrinsic, models, register_model

from brazo.compiler.objects import WholeModel, array_over

MAX_LANES = 64
MAX_FIELDS = 16
REAL, WHOLE, BITS, TUPLE = types.float64, types.int64, types.uint64, None


class Columns:
    """Each of `lane` and `cell` maps a column's name to its kind. `rows` overrides its height."""

    def __init__(self, lane: dict[str, Any], cell: dict[str, Any], rows: dict[str, int]) -> None:
        self.lane, self.kinds = lane, lane | cell
        self.starts: dict[str, tuple[int, int]] = {}  # so many words, and so many rows of cells
        self.words = self.rows = 0
        for name, kind in self.kinds.items():
            self.starts[name], height = (
                (self.words, self.rows),
                rows.get(name, 1 if kind else MAX_FIELDS),
            )
            self.words += height * MAX_LANES * (name in lane)
            self.rows += height * (name in cell)

    def __repr__(self) -> str:
        """It goes into the key of each kernel that opens a block."""
        return f"Columns({vars(self)})"


class BlockType(types.Type):
    def __init__(self, columns: Columns, solo: bool) -> None:
        self.columns, self.solo = columns, solo
        super().__init__("solo_block" if solo else "block")


class ColumnType(types.Type):
    def __init__(self, column: str, item: Any) -> None:
        self.column, self.item = column, item
        super().__init__(f"column_{column}")


ONE_LANE: Any = np.True_  # in place of a number of lanes: all loops over them then compile away
_COLUMN_PARTS = [("data", types.CPointer(REAL)), ("row", WHOLE)]
_BLOCK_PARTS = [*_COLUMN_PARTS, ("lanes", WHOLE), ("arms", WHOLE)]
register_model(BlockType)(lambda manager, t: WholeModel(manager, t, _BLOCK_PARTS))
register_model(ColumnType)(lambda manager, t: models.StructModel(manager, t, _COLUMN_PARTS))


def opener(columns: Columns) -> Any:
    """A compiled function that sees a buffer as a block with these columns."""

    @intrinsic
    def open_block(context: Any, address: Any, row: Any, lanes: Any, arms: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            data = builder.inttoptr(values[0], ir.DoubleType().as_pointer())
            most = values[2].type(MAX_LANES)  # LLVM makes leaner loops when it knows that
            lanes = builder.select(builder.icmp_signed("<", values[2], most), values[2], most)
            return cgutils.make_anonymous_struct(builder, [data, values[1], lanes, values[3]])

        return BlockType(columns, isinstance(lanes, types.Boolean))(*[WHOLE] * 4), generate

    open_block.opens = columns  # for the interpreter
    return open_block


@infer_getattr
class BlockAttributes(AttributeTemplate):
    key = BlockType

    def generic_resolve(self, block: BlockType, name: str) -> Any:
        return WHOLE if name in ("lanes", "arms") else ColumnType(name, block.columns.kinds[name])


@lower_getattr_generic(BlockType)
def _block_attribute(context: Any, builder: Any, kind: Any, value: Any, name: str) -> Any:
    data, cell_row, lanes, arms = cgutils.unpack_tuple(builder, value, 4)
    whole = ir.IntType(64)
    if name == "lanes":
        return whole(1) if kind.solo else lanes
    if name == "arms":
        return arms
    words, rows = map(whole, kind.columns.starts[name])
    row = whole(MAX_LANES) if name in kind.columns.lane else cell_row
    start = builder.add(words, builder.mul(cell_row, rows))
    return cgutils.make_anonymous_struct(builder, [cgutils.gep(builder, data, start), row])


def _leaves(kind: Any) -> Iterator[Any]:
    if isinstance(kind, types.BaseTuple):
        for item in kind:
            yield from _leaves(item)
    else:
        yield kind


def _stored_as(column: ColumnType, kind: Any) -> Any:
    if column.item:
        return column.item
    return WHOLE if isinstance(kind, types.Integer | types.Boolean) else REAL


def _field_access(
    context: Any, builder: Any, column: ColumnType, value: Any, index: Any, raw: bool = False
) -> Any:
    """A function that loads or stores the next field of one item.

    Each field of each column gets its own alias class. LLVM then knows that they never overlap,
    and vectorises without checking at run time.
    """
    data, row = cgutils.unpack_tuple(builder, value, 2)
    fields = count()

    def access(kind: Any, new: Any = None) -> Any:
        field, stored = next(fields), WHOLE if raw else _stored_as(column, kind)
        offset = builder.add(builder.mul(row, index.type(field)), index, flags=["nsw"])
        address = builder.bitcast(
            cgutils.gep_inbounds(builder, data, offset),
            context.get_value_type(stored).as_pointer(),
        )
        if new is None:
            instruction = builder.load(address)
            result = context.cast(builder, instruction, stored, kind)
        else:
            instruction = builder.store(context.cast(builder, new, kind, stored), address)
            result = None
        node, zero = builder.module.add_metadata, index.type(0)
        own = node([f"{column.column}.{field}", node(["brazo"]), zero])
        instruction.set_metadata("tbaa", node([own, own, zero]))
        return result

    return access


def _read(context: Any, builder: Any, kind: Any, access: Callable[..., Any]) -> Any:
    if isinstance(kind, types.BaseTuple):
        return context.make_tuple(builder, kind, [_read(context, builder, k, access) for k in kind])
    return access(kind)


def _write(builder: Any, kind: Any, value: Any, access: Callable[..., Any]) -> None:
    if isinstance(kind, types.BaseTuple):
        for position, item in enumerate(kind):
            _write(builder, item, builder.extract_value(value, position), access)
    else:
        access(kind, value)


@infer_global(operator.getitem)
class GetItem(AbstractTemplate):
    def generic(self, args: Any, kws: Any) -> Any:
        return args[0].item(args[0], WHOLE) if isinstance(args[0], ColumnType) else None


@infer_global(operator.setitem)
class SetItem(AbstractTemplate):
    def generic(self, args: Any, kws: Any) -> Any:
        if not isinstance(args[0], ColumnType):
            return None
        kind = types.unliteral(args[2])
        leaves = list(_leaves(kind))
        numeric = all(isinstance(k, types.Integer | types.Float | types.Boolean) for k in leaves)
        if not numeric or len(leaves) > MAX_FIELDS:
            raise TypingError(f"must return a number or a tuple of up to {MAX_FIELDS} numbers")
        return types.none(args[0], WHOLE, kind)


@lower_builtin(operator.getitem, ColumnType, types.Integer)
def _get_item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    access = _field_access(context, builder, signature.args[0], *values[:2])
    return _read(context, builder, signature.return_type, access)


@lower_builtin(operator.setitem, ColumnType, types.Integer, types.Any)
def _set_item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    access = _field_access(context, builder, signature.args[0], *values[:2])
    _write(builder, signature.args[2], values[2], access)
    return context.get_dummy_value()


@intrinsic
def load(context: Any, column: Any, index: Any, like: Any) -> Any:
    """An item of a column of tuples. `like` gives its type and is otherwise unused."""
    return like(column, WHOLE, like), _get_item


@intrinsic
def copy(context: Any, target: Any, at: Any, source: Any, index: Any, like: Any) -> Any:
    """target[at] = source[index], as integers, of which a processor stores more in a cycle."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        put = _field_access(context, builder, target, values[0], values[1], True)
        get = _field_access(context, builder, source, values[2], values[3], True)
        for _ in _leaves(like):
            put(WHOLE, get(WHOLE))
        return context.get_dummy_value()

    return types.none(target, WHOLE, source, WHOLE, like), generate


@intrinsic
def as_array(context: Any, column: Any, start: Any, length: Any) -> Any:
    """A stretch of a column of floats."""
    kind = types.Array(REAL, 1, "C")

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        data = cgutils.gep(builder, builder.extract_value(values[0], 0), values[1])
        return array_over(context, builder, kind, data, [values[2]])

    return kind(column, WHOLE, WHOLE), generate
