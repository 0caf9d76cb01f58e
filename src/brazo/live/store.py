"""`open`: a file of durable experiments."""

import json
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import asdict, fields
from typing import Any, Self

import numpy as np

from brazo.errors import Conflict, InputError, NotFound, choices
from brazo.live.allocation import live_run
from brazo.live.database import Database
from brazo.live.experiment import Experiment
from brazo.live.record import COUNTED, RUNNING
from brazo.live.rewards import checked_name, distinct
from brazo.live.settings import MOST_ARMS, Settings
from brazo.policies.base import Policy
from brazo.policies.lookup import PolicyLike, built_in, resolve

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")  # it becomes part of a URL
MOST_EXPERIMENTS = 10_000


class Store(Mapping[str, Experiment]):
    """Experiments by name. Threads may share one; each process opens its own."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        policies: Mapping[str, PolicyLike],
        clock: Callable[[], float],
        timeout: float,
        seed: int | None,
    ) -> None:
        self.database, self._policies, self._clock = Database(path, timeout), policies, clock
        self._generator = np.random.default_rng(seed)
        self._open: dict[str, Experiment] = {}
        self._rollbacks = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    def _policy(self, text: str) -> Policy:
        return resolve(self._policies[text]) if text in self._policies else built_in(text)

    def create(self, name: str, arms: Iterable[str], **options: Any) -> Experiment:
        """Takes the fields of `Settings`. Creating the same experiment again returns it."""
        if not isinstance(name, str) or not NAME.fullmatch(name):
            raise InputError(f"A name is 1 to 100 letters, digits, _ . or -, and not {name!r:.80}.")
        known = [field.name for field in fields(Settings)]
        for key in options.keys() - known:
            raise InputError(f"There is no setting {key!r}. They are: {choices(key, known)}")
        names = [checked_name("An arm", arm) for arm in distinct(arms, MOST_ARMS)]
        settings = Settings(**options)
        settings.check_floor(len(names))
        if not isinstance(settings.policy, str):
            raise InputError(
                "Give the policy as text; name your own in open(path, policies={...})."
            )
        live_run(self._policy(settings.policy), settings, names)  # compiles, outside any lock
        with self.database.transaction() as sql:
            found = sql.execute(
                "SELECT settings, arms FROM experiments WHERE name = ?", [name]
            ).fetchone()
            if found and (json.loads(found[0]), json.loads(found[1])[: len(names)]) != (
                asdict(settings),
                names,
            ):
                raise Conflict(f"The experiment {name!r} exists, with other arms or settings.")
            if not found:
                if len(self) >= MOST_EXPERIMENTS:
                    raise InputError(f"A store holds at most {MOST_EXPERIMENTS:,} experiments.")
                counts = {**dict.fromkeys(COUNTED, 0), "served": [0] * len(names), "time": 0.0}
                sql.execute(
                    "INSERT INTO experiments VALUES (NULL, ?, ?, ?, '[]', ?, NULL, NULL, ?, "
                    "x'', 0)",
                    [
                        name,
                        json.dumps(asdict(settings)),
                        json.dumps(names),
                        RUNNING,
                        json.dumps(counts),
                    ],
                )
        return self[name]

    def __getitem__(self, name: str) -> Experiment:
        if name in self._open and self._rollbacks == self.database.rollbacks:
            return self._open[name]
        with self.database.transaction() as sql:
            query, valid = (
                "SELECT id, settings FROM experiments WHERE name = ?",
                NAME.fullmatch(str(name)),
            )
            row = valid and sql.execute(query, [name]).fetchone()
        if not row:
            raise NotFound(f"There is no experiment {name!r:.120}.")
        settings, known = Settings(**json.loads(row[1])), self._open.get(name)
        if (
            self._rollbacks != self.database.rollbacks
        ):  # an experiment's creation may have been undone
            self._open, self._rollbacks = {}, self.database.rollbacks
        if not known or (known._id, known.settings) != (row[0], settings):
            known = Experiment(
                self.database,
                row[0],
                name,
                settings,
                lambda: self._policy(settings.policy),
                self._clock,
                self._generator,
            )
        return self._open.setdefault(name, known)

    def __iter__(self) -> Iterator[str]:
        with self.database.transaction() as sql:
            return iter(
                [name for (name,) in sql.execute("SELECT name FROM experiments ORDER BY name")]
            )

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def transaction(self) -> AbstractContextManager[object]:
        """Calls inside it share one write to disk, and are only safe there once it ends."""
        return self.database.transaction()

    def backup(self, path: str | os.PathLike[str]) -> None:
        """A consistent copy, made without stopping anything."""
        self.database.backup(path)


def open(
    path: str | os.PathLike[str],
    *,
    policies: Mapping[str, PolicyLike] | None = None,
    clock: Callable[[], float] = time.time,
    timeout: float = 5.0,
    seed: int | None = None,
) -> Store:
    """Open or create an SQLite file. `policies` names your own.

    `timeout` is the wait for a lock, in seconds. `clock` and `seed` are for tests and replays.
    """
    return Store(path, policies or {}, clock, timeout, seed)
