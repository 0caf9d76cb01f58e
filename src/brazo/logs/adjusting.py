"""Makes rewards less noisy: outliers are capped, and what a covariate explains is taken out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from brazo._base.errors import InputError
from brazo._base.memory import require_memory
from brazo.logs.log import ALARM, Log
from brazo.logs.summarising import statistics_of
from brazo.presentation.text import Text, figure, listed, quoted
from brazo.stats.intervals import anytime_differences, fixed_differences

ROWS_FOR_A_COVARIATE, MOST_CATEGORIES = 30, 100


def capped(log: Log, quantile: float) -> Log:
    """On both tails, at quantiles of all arms' rewards together, so that no arm is favoured."""
    if log.binary:
        return log
    _require_rows(log, "--cap")
    rewards = log.rewards
    low, high = np.quantile(rewards, [1 - quantile, quantile])
    # Where nearly all of one side is 0, capping there would erase the rest of that side.
    if high == 0 < rewards.max():
        high = min(np.quantile(rewards[rewards > 0], quantile), -low or np.inf)
    if low == 0 > rewards.min():
        low = max(np.quantile(rewards[rewards < 0], 1 - quantile), -high or -np.inf)
    log.table.notes.append(
        Text(
            "{column} is capped at {low} and {high}, which changes {n:,} of its values.",
            column=log.table.title("reward"),
            low=figure(low),
            high=figure(high),
            n=np.count_nonzero((rewards > high) | (rewards < low)),
        )
    )
    return replace(
        log, rewards=rewards.clip(low, high), adjusted=lambda r: r.clip(low, high), is_capped=True
    )


def with_covariates(log: Log, roles: Sequence[str]) -> Log:
    """CUPED: each reward less its linear prediction, with slopes that are fitted within arms.

    A covariate that was fixed before assignment has the same mean in every arm, so any slope leaves
    the differences unbiased. A blank one takes the mean.
    """
    _require_rows(log, "--covariate")
    table, names = log.table, listed([log.table.wanted[role] for role in roles])
    columns = [(role, column) for role in roles for column in _as_numbers(table.frame[role])]
    if not 0 < ROWS_FOR_A_COVARIATE * len(columns) <= len(log.arms):
        table.notes.append(Text("There are too few rows to adjust for {names}.", names=names))
        return log
    require_memory(40 * len(columns) * len(log.arms), "Use fewer covariates or categories")
    values = np.stack([column.to_numpy() for _, column in columns], axis=1, dtype=float)
    known = ~np.isnan(values)
    values = np.where(known, values - np.nansum(values, axis=0) / known.sum(axis=0).clip(1), 0.0)
    for (role, _), column in zip(columns, values.T, strict=True):
        _require_balance(replace(log, rewards=column, paid=None), table.wanted[role], len(columns))
    means = np.stack([np.bincount(log.arms, column) / log.counts for column in values.T], axis=1)
    within = values - means[log.arms]
    sizes = np.sqrt((within**2).sum(axis=0)).clip(1e-300)
    slopes = np.linalg.lstsq(within / sizes, log.rewards - log.means[log.arms])[0] / sizes
    explained, before = values @ slopes, log.adjusted
    table.is_rate |= log.binary
    adjusted = replace(
        log,
        rewards=log.rewards - explained,
        paid=log.rewards != 0 if log.paid is None else log.paid,
        adjusted=lambda rewards: before(rewards) - explained,
    )
    if (left := adjusted.deviations.sum() / (log.deviations.sum() or np.nan)) < 1e-9:
        raise InputError(f"{names} gives {table.title('reward')} exactly, so it is no covariate.")
    table.notes.append(
        Text(
            "Adjusting for {names} takes out {share:.0%} of the variance.",
            names=names,
            share=np.nan_to_num(1 - left),
        )
    )
    return adjusted


def _as_numbers(cells: pl.Series) -> list[pl.Series]:
    """Categories become a column of 0 and 1 each, except for the rare ones."""
    if cells.dtype != pl.Enum:
        return [cells]
    counts = cells.drop_nulls().value_counts().sort("count", cells.name, descending=True)
    common = counts.filter(pl.col("count") >= ROWS_FOR_A_COVARIATE).head(MOST_CATEGORIES)
    return [cells.eq_missing(name) for name in common[cells.name]]


def _require_rows(log: Log, option: str) -> None:
    if log.trials is not None:
        raise InputError(f"{option} needs a row for each observation, and no --trials.")


def _require_balance(log: Log, name: str, columns: int) -> None:
    """Adjusting for something that the arms changed would hide or invent a difference."""
    steady = log.probability is None and log.times is None
    test = fixed_differences if steady else anytime_differences
    risk = ALARM / 10 / len(log.names) / columns
    _, low, high = test(statistics_of(log), 0, False, risk)
    if ((low > 0) | (high < 0)).any():
        raise InputError(
            f"The covariate {quoted(name)} differs between the arms far beyond chance. Use only "
            "what was known before each unit got its arm."
        )
