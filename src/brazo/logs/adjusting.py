"""Makes rewards less noisy: outliers are capped, and what a covariate explains is taken out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from brazo._base.errors import InputError
from brazo.logs.log import ALARM, Log
from brazo.logs.summarising import statistics_of
from brazo.presentation.text import Text, figure, listed, quoted
from brazo.stats.intervals import anytime_differences, fixed_differences

ROWS_FOR_A_COVARIATE = 30


def capped(log: Log, quantile: float) -> Log:
    """At one quantile of all arms' rewards together, so that no arm is favoured. Where rewards
    can be negative, the lowest are capped alike.
    """
    if log.binary:
        return log
    _require_rows(log, "--cap")
    low, high = np.quantile(log.rewards, [1 - quantile, quantile])
    if high <= 0 < log.rewards.max():  # nearly all are 0, and capping there would erase the rest
        high = np.quantile(log.rewards[log.rewards > 0], quantile)
    low = low if low < 0 else -np.inf
    changed = np.count_nonzero((log.rewards > high) | (log.rewards < low))
    log.table.notes.append(
        Text(
            "{column} is capped at {value}, which changes {n:,} of its values.",
            column=log.table.title("reward"),
            value=figure(high),
            n=changed,
        )
    )
    return replace(log, rewards=log.rewards.clip(low, high), adjusted=lambda r: r.clip(low, high))


def with_covariates(log: Log, roles: Sequence[str]) -> Log:
    """CUPED: each reward less its linear prediction, with slopes that are fitted within arms.

    A covariate that was fixed before assignment has the same mean in every arm, so any slope leaves
    the differences unbiased. A blank one takes the mean.
    """
    _require_rows(log, "--covariate")
    table, names = log.table, listed([log.table.wanted[role] for role in roles])
    if len(log.arms) < ROWS_FOR_A_COVARIATE * len(roles):
        table.notes.append(Text("There are too few rows to adjust for {names}.", names=names))
        return log
    values = table.frame.select(roles).to_numpy()
    known = ~np.isnan(values)
    values = np.where(known, values - np.nansum(values, axis=0) / known.sum(axis=0).clip(1), 0.0)
    for role, column in zip(roles, values.T, strict=True):
        _require_balance(replace(log, rewards=column, paid=None), table.wanted[role])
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


def _require_rows(log: Log, option: str) -> None:
    if log.trials is not None:
        raise InputError(f"{option} needs a row for each observation, and no --trials.")


def _require_balance(log: Log, name: str) -> None:
    """Adjusting for something that the arms changed would hide or invent a difference."""
    steady = log.probability is None and log.times is None
    test, risk = fixed_differences if steady else anytime_differences, ALARM / 10 / len(log.names)
    _, low, high = test(statistics_of(log), 0, False, risk)
    if ((low > 0) | (high < 0)).any():
        raise InputError(
            f"The covariate {quoted(name)} differs between the arms far beyond chance. Use only "
            "what was known before each unit got its arm."
        )
