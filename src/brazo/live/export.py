"""An experiment's closed decisions as a log."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from brazo.context.columns import EXPORTED
from brazo.errors import InputError
from brazo.files import replacing
from brazo.live.database import Database
from brazo.live.ledger import read_vectors
from brazo.live.record import Record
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


def _frames(database: Database, id: int, settings: Settings) -> Iterator[pl.DataFrame]:
    with database.snapshot() as sql:
        record, missing = Record(sql, id, settings), settings.silence == "missing"
        names, last = record.arms, record.counts["decisions" if missing else "settled"]
        query = (
            f"SELECT {', '.join(STORED)} FROM decisions WHERE experiment = ? AND number > ? AND "
            "number <= ? AND (number <= ? OR reward IS NOT NULL) ORDER BY number"
        )
        features = {
            name: pl.String if name in record.counts["texts"] else pl.Float64
            for name in record.counts.get("features", ())
        }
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
                *(
                    pl.Series(EXPORTED + name, [c.get(name) for c in contexts], kind, strict=False)
                    for name, kind in features.items()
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
