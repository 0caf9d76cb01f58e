"""Several rows of one unit, such as a user's visits, make one observation."""

import numpy as np
import polars as pl

from brazo._base.errors import InputError
from brazo.presentation.text import Text
from brazo.tables.header import LINE
from brazo.tables.table import PADDING, Table
from brazo.tables.times import time_ranks

PAID = "paid"  # whether a unit had any reward, where its reward column can no longer tell
REWARD, ROWS = pl.col("reward"), pl.col("rows")
FEWEST_ALIKE = 5


def _keys(table: Table) -> list[str]:
    return [role for role in ("unit", "group") if role in table.wanted]


def has_repeats(table: Table) -> bool:
    """Also tidies the units' names. A row with none is a unit of its own."""
    if "unit" not in table.wanted:
        return False
    if not table.frame["unit"].dtype.is_integer():
        table.to_text("unit")
        table.frame = table.frame.with_columns(
            pl.col("unit").str.strip_chars(PADDING).replace("", None)
        )
    named = table.frame.select(_keys(table)).drop_nulls("unit")
    return named.n_unique() < named.height


def repeats_itself(table: Table, fewest: int = FEWEST_ALIKE) -> bool:
    """Whether each unit has one value on all its rows, as when a join has copied it there."""
    units = table.frame.drop_nulls(["unit", "reward"]).group_by(_keys(table))
    seen = units.agg(rows=pl.len(), low=REWARD.min(), high=REWARD.max()).filter(ROWS > 1)
    return bool((seen["low"] == seen["high"]).all() and (seen["low"] != 0).sum() >= fewest)


def usual_combination(table: Table) -> str:
    if "trials" in table.wanted:
        return "rate"
    if not table.frame["reward"].drop_nulls().is_in([0.0, 1.0]).all():
        return "total"
    return "mean" if repeats_itself(table, 0) else "rate"


def combine_units(table: Table, how: str) -> None:
    """A unit takes its time, its probabilities and all else from its first row."""
    if table.wanted.keys() & {"variance", "sd"}:
        raise InputError("Summaries have lost their units' rows, so --unit does not go with them.")
    frame, keys = table.frame, [*_keys(table), "alone"]
    if "time" in table.wanted:
        ranks = time_ranks(table, "time")
        frame = frame.with_columns(time=ranks)[np.argsort(ranks, kind="stable")]
    size = pl.col("trials") if table.wanted.pop("trials", None) else pl.lit(1.0)
    alone = pl.when(pl.col("unit").is_null()).then(pl.int_range(pl.len()))
    frame = frame.with_columns(alone=alone, rows=size * REWARD.is_not_null())
    table.frame = frame.group_by(keys, maintain_order=True).agg(
        pl.exclude("reward", "rows").first(),
        REWARD.sum(),
        ROWS.sum(),
        lines=pl.len(),
        crossed=pl.col("arm").to_physical().min() != pl.col("arm").to_physical().max(),
    )
    if crossed := int(table.frame["crossed"].sum()):
        first, rows = (
            table.frame.filter("crossed").select(pl.col(LINE).first(), pl.col("lines").sum()).row(0)
        )
        table.frame = table.frame.filter(~pl.col("crossed"))
        table.notes.append(
            Text(
                "Left out {n:,} of {unit} for being in more than one arm, such as that of "
                "{line}. They had {rows:,} rows.",
                rows=rows,
                n=crossed,
                unit=table.title("unit"),
                line=table.place(first),
            )
        )
    value = {"total": REWARD, "mean": REWARD / ROWS, "rate": _linearised(table)}[how]
    table.is_rate = how != "total" and table.frame.select(REWARD.is_between(0, ROWS).all()).item()
    table.frame = table.frame.with_columns(
        (REWARD != 0).alias(PAID), reward=pl.when(ROWS > 0).then(value)
    )
    names = {role: table.title(role) for role in ("unit", "reward")}
    said = {
        "total": Text(
            "Each {unit} is one observation: the total of its rows of {reward}.", **names
        ),
        "mean": Text("Each {unit} is one observation: the mean of its rows of {reward}.", **names),
        "rate": Text("{reward} is a rate per row, and each {unit} is one observation.", **names),
    }
    table.notes.append(said[how])
    if blank := table.frame["unit"].null_count():
        table.notes.append(
            Text(
                "{n:,} rows have no {unit}, and each counts as one of its own. Remove them if they "
                "are not separate people.",
                n=blank,
                unit=names["unit"],
            )
        )


def _linearised(table: Table) -> pl.Expr:
    """Values whose mean is the arm's rate, and whose variance is the delta method's."""
    arm = [role for role in ("arm", "group") if role in table.wanted]
    rate, usual = (REWARD.sum() / ROWS.sum()).over(arm), ROWS.filter(ROWS > 0).mean().over(arm)
    return rate + (REWARD - rate * ROWS) / usual
