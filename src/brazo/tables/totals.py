"""Rows that sum up many observations: counts, rates, running totals, or means and variances."""

import re

import numpy as np
import polars as pl

from brazo._base.errors import InputError
from brazo.presentation.text import Text
from brazo.tables.header import LINE
from brazo.tables.names import CREDITED, MONEY, PERCENT, RATE, SD
from brazo.tables.table import Table
from brazo.tables.times import time_ranks

TRIALS, REWARD = pl.col("trials"), pl.col("reward")
WITHIN = "within"  # a summary's sum of squared deviations
FEW_TRIALS, FEW_SUCCESSES = 0.01, 0.05  # the shares that rows which cannot be right may hold


def to_totals(table: Table) -> None:
    """Makes each row's reward the sum over its trials."""
    table.require((TRIALS >= 0) & (TRIALS.round() == TRIALS), "trials", "is not a count")
    table.drop((TRIALS == 0) & (REWARD.fill_null(0) == 0), Text("with 0 trials"))
    if spread := next((role for role in ("variance", "sd") if role in table.wanted), None):
        _from_summaries(table, spread)
        return
    name = table.wanted["reward"].lower()
    if (
        re.search(MONEY, name)
        and not (table.options.as_written or re.search(RATE, name))
        and name != "value"
    ):
        raise InputError(
            f"{table.title('reward')} is named like an amount, and --trials is for counts of "
            "successes. Give --per in its place for a ratio of the two columns, or --as-written "
            "if it is a count."
        )
    _from_rates(table)
    # Ad platforms report a click on a later day than its impression.
    over = REWARD > TRIALS
    few = [
        each.filter(over).sum() <= share * each.sum()
        for each, share in ((TRIALS, FEW_TRIALS), (REWARD, FEW_SUCCESSES))
    ]
    table.drop(over & pl.all_horizontal(few), Text("with more successes than trials"))
    # They also share the credit for one conversion among several ads.
    is_whole = (REWARD.round() == REWARD) | bool(re.search(CREDITED, name))
    table.require(
        REWARD.is_between(0, TRIALS) & is_whole,
        "reward",
        "is not a count of successes, from 0 to the row's trials. Other rewards need a row for "
        "each observation, or their mean with its --variance",
    )


def _from_summaries(table: Table, role: str) -> None:
    if role == "variance" and re.search(SD, table.wanted[role].lower()):
        raise InputError(
            f"{table.title(role)} is not named like a variance. If it is a standard deviation, "
            "give it as --sd."
        )
    spread = pl.when(TRIALS == 1).then(0.0).otherwise(role)
    table.require((spread >= 0).fill_null(REWARD.is_null()), role, "is not a number from 0 up")
    within = (TRIALS - 1) * spread ** (2 if role == "sd" else 1)
    table.frame = table.frame.with_columns(within.alias(WITHIN), reward=REWARD * TRIALS)


def _from_rates(table: Table) -> None:
    values, name = table.frame["reward"], table.wanted["reward"].lower()
    whole, fractions = (values == values.round()).all(), values.is_between(0, 1).all()
    if "reward" in table.percentages:
        divisor = 1
    elif re.search(PERCENT, name) and not fractions:
        divisor = 100
    elif re.search(PERCENT, name) or (re.search(RATE, name) and not fractions):
        raise InputError(
            f"{table.title('reward')} is named like a rate, but its scale is unclear. Write each "
            "value with a % sign, or give a column of counts."
        )
    elif fractions and (not whole or re.search(RATE, name)):
        divisor = 1
        table.notes.append(
            Text("{column} is read as a fraction of the trials.", column=table.title("reward"))
        )
    else:
        return
    table.require(REWARD.is_between(0, divisor), "reward", "is not a rate from 0 to 100%")
    table.frame = table.frame.with_columns(reward=(REWARD / divisor * TRIALS).round())


def _in_time_order(table: Table) -> pl.DataFrame:
    """With no times, a file may run either way, and its first row tells which."""
    frame = table.frame.drop_nulls(["reward", "trials", "arm"])
    if "time" in table.wanted and frame.height:
        return frame[np.argsort(time_ranks(table.with_rows(frame), "time"), kind="stable")]
    rising = frame.select((TRIALS.first() <= TRIALS.last()).over(table.series).all()).item()
    return frame if rising else frame.reverse()


def running_periods(table: Table) -> int:
    """How many rows the longest series has, if the rows look like running totals, and else 0."""
    if table.frame.height <= table.frame["arm"].n_unique():
        return 0
    frame = _in_time_order(table)
    rises = [TRIALS, REWARD] if WITHIN not in frame.columns else [TRIALS]
    series = frame.group_by(table.series).agg(
        rows=pl.len(),
        grows=(TRIALS.diff() > 0).sum(),
        steady=pl.all_horizontal((each.diff() >= 0).all() for each in rises),
    )
    steps = int((series["rows"] - 1).sum())
    running = series["steady"].all() and 0 < steps < 2 * series["grows"].sum()
    return int(series["rows"].to_numpy().max()) if running else 0


def from_running_totals(table: Table) -> None:
    """Each row becomes what was added since the one before. Where a late success or a correction
    makes that impossible, only the last totals are kept.
    """
    table.frame, series = _in_time_order(table), table.series
    added = {
        role: pl.col(role).diff().fill_null(pl.col(role)).over(series)
        for role in ("trials", "reward")
    }
    table.require(
        added["trials"] >= 0,
        "trials",
        "is less than the total before it, so these are not running totals",
    )
    steps = table.frame.with_columns(**added)
    if WITHIN not in steps.columns and steps.select(REWARD.is_between(0, TRIALS).all()).item():
        table.frame = steps.filter(TRIALS > 0)
        return
    table.frame = table.frame.unique(series, keep="last", maintain_order=True).sort(LINE)
    table.wanted.pop("time", None)
    table.notes.append(
        Text("Only each arm's last totals are used, since earlier rows do not add up to them.")
    )
