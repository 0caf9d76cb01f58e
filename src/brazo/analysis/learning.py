"""Learns a contextual policy from one half of a log, to be judged on the other."""

from typing import Any, NamedTuple

import numpy as np

from brazo._base.errors import InputError
from brazo.agent.agent import Agent
from brazo.context.columns import read_features
from brazo.context.segments import segments
from brazo.logs.log import Log
from brazo.policies.machinery.base import Policy

FEWEST_ROWS, DESCRIBED_ROWS = 20, 5000


class Learned(NamedTuple):
    agent: Agent
    rows: np.ndarray  # those held out, and for each of them
    predictions: np.ndarray  # every arm's expected reward, and
    choices: np.ndarray  # the arm with the best one
    usual: np.ndarray  # the arm with the best average prediction; both among the arms on offer
    segments: list[dict[str, Any]]


def learn_policy(log: Log, policy: Policy, minimize: bool, seed: int) -> Learned:
    """With times, the later half is held out: an adaptive log's future depends on its past."""
    features, size = read_features(log.table), len(log.arms)
    if size < FEWEST_ROWS:
        raise InputError(f"Learning a policy takes at least {FEWEST_ROWS} rows, not {size}.")
    order = np.random.default_rng(seed).permutation(size)
    if log.times is not None:
        order = order[log.times[order].argsort(kind="stable")]
    training, rows = order[: size // 2], order[size // 2 :]
    kind = "binary" if log.binary else "real"
    agent = Agent(policy, log.names, reward=kind, minimize=minimize, seed=seed)
    agent._study(log, np.arange(len(log.names)), features, training)

    def predicted(some: np.ndarray) -> np.ndarray:
        return agent._use_context().expected(features.contexts(some))

    predictions, sign = predicted(rows), -1 if minimize else 1
    offered = np.ones(predictions.shape, bool)
    if log.probabilities:
        offered = np.stack([probabilities[rows] > 0 for probabilities in log.probabilities], axis=1)
    else:
        certain = np.asarray(log.probability)[rows] >= 1
        offered[certain] = log.arms[rows[certain], None] == np.arange(len(log.names))
    # An arm that the first half never played has only its prior to go by.
    known = offered & np.isin(np.arange(len(log.names)), log.arms[training])
    allowed = np.where(known.any(axis=1, keepdims=True), known, offered)
    average = predicted(training[-DESCRIBED_ROWS:]).mean(axis=0)
    choices, usual = (
        np.where(allowed, sign * p, -np.inf).argmax(axis=1) for p in (predictions, average)
    )
    favoured = [log.names[k] for k in choices[-DESCRIBED_ROWS:]]
    found = segments(list(features.contexts(rows[-DESCRIBED_ROWS:])), favoured)
    return Learned(agent, rows, predictions, choices, usual, found)
