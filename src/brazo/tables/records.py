"""Tables whose columns carry names and types: JSON, Parquet, frames and dicts."""

import json
import math
from typing import Any

import numpy as np
import polars as pl

from brazo._base.errors import InputError
from brazo._base.memory import require_memory
from brazo.tables.cells import Number, flagged
from brazo.tables.header import LINE, OTHER, Wanted, locate, plain_name

NESTED = {dict, list}
JSON_GROWTH = 15  # how many times more memory the objects take than their text


def select(scan: pl.LazyFrame, wanted: Wanted, source: str, rows: float = math.inf) -> pl.DataFrame:
    names = scan.collect_schema().names()
    positions = locate(names, wanted, source, rows * len(names))
    columns = {role: pl.nth(position) for role, position in positions.items()}
    return scan.select(**columns).with_row_index(LINE, 1).collect()


def read_json(text: bytes, wanted: Wanted, source: str) -> tuple[pl.DataFrame, bool]:
    """An array of objects, or an object on each line. Says also whether it is the latter."""
    require_memory(JSON_GROWTH * len(text), "Save it as CSV or Parquet")
    decode = json.JSONDecoder(parse_float=Number, parse_int=Number, parse_constant=str).decode
    by_line, records, line = not text.lstrip().startswith(b"["), {}, 0
    try:
        if by_line:
            for line, written in enumerate(text.splitlines(), 1):
                if written.strip():
                    records[line] = decode(written.decode())
        else:
            records = dict(enumerate(decode(text.decode()), 1))
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{source}, line {line or getattr(error, 'lineno', 1)}: JSON must be one array of "
            "objects, or have one whole object on each line."
        ) from None
    place = "line" if by_line else "row"
    for line in (line for line, record in records.items() if not isinstance(record, dict)):
        raise InputError(f"{source}, {place} {line}: each row must be a JSON object.")
    keys = list(dict.fromkeys(key for record in records.values() for key in record))
    # Keys that differ in case are one column, unless the first row has both.
    first: dict[str, Any] = next(iter(records.values()), {})
    known = {plain_name(key) for key in first}
    names = [key for key in keys if key in first or plain_name(key) not in known]
    columns = [pl.Series(LINE, list(records), pl.Int64)]
    for role, position in locate(names, wanted, source, len(records) * len(names)).items():
        values = [record.get(names[position]) for record in records.values()]
        for twin in {*keys} - {*names}:
            if plain_name(twin) == plain_name(names[position]):
                values = [r.get(twin, v) for r, v in zip(records.values(), values, strict=True)]
        if NESTED.isdisjoint(map(type, values)):
            columns += flagged(role, [json.dumps(v) if isinstance(v, bool) else v for v in values])
        elif not role.startswith(OTHER):
            line = next(n for n, v in zip(records, values, strict=True) if type(v) in NESTED)
            raise InputError(f"{source}, {place} {line}: a value is a list or an object.")
    return pl.DataFrame(columns), by_line


def read_columns(table: Any, wanted: Wanted) -> pl.DataFrame:
    """From a Polars or pandas frame, or a dict of columns."""
    if isinstance(table, pl.LazyFrame):
        return select(table, wanted, "The table")
    if isinstance(table, pl.DataFrame):
        return select(table.lazy(), wanted, "The table", table.height)
    if not hasattr(table, "keys"):
        raise InputError("Give a path, a pandas or Polars frame, or a dict of columns.")
    keys = list(table.keys())
    cells = getattr(table, "size", math.inf)  # a dict's other entries may be anything
    positions = locate([str(key) for key in keys], wanted, "The table", cells)
    columns = [column for role, i in positions.items() for column in _columns(role, table[keys[i]])]
    if len({len(column) for column in columns}) > 1:
        raise InputError("The table's columns differ in length.")
    return pl.DataFrame(columns).with_row_index(LINE, 1)


def _columns(role: str, values: Any) -> list[pl.Series]:
    if isinstance(values, pl.Series):
        return [values.alias(role)]
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "biufUM":
        # Polars has no unit of time that is coarser than a millisecond.
        return [pl.Series(role, np.asarray(values, "M8[us]" if dtype.kind == "M" else None))]
    if role == "time" and getattr(dtype, "ordered", False):
        order = pl.Series(role, list(map(str, values.dtype.categories)))
        codes = pl.Series(np.asarray(getattr(values, "cat", values).codes)).replace(-1, None)
        return [order.cast(pl.Enum(order)).gather(codes)]
    if hasattr(values, "isna"):
        values = np.where(values.isna(), None, values.astype(object))
    values = values if isinstance(values, list) else list(values)
    if (kinds := set(map(type, values))) in ({str}, {float}):
        return [pl.Series(role, values, pl.String if str in kinds else pl.Float64)]
    return flagged(role, values)
