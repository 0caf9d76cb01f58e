"""`evaluate`: what another policy would have earned on a log."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from brazo._base.checks import checked_alpha, checked_seed, distribution
from brazo._base.errors import InputError
from brazo._base.rounding import ROUNDING, denoised, mean
from brazo.analysis.estimates import Evaluation
from brazo.analysis.weighting import (
    NoOverlap,
    interval,
    reward_range,
    self_normalised,
    typical_weight,
)
from brazo.context.columns import feature_roles
from brazo.logs import checks
from brazo.logs.log import Log
from brazo.logs.reading import read_log, read_probabilities
from brazo.policies.machinery.base import Policy
from brazo.policies.machinery.lookup import PolicyLike, resolve
from brazo.presentation.text import call_text, quoted
from brazo.tables.table import FileOptions
lazy from brazo.analysis.learning import learn_policy
lazy from brazo.analysis.replay import replay

FOLDS = 5
FEWEST_EFFECTIVE, LEAST_EFFECTIVE_SHARE, FEWEST_EVENTS = 100, 0.01, 10
ONE_TARGET = "Give one of --target, --target-column, --target-probability, --policy and --context."
NOTHING = (math.nan,) * 3


def evaluate(
    table: Any,
    target: str | Mapping[str, float] | None = None,
    *,
    arm: str | None = None,
    reward: str | None = None,
    probability: str | None = None,
    time: str | None = None,
    target_column: str | None = None,
    target_probability: str | None = None,
    policy: PolicyLike | None = None,
    context: Sequence[str] | None = None,
    minimize: bool = False,
    alpha: float = 0.05,
    seed: int = 0,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    time_format: str | None = None,
) -> Evaluation:
    """Estimate from a log what another policy would have earned.

    Give one of `target`, `target_column`, `target_probability`, `policy` and `context`. With none
    of them, an export that has context is evaluated as with `context`.

    Parameters
    ----------
    table : path, data frame or dict of columns
        The log, with a row for each decision.
    target : str or dict, optional
        "uniform", an arm's name, or shares by name.
    arm, reward, probability, time : str, optional
        The log's columns. `probability` is that of the arm that was played.
    target_column : str, optional
        A column with the arm that the target would play in each row.
    target_probability : str, optional
        A column with the target's probability of the arm that was played.
    policy : str or Policy, optional
        A learning policy, which is replayed on the log. With `context`, it supplies the model.
    context : list of str, optional
        Columns of features. A policy is learned from half of the rows, and judged on the rest.
    minimize : bool
        Whether lower rewards are better.
    alpha : float
        The chance that an interval misses.
    seed : int
        It fixes the replays and the split of the rows.
    encoding, decimal, sheet : str, optional
        As for `compare`.

    Returns
    -------
    Evaluation
        The estimates, their intervals, and warnings where they are not to be trusted.

    Examples
    --------
    >>> log = {"arm": ["a", "b"] * 200, "reward": [0, 1, 0, 0] * 100, "probability": [0.5] * 400}
    >>> value, low, high = bz.evaluate(log, "b").estimates["dr"]  # the doubly robust estimate
    >>> round(float(value), 2)
    0.5
    """
    given = target, target_column, target_probability, policy or context
    if (targets := sum(item is not None for item in given)) > 1:
        raise InputError(ONE_TARGET)
    alpha, seed = checked_alpha(alpha), checked_seed(seed)
    columns = {"arm": arm, "reward": reward, "probability": probability, "time": time}
    columns.update(target_column=target_column, target_probability=target_probability)
    reading = FileOptions(encoding, decimal, sheet, time_format=time_format)
    log = read_log(
        table, {**columns, **(feature_roles(context) if context else {})}, reading, exported=True
    )
    minimize = minimize or log.minimize
    if not targets and not log.has_context:
        raise InputError(ONE_TARGET)
    rule = resolve(policy or "auto")
    personal = policy and log.has_context and rule.with_context().contextual
    learns = bool(context or not targets or personal)
    if rule.contextual and not log.has_context:
        raise InputError(f"{rule} needs features: name their columns with --context.")
    if log.probability is None:
        raise InputError("Evaluation needs each played arm's probability: give --probability.")
    result = Evaluation({}, 0.0, float(mean(log.rewards)), alpha, list(map(str, log.table.notes)))
    settings = {
        "policy": policy,
        "context": context,
        "minimize": minimize,
        "alpha": alpha,
        "seed": seed,
    }
    result.code = call_text(
        "evaluate", table, {"target": target, **columns, **settings, **vars(reading)}
    )
    try:
        if learns:
            _learn(result, log, log.probability, rule, minimize, seed)
        elif policy is None:
            _weigh(result, log, log.probability, _target(log, target), seed)
        else:
            _replay(result, log, log.probability, rule, minimize, seed)
    except NoOverlap as reason:
        result.estimates = dict.fromkeys(
            ["replay"] if policy and not learns else ["dr", "snips", "ips"], NOTHING
        )
        result.doubts.append(f"Cannot be estimated: {reason}.")
    noise = 4 * ROUNDING * np.abs(log.rewards).mean()
    result.metric, result.is_rate, result.minimize = (
        log.table.wanted["reward"],
        log.binary,
        minimize,
    )
    for name, ends in result.estimates.items():
        value, low, high = (
            denoised(end, noise) for end in (np.clip(ends, 0, 1) if log.binary else ends)
        )
        result.estimates[name] = value, low, high
    value, low, high = (denoised(end, noise) for end in result.change)
    result.change = value, low, high
    result.doubts += checks.traffic(log, None)
    return result


def _target(
    log: Log, target: str | Mapping[str, float] | None
) -> np.ndarray | tuple[str, np.ndarray]:
    """Shares by arm, or a role with a value for each row."""
    table = log.table
    if "target_probability" in table.wanted:
        return "probability", read_probabilities(table, "target_probability")
    if "target_column" in table.wanted:
        table.parse_labels("target_column")
        table.require(pl.col("target_column").is_not_null(), "target_column", "is empty")
        codes, names = table.labels("target_column")
        return "arm", np.array([_logged(log, name) for name in names])[codes]
    if hasattr(target, "items"):
        target = dict(target.items())  # type: ignore[union-attr]
    elif not isinstance(target, str | int) or ("=" in str(target)[1:] and target not in log.names):
        raise InputError("The target is 'uniform', an arm's name, or a dict of shares by name.")
    if target == "uniform" and "uniform" not in log.names:
        offered = [
            role.removeprefix("probability of ")
            for role in table.wanted
            if role.startswith("probability of ")
        ]
        names = offered if log.probabilities and set(offered) > set(log.names) else log.names
        target = dict.fromkeys(names, 1 / len(names))
    if not isinstance(target, Mapping):
        target = {str(target): 1.0}
    shares = np.zeros(len(log.names))
    for name, share in zip(target, distribution("The target", list(target.values())), strict=True):
        if share:
            shares[_logged(log, str(name))] = share
    return shares


def _logged(log: Log, name: str) -> int:
    if name not in log.names:
        raise NoOverlap(f"the target plays {quoted(name)}, which the log never does")
    return log.names.index(name)


def _require_overlap(log: Log, probability: np.ndarray, wanted: Any) -> None:
    """`wanted(k)` says in which rows the target may play arm k."""
    certain = probability >= 1
    for k, name in enumerate(log.names if log.probabilities or certain.any() else ()):
        barred = log.probabilities[k] <= 0 if log.probabilities else certain & (log.arms != k)
        if rows := np.count_nonzero(barred & wanted(k)):
            raise NoOverlap(
                f"in {rows:,} rows the target plays {quoted(name)}, which had probability 0"
            )


def _weigh(result: Evaluation, log: Log, probability: np.ndarray, target: Any, seed: int) -> None:
    rewards, arms, rows = log.rewards, len(log.names), len(probability)
    kind, values = ("shares", target) if isinstance(target, np.ndarray) else target
    if kind == "shares":
        _require_overlap(log, probability, lambda k: values[k] > 0)
        weights = values[log.arms] / probability
    elif kind == "arm":
        _require_overlap(log, probability, lambda k: values == k)
        weights = (values == log.arms) / probability
    else:
        if ((probability >= 1) & (values < 1)).any():
            raise NoOverlap("the log was certain of an arm where the target is not")
        weights = values / probability
    total, snips = weights.sum(), self_normalised(weights, rewards)
    # Each row's model of the arms' means is fitted on the other folds, and leans on `snips`.
    fold = np.random.default_rng(seed).integers(FOLDS, size=rows)
    sums = np.stack(
        [np.bincount(fold * arms + log.arms, v, FOLDS * arms) for v in (weights, weights * rewards)]
    )
    sums = sums.reshape(2, FOLDS, arms).sum(axis=1, keepdims=True) - sums.reshape(2, FOLDS, arms)
    with np.errstate(all="ignore"):
        overall = (sums[1].sum(axis=1) / sums[0].sum(axis=1))[:, None]
    overall = np.where(sums[0].sum(axis=1, keepdims=True) > 1e-12 * total, overall, snips)
    lean = 10 * typical_weight(weights)
    model = (
        (sums[1] + lean * overall) / (sums[0] + lean)
        if kind != "probability"
        else overall.repeat(arms, 1)
    )
    direct = (
        model[fold, values]
        if kind == "arm"
        else (model @ values if kind == "shares" else model[:, 0])[fold]
    )
    _estimate(result, weights, rewards, direct + weights * (rewards - model[fold, log.arms]))


def _learn(
    result: Evaluation, log: Log, probability: np.ndarray, rule: Policy, minimize: bool, seed: int
) -> None:
    learned = learn_policy(log, rule, minimize, seed)
    rows, result.agent, result.segments = learned.rows, learned.agent, learned.segments
    rewards, each = log.rewards[rows], np.arange(len(rows))

    def scored(arms: Any) -> tuple[np.ndarray, np.ndarray]:
        weights = (log.arms[rows] == arms) / probability[rows]
        predicted = learned.predictions[each, arms]
        return weights, predicted + weights * (rewards - predicted)

    weights, scores = scored(learned.choices)
    result.logged_mean = float(mean(rewards))
    heavy = typical_weight(
        1 / probability[rows]
    )  # its rare mistakes may be where the log seldom went
    _estimate(result, weights, rewards, scores, heavy)
    surprise = heavy * np.ptp(reward_range(rewards)) / 2 * (learned.choices != learned.usual).any()
    differences = scores - scored(learned.usual)[1]
    estimate, low, high = interval(differences, result.alpha, (surprise, surprise))
    better, worse = (high < 0, low > 0) if minimize else (low > 0, high < 0)
    result.gain = {
        "versus": log.names[np.bincount(learned.usual).argmax()],
        "estimate": estimate,
        "low": low,
    }
    result.gain |= {"high": high, "paid": True if better else False if worse else None}


def _estimate(
    result: Evaluation,
    weights: np.ndarray,
    rewards: np.ndarray,
    doubly_robust: np.ndarray,
    heavy: float = 0.0,
) -> None:
    snips, total, rows = self_normalised(weights, rewards), weights.sum(), len(weights)
    scores = {
        "dr": doubly_robust,
        "snips": snips + weights * (rewards - snips) * (rows / total),
        "ips": weights * rewards,
    }
    surprises = max(heavy, typical_weight(weights)) * abs(np.array(reward_range(rewards)) - snips)
    result.estimates = {k: interval(score, result.alpha, surprises) for k, score in scores.items()}
    result.effective_n, result.mean_weight = (
        float(total**2 / (weights @ weights)),
        float(total / rows),
    )
    moved = 1.0 * (weights != 1).any()
    result.change = interval(
        doubly_robust - rewards if moved else 0 * rewards, result.alpha, moved * surprises
    )
    result.doubts += _doubts(result, weights, rewards)


def _doubts(result: Evaluation, weights: np.ndarray, rewards: np.ndarray) -> list[str]:
    found, paid = [], abs(weights * rewards)
    if result.effective_n < max(FEWEST_EFFECTIVE, LEAST_EFFECTIVE_SHARE * len(weights)):
        found.append(
            f"The effective sample size is {result.effective_n:,.1f} of {len(weights):,} rows, so "
            "the estimates and their intervals are not to be trusted."
        )
    elif paid.sum() ** 2 <= FEWEST_EVENTS * (paid @ paid):
        found.append("A few rewards decide the estimates, so the intervals may be too narrow.")
    if abs(result.mean_weight - 1) > 0.02 + 4 * weights.std() / math.sqrt(len(weights)):
        found.append(
            f"The mean weight is {result.mean_weight:.3g}, not 1: the log barely covers the "
            "target, or its probabilities are wrong."
        )
    return found


def _replay(
    result: Evaluation, log: Log, probability: np.ndarray, rule: Policy, minimize: bool, seed: int
) -> None:
    if rule.clairvoyant:
        raise InputError("The oracle needs the true means, which a log does not have.")
    _require_overlap(log, probability, lambda k: True)
    value, error, rounds = replay(log, probability, rule, minimize, seed)
    if not rounds:
        raise NoOverlap("the log's smallest probability leaves too few rows to replay")
    reach = -special.ndtri(result.alpha / 2) * error
    result.estimates["replay"], result.effective_n = (value, value - reach, value + reach), rounds
    gain = value - result.logged_mean
    result.change = gain, gain - reach, gain + reach
    result.notes.append(
        f"Replay covers the policy's first {rounds:,} rounds; over more, its earnings per "
        "round may differ."
    )
