"""The memory of up to 64 runs that advance together, one to a lane.

Each quantity is a column in one buffer, with the lane as the inner index so that loops over
lanes vectorise. A lane column holds a value per run; a cell column, one per arm and run, at
`arm * lanes + lane`. A column of tuples keeps each field in a row of its own.
"""

import operator
from collections.abc import Callable, Iterator
from itertools import accumulate, count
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
from numba.np.arrayobj import populate_array

MAX_LANES = 64
MAX_FIELDS = 16
NEVER = 2**62
REAL, WHOLE, BITS, TUPLE = types.float64, types.int64, types.uint64, None

LANE_COLUMNS = {
    "key": BITS,  # the run's own random key
    "luck": TUPLE,  # the state of its generator of coin tosses
    "problem": WHOLE,
    "run": WHOLE,
    "fresh": WHOLE,  # whether a wrapping player has yet to clear its memory
    "horizon": REAL,
    "mark": WHOLE,  # the next checkpoint, and
    "due": WHOLE,  # the round at which it falls
    "best": REAL,  # the best true mean
    "best_arm": WHOLE,
    "regret": REAL,
    "best_pulls": REAL,
    "arm": WHOLE,  # this round's choice,
    "truth": REAL,  # its true mean,
    "reward": REAL,  # and what it paid
    "probability": REAL,  # that the choice had, where the policy gives one
    "verdict": WHOLE,  # the arm that the run has stopped on, or -1
    "phase": WHOLE,  # a world's own place in time
    "survey_at": WHOLE,  # the round of the policy's next survey, and
    "shared": TUPLE,  # what its last one returned
    "leader": WHOLE,  # the arm with the top score
    "top": REAL,
    "runner_up": REAL,  # no other arm scores more than this
    "ties": WHOLE,  # a bit for each tied arm, and
    "skip": WHOLE,  # how many of them to pass over
    "stream": BITS,
    "moment": TUPLE,  # what the policy's tick() returned
    "bar": TUPLE,  # what its bar() returned
    "seed": BITS,  # of this round's sieve
    "peers": TUPLE,  # the family's last survey of all arms
    "last_arm": WHOLE,  # the arm last learned about,
    "last_tally": TUPLE,  # its tally, and
    "last_summary": TUPLE,  # what the policy made of it
    "held_summary": TUPLE,  # undecided cells, packed into lanes for a vectorised pass
    "held_bar": TUPLE,
    "held_tally": TUPLE,
    "held_tangent": TUPLE,
    "held_cell": WHOLE,
    "held_score": REAL,
}
CELL_COLUMNS = {
    "mean": REAL,  # the truth, which no policy is shown
    "order": WHOLE,  # of the opening pulls
    "pulls": REAL,
    "total": REAL,
    "squares": REAL,  # sum of squared deviations from the arm's mean
    "pending": REAL,  # pulls whose rewards the policy has not seen yet
    "lost": REAL,  # regret by arm, where means change
    "barred": REAL,  # 1 for an arm that is not on offer in this request
    "score": REAL,
    "lines": REAL,  # the sieve's, in single precision and padded to eight lanes
    "tangent": TUPLE,  # a line that bounds an arm's score or density
    "group_top": REAL,  # by group of 64 arms: the top score, and a bit for each arm that has it
    "group_ties": WHOLE,
    "undecided": WHOLE,  # a list of the cells that still need a score
    "summary": TUPLE,
    "spare": REAL,  # runs on to the end of the buffer: policies' own memory, then late rewards
}
ROWS = {"lines": 8, "tangent": 4}


def _first_rows(columns: dict[str, Any]) -> tuple[dict[str, int], int]:
    rows = (ROWS.get(name, 1 if kind else MAX_FIELDS) for name, kind in columns.items())
    *starts, end = accumulate(rows, initial=0)
    return dict(zip(columns, starts, strict=True)), end


_LANE_STARTS, _LANE_ROWS = _first_rows(LANE_COLUMNS)
_CELL_STARTS, _CELL_ROWS = _first_rows(CELL_COLUMNS)


