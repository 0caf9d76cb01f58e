"""A log as rewards for an agent or an experiment to learn from."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from brazo._base.errors import InputError, choices
from brazo.agent.context_run import ContextRun
from brazo.context.columns import Features, feature_roles, read_features
from brazo.context.encoder import Context
from brazo.logs.log import Log
from brazo.logs.reading import read_log
from brazo.rewards.kinds import checked_reward
from brazo.stats.sums import Tally
from brazo.tables.table import FileOptions


def read_history(
    table: Any,
    columns: dict[str, str | None],
    context: Sequence[str] | None,
    arms: Sequence[Any],
    kind: str,
) -> tuple[Log, np.ndarray, Features | None]:
    """The log, the number among `arms` of each of its arms, and its features if it has any."""
    log = read_log(
        table,
        {**columns, **(feature_roles(context) if context else {})},
        FileOptions(),
        exported=True,
    )
    numbers = {str(name): k for k, name in enumerate(arms)}
    for name in log.names:
        if name not in numbers:
            raise InputError(f"There is no arm {name!r}. The arms: {choices(name, numbers)}")
    for value in np.unique(log.rewards) if log.trials is None else (0, 1):
        checked_reward(kind, value)
    features = read_features(log.table) if log.has_context else None
    return log, np.array([numbers[name] for name in log.names]), features


def history_tally(log: Log, numbers: np.ndarray, arms: int) -> Tally:
    """`numbers` has the place of each of the log's arms among all `arms`."""
    table, totals = np.zeros((3, arms)), log.means * log.counts
    table[:, numbers] = log.counts, totals.round() if log.binary else totals, log.deviations
    return Tally(*table)


def study(
    run: ContextRun, log: Log, numbers: np.ndarray, features: Features | None, rows: Any = None
) -> None:
    """Learn from the log, or some rows of it: shuffled, since first values set the scales."""
    if log.trials is not None:
        raise InputError("A contextual policy needs a row for each observation, and no trials.")
    run.encoder.require_room(features.names if features else ())
    rows = np.random.default_rng(0).permutation(len(log.arms) if rows is None else rows)
    contexts = features.contexts(rows) if features else (Context() for _ in rows)
    arms, rewards = numbers[log.arms[rows]].tolist(), log.rewards[rows].tolist()
    for context, arm, reward in zip(contexts, arms, rewards, strict=True):
        run.show(context, learn=True)
        run.take_reward(arm, reward)
