"""Tables whose columns carry names and types: JSON Lines, Parquet, frames and dicts."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from brazo._base.errors import InputError
from brazo.tables.cells import Number, flagged
from brazo.tables.header import CHUNK_ROWS, LINE, Wanted, framed, locate

NESTED = {dict, list}


def select(scan: pl.LazyFrame, wanted: Wanted, source: str) -> pl.DataFrame:
    positions = locate(scan.collect_schema().names(), wanted, source)
    columns = {role: pl.nth(position) for role, position in positions.items()}
    return scan.select(**columns).with_row_index(LINE, 1).collect()


def read_json_lines(path: Path, wanted: Wanted, encoding: str) -> pl.DataFrame:
    frames, keys = [], dict[str, None]()
    chunk: list[tuple[Any, ...]] = []
    spelling: dict[tuple[str, ...], list[str | None]] = {}
    decode = json.JSONDecoder(parse_float=Number, parse_int=Number, parse_constant=str).decode
    with path.open(encoding=encoding) as file:
        for line, text in enumerate(file, 1):
            if not (text := text.strip("\ufeff \t\n")):
                continue
            try:
                record = decode(text)
                names = tuple(record.keys())
            except ValueError, AttributeError, RecursionError:
                raise InputError(
                    f"{path}, line {line}: JSON Lines needs one whole JSON object on each line."
                ) from None
            if not spelling:
                wanted.complete(names)
            if names not in spelling:
                keys.update(dict.fromkeys(names))
                spelling[names] = [_key_for(name, names) for name in wanted.values()]
            values = [record.get(key) for key in spelling[names]]
            if not NESTED.isdisjoint(map(type, values)):
                raise InputError(f"{path}, line {line}: a value is a list or an object.")
            chunk.append((line, *[json.dumps(v) if isinstance(v, bool) else v for v in values]))
            if len(chunk) == CHUNK_ROWS:
                frames.append(framed(chunk, wanted, typed=True))
                chunk = []
    if not all(_key_for(name, tuple(keys)) for name in wanted.values()):
        locate(list(keys), wanted, str(path))
    return pl.concat([*frames, framed(chunk, wanted, typed=True)])


def _key_for(name: str, keys: tuple[str, ...]) -> str | None:
    try:
        return keys[locate(keys, Wanted(key=name), "")["key"]]
    except InputError:
        return None


def read_columns(table: Any, wanted: Wanted) -> pl.DataFrame:
    """From a Polars or pandas frame, or a dict of columns."""
    if isinstance(table, pl.LazyFrame):
        return select(table, wanted, "The table")
    if isinstance(table, pl.DataFrame):
        table = table.to_dict()
    if not hasattr(table, "keys"):
        raise InputError("Give a path, a pandas or Polars frame, or a dict of columns.")
    keys = list(table.keys())
    positions = locate([str(key) for key in keys], wanted, "The table")
    columns = [column for role, i in positions.items() for column in _columns(role, table[keys[i]])]
    if len({len(column) for column in columns}) > 1:
        raise InputError("The table's columns differ in length.")
    return pl.DataFrame(columns).with_row_index(LINE, 1)


def _columns(role: str, values: Any) -> list[pl.Series]:
    if isinstance(values, pl.Series):
        return [values.alias(role)]
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "biufUM":
        return [pl.Series(role, np.asarray(values))]
    if hasattr(values, "isna"):
        values = np.where(values.isna(), None, values.astype(object))
    values = values if isinstance(values, list) else list(values)
    if (kinds := set(map(type, values))) in ({str}, {float}):
        return [pl.Series(role, values, pl.String if str in kinds else pl.Float64)]
    return flagged(role, values)