def row_length(lanes: int, arms: int) -> int:
    # An odd number of cache lines keeps rows from competing for the same cache sets.
    return ((arms * lanes + 7) // 8 | 1) * 8


def words_needed(lanes: int, arms: int, spare: int) -> int:
    return _LANE_ROWS * MAX_LANES + _CELL_ROWS * row_length(lanes, arms) + lanes * spare


def allocate(lanes: int, arms: int, spare: int) -> np.ndarray:
    """`spare` is in words for each lane."""
    words = words_needed(lanes, arms, spare)
    buffer = np.zeros(words + 8)
    skip = -buffer.ctypes.data % 64 // 8  # start on a cache line
    return buffer[skip : skip + words]


def column_view(buffer: np.ndarray, name: str, arms: int, length: int | None = None) -> np.ndarray:
    """Of a one-lane block, from Python. `length` counts a tuple's fields, or spare words."""
    if name in LANE_COLUMNS:
        view = buffer[_LANE_STARTS[name] * MAX_LANES :: MAX_LANES][: length or 1]
    else:
        start = _LANE_ROWS * MAX_LANES + _CELL_STARTS[name] * row_length(1, arms)
        view = buffer[start : start + (arms if length is None else length)]
    return view.view(np.int64) if {**LANE_COLUMNS, **CELL_COLUMNS}[name] is WHOLE else view


class Block:
    """What compiled code sees: `lanes`, `arms` and each column by name."""

    lanes: int
    arms: int

    def __getattr__(self, column: str) -> Any:
        raise AttributeError("a block exists only in compiled code")


class BlockType(types.Type):
    pass


class ColumnType(types.Type):
    def __init__(self, column: str) -> None:
        self.column, self.item = column, {**LANE_COLUMNS, **CELL_COLUMNS}[column]
        super().__init__(f"column_{column}")


BLOCK, SOLO = BlockType("block"), BlockType("solo_block")
ONE_LANE: Any = np.True_  # in place of a number of lanes: all loops over them then compile away
_COLUMN_PARTS = [("data", types.CPointer(REAL)), ("row", WHOLE)]
_BLOCK_PARTS = [*_COLUMN_PARTS, ("lanes", WHOLE), ("arms", WHOLE)]
register_model(BlockType)(lambda manager, t: models.StructModel(manager, t, _BLOCK_PARTS))
register_model(ColumnType)(lambda manager, t: models.StructModel(manager, t, _COLUMN_PARTS))


@intrinsic
def open_block(context: Any, address: Any, row: Any, lanes: Any, arms: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        data = builder.inttoptr(values[0], ir.DoubleType().as_pointer())
        most = values[2].type(MAX_LANES)  # LLVM makes leaner loops when it knows that
        lanes = builder.select(builder.icmp_signed("<", values[2], most), values[2], most)
        return cgutils.make_anonymous_struct(builder, [data, values[1], lanes, values[3]])

    return (SOLO if isinstance(lanes, types.Boolean) else BLOCK)(*[WHOLE] * 4), generate


@infer_getattr
class BlockAttributes(AttributeTemplate):
    key = BlockType

    def generic_resolve(self, block: BlockType, name: str) -> Any:
        return WHOLE if name in ("lanes", "arms") else ColumnType(name)


@lower_getattr_generic(BlockType)
def _block_attribute(context: Any, builder: Any, kind: Any, value: Any, name: str) -> Any:
    block = context.make_helper(builder, kind, value)
    whole = ir.IntType(64)
    if name in ("lanes", "arms"):
        return whole(1) if (kind, name) == (SOLO, "lanes") else getattr(block, name)
    if name in LANE_COLUMNS:
        start, row = whole(_LANE_STARTS[name] * MAX_LANES), whole(MAX_LANES)
    else:
        row = block.row
        start = builder.add(
            whole(_LANE_ROWS * MAX_LANES), builder.mul(row, whole(_CELL_STARTS[name]))
        )
    return cgutils.make_anonymous_struct(builder, [cgutils.gep(builder, block.data, start), row])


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
    parts, fields = context.make_helper(builder, column, value), count()

    def access(kind: Any, new: Any = None) -> Any:
        field, stored = next(fields), WHOLE if raw else _stored_as(column, kind)
        offset = builder.add(builder.mul(parts.row, index.type(field)), index, flags=["nsw"])
        address = builder.bitcast(
            cgutils.gep_inbounds(builder, parts.data, offset),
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
        data = cgutils.gep(builder, context.make_helper(builder, column, values[0]).data, values[1])
        array, size = context.make_array(kind)(context, builder), values[2].type(8)
        populate_array(array, data, [values[2]], [size], size, meminfo=None)
        return array._getvalue()

    return kind(column, WHOLE, WHOLE), generate
