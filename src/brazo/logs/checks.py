"""Signs that an experiment did not run as its analysis assumes."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from brazo._base.chunking import chunks
from brazo.logs.log import ALARM, Log
from brazo.presentation.text import Text, figure, listed, quoted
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


def adaptation(log: Log, alarm: float = ALARM) -> str | None:
    """The evidence that the split changed along the way, if there is any."""
    if (probability := log.probability) is not None:
        usual = np.zeros(len(log.names))
        for rows in chunks(len(probability)):
            arms, own = log.arms[rows], probability[rows]
            if not usual.all():
                usual[arms] = np.where(usual[arms] > 0, usual[arms], own)
            if abs(own - usual.take(arms)).max() > 1e-6:
                return "its probabilities change"
    changes = _independence(log.coarse_periods[0]) < alarm
    return "its arms' shares change over time" if changes else None


def split_differs(counts: np.ndarray) -> bool:
    """Whether the arms' shares differ between the rows of a table of counts."""
    return _independence(counts) < ALARM


def uneven(counts: np.ndarray, split: np.ndarray) -> bool:
    return _chi_square(counts, counts.sum() * split, len(counts) - 1) < ALARM


def traffic(log: Log, split: np.ndarray | None) -> Iterator[Text]:
    if len(off := np.flatnonzero(log.surplus)):
        yield Text(
            "Traffic contradicts the logged probabilities, for {arms}. Rows are missing, the "
            "probabilities are wrong, or an arm was not always on offer.",
            arms=listed([log.names[k] for k in off]),
        )
    if split is not None and uneven(log.counts, split):
        yield Text(
            "Traffic contradicts the stated split. Assignment or logging is faulty, and the "
            "verdict cannot be trusted."
        )
    unstated = split is None and log.probability is None and not log.table.paired
    even = 1 / len(log.names)
    if unstated and uneven(log.counts, np.full(len(log.names), even)) and not adaptation(log):
        yield Text(
            "Traffic contradicts an even split. If one was intended, assignment or logging is "
            "faulty; if not, state the --split or give the --probability."
        )


def pairing(log: Log) -> Iterator[Text]:
    if log.table.paired:
        yield Text(
            "Each {unit} meets several arms, so arms are compared within it.",
            unit=log.table.title("unit"),
        )
    elif log.table.may_be_paired:
        yield Text(
            "If each row is one question or subject that met every arm, give --paired, which "
            "needs fewer rows."
        )


def repeated_units(log: Log) -> Iterator[Text]:
    table = log.table
    if "suspect" in table.wanted and "unit" not in table.wanted and log.trials is None:
        units = table.frame["suspect"].drop_nulls()
        if repeats := len(units) - units.n_unique():
            yield Text(
                "{n:,} rows repeat a value of {column}, yet rows count as independent. If that is "
                "who was assigned to an arm, name it with --unit, or the verdict may be wrong.",
                n=repeats,
                column=table.title("suspect"),
            )


def missing_rewards(log: Log) -> Iterator[Text]:
    for name in log.table.missing.keys() - {*log.names, None}:
        yield Text(
            "{arm} has no rewards at all, and is left out of the comparison.", arm=quoted(name)
        )
    missing = np.array([log.table.missing.get(name, 0) for name in log.names])
    if log.trials is None and missing.any() and split_differs(np.stack([missing, log.counts])):
        worst = log.names[(missing / (missing + log.counts)).argmax()]
        yield Text(
            "Rewards are missing more often for {arm}, which may bias the comparison.",
            arm=quoted(worst),
        )


def drift(log: Log, handled: bool) -> Iterator[Text]:
    counts, totals = log.coarse_periods[:2]
    variances = log.deviations / np.maximum(log.counts - 1, 1)
    surprise = (totals - counts * (log.means - log.origin)).sum(axis=1)
    spread = counts @ variances
    used = spread > 0
    statistic = (surprise[used] ** 2 / spread[used]).sum()
    if used.sum() < 2 or not special.chdtrc(used.sum() - 1, statistic) < ALARM:
        return
    if handled:
        yield Text(
            "Rewards drift over time. Each difference is a weighted average over time, and the "
            "arms' plain means may not be comparable."
        )
    else:
        yield Text(
            "Rewards drift over time. Traffic shares moved too, so the verdict may be wrong; give "
            "--time or --probability."
        )


def outlier(log: Log, leader: int, sign: float) -> Iterator[Text]:
    if log.binary or log.trials is not None or len(log.arms) < FEWEST_FOR_OUTLIER:
        return
    ends = int(log.rewards.argmax()), int(log.rewards.argmin())
    row = max(ends, key=lambda row: abs(log.rewards[row] - log.origin))
    arm, away = log.arms[row], log.rewards[row] - log.means[log.arms[row]]
    share = away**2 / (log.deviations.sum() or 1)
    without = log.means.copy()
    without[arm] -= away / max(log.counts[arm] - 1, 1)
    flips = (sign * without).argmax() != leader == (sign * log.means).argmax()
    cap = 0.99 if len(log.arms) > 100 else 0.95  # one that reaches past the outlier
    if share > 0.5 or (flips and share > 0.1):
        yield Text(
            "One outlier, {value} at {where}, makes up {share:.0%} of the variance. {effect} "
            "{advice}",
            advice=Text("A lower --cap would limit it.")
            if log.is_capped
            else Text("To limit outliers, give --cap {cap:g}.", cap=cap),
            value=figure(log.rewards[row]),
            where=log.table.place(log.table.frame[LINE][row]),
            share=share,
            effect=Text("Without it, another arm leads.")
            if flips
            else Text("It decides the intervals' width."),
        )
