"""An experiment's closed decisions as a log."""

import json
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from brazo._base.errors import InputError
from brazo._base.files import replacing
from brazo._base.passwords import require_plain_path
from brazo.context.columns import EXPORTED
from brazo.context.encoder import AS_TEXT
from brazo.logs.log import (
    BY_CONTEXT,
    LATE_REWARD,
    LOWER_IS_BETTER,
    MISSING_MATTERS,
    REWARD_DUE,
)
from brazo.store.backends.database import Database
from brazo.store.record import NUMBER, WORD, Record
from brazo.store.rows import read_vectors
from brazo.tables.table import FORMULA_START

CHUNK = 50_000
STORED: dict[str, Any] = {
    "time": pl.Float64,
    "number": pl.Int64,
    "unit": pl.String,
    "arm": pl.Int64,
    "reward": pl.Float64,
    "delay": pl.Float64,
    "holdout": pl.Int8,
    "vector": pl.Int64,
    "context": pl.String,
}


def _feature_columns(record: Record) -> dict[str, tuple[str, Any]]:
    """By column: its feature and its type. Text that could pass for numbers says so.

    A feature whose own name ends in that mark gets another name, which no other column has.
    """
    features, columns = record.counts.get("features", {}), dict[str, tuple[str, Any]]()
    taken = set(features)
    for name, kinds in features.items():
        label = name
        if name.endswith(AS_TEXT):
            label = name.removesuffix(AS_TEXT) + "_text"
            while label in taken:
                label += "_"
            taken.add(label)
        if kinds & NUMBER:
            columns[EXPORTED + label] = name, float
        if kinds != NUMBER:
            columns[EXPORTED + label + AS_TEXT * (kinds != WORD)] = name, str
    return columns


def _reward_columns(record: Record) -> tuple[pl.Expr, list[pl.Expr]]:
    """The reward that counts, and what else a verdict must know, where there is anything."""
    settings, counts = record.settings, record.counts
    late = (pl.col("delay") >= settings.window).fill_null(False)
    reward = pl.when(~late).then("reward")
    marks = {
        LOWER_IS_BETTER: settings.minimize,
        BY_CONTEXT: record.contextual,
        MISSING_MATTERS: settings.silence == "missing" and counts["silent"],
    }
    others = [pl.lit(True).alias(name) for name, holds in marks.items() if holds]
    if any(counts["late_by_arm"]):
        others.append(pl.when(late).then("reward").alias(LATE_REWARD))
    if (due := record.evidence.due(settings, record.now)).any():
        others.append(pl.lit(pl.Series(due)).gather(pl.col("arm")).alias(REWARD_DUE))
    return reward if settings.leaves_out_silence else reward.fill_null(settings.silence), others


def _closed(record: Record) -> Iterator[pl.DataFrame]:
    query = (
        f"SELECT {', '.join(STORED)} FROM decisions WHERE experiment = ? AND "
        "(time, number) > (?, ?) ORDER BY time, number LIMIT ?"
    )
    closed, after = record.counts["closed"], (-math.inf, 0)
    for first in range(0, max(closed, 1), CHUNK):
        rows = record.sql.execute(query, [record.id, *after, min(CHUNK, closed - first)]).fetchall()
        after = rows[-1][:2] if rows else after
        yield pl.DataFrame(rows, schema=STORED, orient="row")


def _frames(database: Database, id: int, now: float) -> Iterator[pl.DataFrame]:
    with database.snapshot() as sql:
        record = Record(sql, id, now)
        names, features, (reward, others) = (
            record.arms,
            _feature_columns(record),
            _reward_columns(record),
        )
        for frame in _closed(record):
            known = read_vectors(sql, frame["vector"].unique().to_list(), len(names))
            probabilities = {
                f"p_{name}": pl.col("vector").replace_strict(
                    {id: probabilities[k] for id, probabilities in known.items()},
                    default=0.0,
                    return_dtype=pl.Float64,
                )
                for k, name in enumerate(names)
            }
            contexts = [json.loads(text or "{}") for text in frame["context"]] if features else []
            yield frame.select(
                pl.from_epoch((pl.col("time") * 1e6).cast(pl.Int64), "us").dt.replace_time_zone(
                    "UTC"
                ),
                "unit",
                pl.col("arm").replace_strict(dict(enumerate(names)), return_dtype=pl.String),
                reward,
                pl.concat_list(list(probabilities.values()))
                .list.get(pl.col("arm"))
                .alias("probability"),
                "holdout",
                *(column.alias(name) for name, column in probabilities.items()),
                *others,
                *(
                    pl.Series(
                        column,
                        [v if isinstance(v := c.get(name), kind) else None for c in contexts],
                        kind,
                    )
                    for column, (name, kind) in features.items()
                ),
            )


def csv_chunks(database: Database, id: int, now: float) -> Iterator[str]:
    # The apostrophe keeps a spreadsheet from running a name; Brazo's reader takes it off.
    guarded = pl.selectors.string().str.replace(f"^({FORMULA_START})", "'$1")
    for position, frame in enumerate(_frames(database, id, now)):
        yield frame.with_columns(guarded).write_csv(include_header=position == 0)


def export(database: Database, id: int, now: float, path: str | os.PathLike[str] | None) -> Any:
    if path is None:
        return pl.concat(_frames(database, id, now))
    require_plain_path(path)
    if Path(path).suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"An export's name must end in .csv or .parquet: not {path}.")
    with replacing(path, private=True) as temporary:
        if temporary.suffix.lower() == ".parquet":
            pl.concat(_frames(database, id, now)).write_parquet(temporary)
        else:
            with temporary.open("w", encoding="utf-8", newline="") as file:
                file.writelines(csv_chunks(database, id, now))
    return None
