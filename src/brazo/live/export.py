"""An experiment's closed decisions as a log."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from brazo.context.columns import EXPORTED
from brazo.context.encoder import AS_TEXT
from brazo.errors import InputError
from brazo.files import replacing
from brazo.inference.log import BY_CONTEXT, LOWER_IS_BETTER
from brazo.live.database import Database
from brazo.live.ledger import read_vectors
from brazo.live.record import NUMBER, WORD, Record
from brazo.live.settings import Settings
from brazo.tables.table import FORMULA_START

CHUNK = 50_000
STORED: dict[str, Any] = {
    "time": pl.Float64,
    "unit": pl.String,
    "arm": pl.Int64,
    "reward": pl.Float64,
}
STORED.update(holdout=pl.Int8, vector=pl.Int64, context=pl.String)


def _feature_columns(record: Record) -> list[tuple[str, str, Any]]:
    """Each column's name, its feature and its type. Text that could pass for numbers says so."""
    columns: list[tuple[str, str, Any]] = []
    for name, kinds in record.counts.get("features", {}).items():
        if kinds & NUMBER:
            columns.append((EXPORTED + name, name, float))
        if kinds != NUMBER:
            columns.append((EXPORTED + name + AS_TEXT * (kinds != WORD), name, str))
    return columns


def _marks(record: Record) -> list[pl.Expr]:
    facts = {LOWER_IS_BETTER: record.settings.minimize, BY_CONTEXT: record.personal}
    return [pl.lit(True).alias(name) for name, holds in facts.items() if holds]


def _frames(database: Database, id: int, settings: Settings) -> Iterator[pl.DataFrame]:
    with database.snapshot() as sql:
        record, missing = Record(sql, id, settings), settings.silence == "missing"
        names, last = record.arms, record.counts["decisions" if missing else "settled"]
        query = (
            f"SELECT {', '.join(STORED)} FROM decisions WHERE experiment = ? AND number > ? AND "
            "number <= ? AND (number <= ? OR reward IS NOT NULL) ORDER BY number"
        )
        features, marks = _feature_columns(record), _marks(record)
        for first in range(0, max(last, 1), CHUNK):
            values = [id, first, min(first + CHUNK, last), record.counts["settled"]]
            frame = pl.DataFrame(sql.execute(query, values).fetchall(), schema=STORED, orient="row")
            known = read_vectors(sql, frame["vector"].unique().to_list(), len(names))
            chances = {
                f"p_{name}": pl.col("vector").replace_strict(
                    {id: shares[k] for id, (shares, _) in known.items()},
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
                pl.col("reward") if missing else pl.col("reward").fill_null(settings.silence),
                pl.concat_list(list(chances.values())).list.get(pl.col("arm")).alias("probability"),
                "holdout",
                *(column.alias(name) for name, column in chances.items()),
                *marks,
                *(
                    pl.Series(
                        column,
                        [v if isinstance(v := c.get(name), kind) else None for c in contexts],
                        kind,
                    )
                    for column, name, kind in features
                ),
            )


def csv_chunks(database: Database, id: int, settings: Settings) -> Iterator[str]:
    # The apostrophe keeps a spreadsheet from running a name; Brazo's reader takes it off.
    guarded = pl.selectors.string().str.replace(f"^({FORMULA_START})", "'$1")
    for position, frame in enumerate(_frames(database, id, settings)):
        yield frame.with_columns(guarded).write_csv(include_header=position == 0)


def export(
    database: Database, id: int, settings: Settings, path: str | os.PathLike[str] | None
) -> Any:
    if path is None:
        return pl.concat(_frames(database, id, settings))
    if Path(path).suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"An export's name must end in .csv or .parquet: not {path}.")
    with replacing(path) as temporary:
        if temporary.suffix.lower() == ".parquet":
            pl.concat(_frames(database, id, settings)).write_parquet(temporary)
        else:
            with temporary.open("w", encoding="utf-8", newline="") as file:
                file.writelines(csv_chunks(database, id, settings))
    return None
