"""Erases a unit, or a whole experiment, from the tables. The database then scrubs its file."""

import json
from contextlib import suppress

from brazo._base.errors import InputError
from brazo.context.encoder import Context
from brazo.store import contextual, ledger, reviewing, teaching
from brazo.store.backends.database import Sql
from brazo.store.backends.schema import TABLES
from brazo.store.experiment import Experiment
from brazo.store.record import DELETED, Record
from brazo.store.rows import FORGOTTEN_REWARDS, ROW, Row
from brazo.store.state import Taught


def forget_units(experiment: Experiment, units: list[str]) -> int:
    """Returns how many decisions were erased.

    A row with only its arm and time stays, since decisions are numbered and close in order.
    """
    with experiment._record() as record:
        sql, id = record.sql, record.id
        for table in ("reservations", "bystanders"):
            query = f"DELETE FROM {table} WHERE experiment = ? AND unit = ?"
            sql.execute_many(query, [(id, unit) for unit in units])
        if not (found := list(map(Row._make, sql.find(ROW, "decisions", "unit", units, id)))):
            return 0
        query = (
            "UPDATE decisions SET unit = NULL, context = NULL, reward = NULL, delay = NULL, "
            "rewards = ?, secret = -1 WHERE experiment = ? AND number = ?"
        )
        sql.execute_many(query, [(FORGOTTEN_REWARDS, id, row.number) for row in found])
        erased = [row._replace(reward=None, delay=None, rewards=FORGOTTEN_REWARDS) for row in found]
        ledger.revised(record, found, erased, record.settings.by_metric)
        for row in found:
            record.state.by_arm[row.arm].forgotten += 1
        record.note("units forgotten", count=len(found))
        contexts = [json.loads(row.context) for row in found if row.context]
        if record.contextual and contexts:
            _erase_from_model(experiment, record, contexts)
        reviewing.invalidate(record)
        while ledger.settle(record):  # the sums of a few decisions would give their rewards away
            pass
        return len(found)


def _erase_from_model(experiment: Experiment, record: Record, contexts: list[Context]) -> None:
    model = None
    with suppress(InputError):  # the policy is the user's own, and was not given to this store
        model = contextual.ContextModel(experiment._policy())  # type: ignore[arg-type]
    if model:
        contextual.erase(record, model.catch_up(record), contexts)
    else:
        record.state.taught = Taught()  # the warm start goes with the model that holds it
        teaching.start_again(record)


def delete_experiment(sql: Sql, id: int) -> None:
    """An empty row stays, so that its id is never another's and an old handle fails."""
    for table in ("decisions", "reservations"):
        used = f"SELECT vector FROM {table} WHERE experiment = ?"
        sql.execute(f"DELETE FROM vectors WHERE id IN ({used})", [id])
    for table in set(TABLES) - {"experiments", "vectors"}:
        sql.execute(f"DELETE FROM {table} WHERE experiment = ?", [id])
    query = (
        "UPDATE experiments SET name = ?, state = ?, settings = '', arms = '', kept = '', "
        "winner = NULL, arm_features = NULL WHERE id = ?"
    )
    sql.execute(query, [f"/{id}", DELETED, id])
