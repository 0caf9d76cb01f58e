"""Signs that an experiment did not run as its analysis assumes."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from brazo.logs.log import ALARM, Log
from brazo.presentation.text import figure, quoted
from brazo.tables.header import LINE

FEWEST_FOR_OUTLIER = 20


def _chi_square(seen: np.ndarray, expected: np.ndarray, freedom: float) -> float:
    used = expected > 0
    statistic = ((seen - expected)[used] ** 2 / expected[used]).sum()
    return float(special.chdtrc(freedom, statistic)) if freedom > 0 else 1.0


def _independence(counts: np.ndarray) -> float:
    counts = counts[counts.sum(axis=1) > 0]
    expected = counts.sum(axis=1, keepdims=True) * counts.sum(axis=0) / counts.sum()
    return _chi_square(counts, expected, (len(counts) - 1) * (counts.shape[1] - 1))


def adaptation(log: Log) -> str | None:
    """The evidence that the split changed along the way, if there is any."""
    if log.probability is not None:
        usual = np.bincount(log.arms, log.probability) / np.bincount(log.arms)
        if (abs(log.probability - usual[log.arms]) > 1e-6).any():
            return "its probabilities change"
    return (
        "its arms' shares change over time"
        if _independence(log.coarse_periods[0]) < ALARM
        else None
    )


def uneven(counts: np.ndarray, split: np.ndarray) -> bool:
    return _chi_square(counts, counts.sum() * split, len(counts) - 1) < ALARM


def traffic(log: Log, split: np.ndarray | None) -> Iterator[str]:
    if len(off := np.flatnonzero(log.surplus)):
        yield (
            f"Traffic contradicts the logged probabilities, for {quoted(log.names[off[0]])}"
            f"{f' and {len(off) - 1} more' * (len(off) > 1)}. Rows are missing, the "
            "probabilities are wrong, or an arm was not always on offer."
        )
    if split is not None and uneven(log.counts, split):
        yield (
            "Traffic contradicts the stated split. Assignment or logging is faulty, and the "
            "verdict cannot be trusted."
        )
    unexplained = split is None and log.probability is None and not adaptation(log)
    if unexplained and uneven(log.counts, np.full(len(log.names), 1 / len(log.names))):
        yield (
            "Traffic contradicts an even split. If one was intended, assignment or logging is "
            "faulty; if not, state the --split or give the --probability."
        )


def repeated_units(log: Log) -> Iterator[str]:
    if "unit" in log.table.wanted:
        units = log.table.frame["unit"].drop_nulls().cast(str)
        units = units.filter(units != "")
        if repeats := len(units) - units.n_unique():
            yield (
                f"{repeats:,} rows repeat a unit. Rows count as independent, so the intervals may "
                "be too narrow; keep one row for each unit."
            )


def missing_rewards(log: Log) -> Iterator[str]:
    for name in log.table.missing.keys() - {*log.names, None}:
        yield f"{quoted(name)} has no rewards at all, and is left out of the comparison."
    missing = np.array([log.table.missing.get(name, 0) for name in log.names])
    if (
        log.trials is None
        and missing.any()
        and _independence(np.stack([missing, log.counts])) < ALARM
    ):
        worst = log.names[(missing / (missing + log.counts)).argmax()]
        yield f"Rewards are missing more often for {quoted(worst)}, which may bias the comparison."


def drift(log: Log, handled: bool) -> Iterator[str]:
    counts, totals, _ = log.coarse_periods
    variances = log.deviations / np.maximum(log.counts - 1, 1)
    surprise = (totals - counts * (log.means - log.origin)).sum(axis=1)
    spread = counts @ variances
    used = spread > 0
    statistic = (surprise[used] ** 2 / spread[used]).sum()
    if used.sum() > 1 and special.chdtrc(used.sum() - 1, statistic) < ALARM:
        yield "Rewards drift over time. " + (
            "Each difference is a weighted average over time, and the arms' plain means may "
            "not be comparable."
            if handled
            else (
                "Traffic shares moved too, so the verdict may be wrong; give --time or "
                "--probability."
            )
        )


def outlier(log: Log, leader: int, sign: float) -> Iterator[str]:
    if log.binary or len(log.arms) < FEWEST_FOR_OUTLIER:
        return
    row = int(abs(log.centred).argmax())
    arm, away = log.arms[row], log.rewards[row] - log.means[log.arms[row]]
    share = away**2 / (log.deviations.sum() or 1)
    without = log.means.copy()
    without[arm] -= away / max(log.counts[arm] - 1, 1)
    flips = (sign * without).argmax() != leader == (sign * log.means).argmax()
    if share > 0.5 or (flips and share > 0.1):
        where = f"{'line' if log.table.has_lines else 'row'} {log.table.frame[LINE][row]}"
        effect = "Without it, another arm leads." if flips else "It decides the intervals' width."
        yield (
            f"One outlier, {figure(log.rewards[row])} at {where}, makes up {share:.0%} of the "
            f"variance. {effect}"
        )
