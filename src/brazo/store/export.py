"""An experiment's closed decisions as a log."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from brazo._base.errors import InputError, StoreError
from brazo._base.files import replacing
from brazo._base.passwords import require_plain_path
from brazo.context.columns import EXPORTED
from brazo.context.encoder import AS_TEXT
from brazo.logs.exported import DISCARDED, POSITION, QUESTION, SECONDS, reading_column
from brazo.logs.log import (
    BY_CONTEXT,
    GUARDRAIL,
    LATE_REWARD,
    LOWER_IS_BETTER,
    MISSING_MATTERS,
    RETIRED,
    REWARD_DUE,
    WITHOUT_REPEATS,
)
from brazo.stats import blocks
from brazo.stats.inquiry import MAIN
from brazo.store import reviewing
from brazo.store.backends.database import Database
from brazo.store.record import NUMBER, WORD, Record
from brazo.store.reviewing import Reviewed
from brazo.store.rows import FORGOTTEN_REWARDS, counted, read_vectors, readings
from brazo.store.state import START
from brazo.tables.table import FORMULA_START

CHUNK = 50_000
STORED: dict[str, Any] = {
    "time": pl.Float64,
    "number": pl.Int64,
    "unit": pl.String,
    "arm": pl.Int64,
    "reward": pl.Float64,
    "delay": pl.Float64,
    "rewards": pl.String,
    "holdout": pl.Int8,
    "vector": pl.Int64,
    "context": pl.String,
}


def _feature_columns(record: Record) -> dict[str, tuple[str, Any]]:
    """By column: its feature and its type. Text that could pass for numbers says so.

    A feature whose own name ends in that mark gets another name, which no other column has.
    """
    features, columns = record.state.served.features, dict[str, tuple[str, Any]]()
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


def _reward_columns(
    record: Record, reviewed: dict[str, Reviewed], stored: pl.DataFrame
) -> tuple[pl.Series, list[Any]]:
    """The reward that counts, and then the other metrics and whatever else a verdict must know."""
    settings, main = record.settings, reviewed[MAIN]
    columns = stored["reward"].to_numpy(), stored["delay"].to_numpy(), stored["rewards"].to_numpy()
    extra: list[Any] = []
    for name in settings.metrics:
        totals = counted(readings(*columns, name, settings.of(name)), settings.of(name))
        by_reading = dict(zip(blocks.READINGS, totals, strict=True))
        # A guardrail's column has its late rewards too, so that no analysis overlooks their harm.
        shown = blocks.WITH_LATE if name in settings.guardrails else blocks.COUNTED
        extra.append(_numbers(name, by_reading.pop(shown)))
        if len(reviewed[name].replayed.readings) > 1:
            extra += [_numbers(reading_column(name, key), each) for key, each in by_reading.items()]
    marks: dict[str, Any] = {
        LOWER_IS_BETTER: settings.minimize,
        BY_CONTEXT: record.contextual,
        MISSING_MATTERS: settings.silence == "missing" and main.silent > 0,
        **{
            GUARDRAIL + name: "lower" if settings.of(name).minimize else "higher"
            for name in settings.guardrails
        },
    }
    extra += [pl.lit(mark).alias(name) for name, mark in marks.items() if mark]
    if record.retired:
        extra.append(pl.col("arm").is_in(record.retired).alias(RETIRED))
    in_time, with_late, without_repeats = readings(*columns, MAIN, settings)
    for name, reading, values in (
        (LATE_REWARD, blocks.WITH_LATE, with_late),
        (WITHOUT_REPEATS, blocks.WITHOUT_REPEATS, without_repeats),
    ):
        if reading in main.replayed.readings:
            extra.append(_numbers(name, np.where(values == in_time, np.nan, values)))
    if main.due:
        extra.append(pl.Series(REWARD_DUE, np.array(main.due)[stored["arm"].to_numpy()]))
    return _numbers(MAIN, counted(in_time, settings)), extra


def _numbers(name: str, values: np.ndarray) -> pl.Series:
    return pl.Series(name, values, nan_to_null=True)


def _question(record: Record, reviewed: dict[str, Reviewed]) -> str:
    if not record.state.review.fits:
        raise StoreError("The experiment changed as its export began; try again.")
    frontier = record.state.frontier
    inquiry = reviewing.inquiry_of(record, frontier.closed)
    for name, metric in inquiry.metrics.items():
        metric.due = reviewed[name].due
    if any(arm.forgotten for arm in record.state.by_arm):
        query = (
            "SELECT count(*) FROM decisions WHERE experiment = ? AND rewards = ? "
            "AND (time, number) <= (?, ?)"
        )
        found = record.sql.execute(query, [record.id, FORGOTTEN_REWARDS, *frontier.place])
        (inquiry.forgotten,) = found.fetchone()
    return msgspec.json.encode(inquiry).decode()


def _replay_columns(record: Record, rows: int, question: str | None) -> list[Any]:
    columns: list[Any] = [pl.col(POSITION).cast(pl.Int64), pl.col("time").alias(SECONDS)]
    if periods := record.state.operations.discarded:
        within = (pl.col("time").is_between(start, end, "left") for start, end in periods)
        columns.append(pl.any_horizontal(within).alias(DISCARDED))
    first = pl.Series(QUESTION, [question], pl.String)
    return [*columns, first.extend_constant(None, rows).head(rows)]


def _closed(record: Record) -> Iterator[pl.DataFrame]:
    query = (
        f"SELECT {', '.join(STORED)} FROM decisions WHERE experiment = ? AND "
        "(time, number) > (?, ?) ORDER BY time, number LIMIT ?"
    )
    closed, after = record.state.frontier.closed, START
    for first in range(0, max(closed, 1), CHUNK):
        rows = record.sql.execute(query, [record.id, *after, min(CHUNK, closed - first)]).fetchall()
        after = rows[-1][:2] if rows else after
        frame = pl.DataFrame(rows, schema=STORED, orient="row").with_row_index(POSITION, first + 1)
        yield frame.filter(pl.col("rewards").ne_missing(FORGOTTEN_REWARDS))


def _frames(database: Database, id: int, now: float) -> Iterator[pl.DataFrame]:
    with database.snapshot() as sql:
        record = Record(sql, id, now)
        names, features = record.arms, _feature_columns(record)
        reviewed = reviewing.reviewed(record)
        question: str | None = _question(record, reviewed)
        for frame in _closed(record):
            reward, others = _reward_columns(record, reviewed, frame)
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
                *_replay_columns(record, frame.height, question),
                *(
                    pl.Series(
                        column,
                        [v if isinstance(v := c.get(name), kind) else None for c in contexts],
                        kind,
                    )
                    for column, (name, kind) in features.items()
                ),
            )
            question = None if frame.height else question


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
