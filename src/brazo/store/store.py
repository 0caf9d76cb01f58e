"""`open`: a store of durable experiments."""

import json
import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any, Self

from brazo._base.errors import Conflict, InputError, NotFound, choices, needs_extra
from brazo._base.files import replacing
from brazo._base.passwords import require_plain_path
from brazo.agent.names import checked_name, checked_unit, distinct
from brazo.agent.tallied import TalliedRun
from brazo.context.encoder import checked_arm_features
from brazo.policies.machinery.base import Policy
from brazo.policies.machinery.lookup import PolicyLike, built_in, resolve
from brazo.presentation.text import printable
from brazo.stats.design import Design, Source, read_design
from brazo.store import erasure
from brazo.store.backends import forking
from brazo.store.backends.database import Database
from brazo.store.backends.sqlite import Sqlite
from brazo.store.contextual import context_run
from brazo.store.experiment import Experiment
from brazo.store.record import DELETED, RUNNING, Record, read_settings, state_text
from brazo.store.settings import MOST_ARMS, Settings
from brazo.store.state import ExperimentState, Model
from brazo.store.upgrading import upgrade_experiments

LIVE = f"FROM experiments WHERE state <> '{DELETED}'"
MOST_EXPERIMENTS = 10_000
OLD_DEFAULT = "thompson"  # the policy of an experiment that was created with none, in 0.2.0


class Store(Mapping[str, Experiment]):
    """Experiments by name, as `open` returns them.

    Threads may share a store, and so may processes that are forked from this one.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        policies: Mapping[str, PolicyLike],
        clock: Callable[[], float] | None,
        timeout: float,
        seed: int | None,
    ) -> None:
        self.database, self._policies, self._clock = connect(path, timeout), policies, clock
        self._path, self._generator = path, forking.own_generator(seed)
        self._open: dict[str, Experiment] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connection to the database."""
        self.database.close()

    def _policy(self, text: str | None) -> Policy | None:
        if text is None:
            return None
        return resolve(self._policies[text]) if text in self._policies else built_in(text)

    def create(
        self,
        name: str,
        arms: Iterable[str] | None = None,
        *,
        design: Source | None = None,
        arm_features: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Experiment:
        """Create an experiment. Creating the same one again returns it.

        Parameters
        ----------
        name : str
            The experiment's name.
        arms : list of str
            The arms' names.
        design : path or dict, optional
            A design that `plan` saved. It gives the arms and the settings.
        arm_features : dict, optional
            A dict of features for each arm, by which similar arms learn from each other.
        **options
            Settings such as `reward`, `window`, `goal` and `control`. The manual's page on
            experiments lists them.

        Returns
        -------
        Experiment
            It makes the decisions and takes the rewards.
        """
        name = checked_name("An experiment's name", _composed(name))
        if "/" in name or not name.strip("."):
            raise InputError(
                f"A name goes in a URL, so it cannot have a / or be only dots: {name!r}."
            )
        chose_confirm = options.get("confirm") is not None
        if design is not None:
            saved = read_design(design)
            arms, options = _from_design(saved, arms, options)
            if not chose_confirm:  # its plan stops as soon as there is a verdict
                options["confirm"] = 0
        known = [field.name for field in fields(Settings)]
        for key in options.keys() - known:
            raise InputError(f"There is no setting {key!r}. They are: {choices(key, known)}")
        names = [
            checked_name("An arm", arm) for arm in distinct(() if arms is None else arms, MOST_ARMS)
        ]
        if described := checked_arm_features(arm_features, names):
            options["context"] = options.get("context") or True
        settings = Settings(**options)
        settings.check_arms(names)
        settings.split = settings.checked_split(settings.split, names)
        if not isinstance(settings.policy, str | None):
            raise InputError(
                "Give the policy as text; name your own in open(path, policies={...})."
            )
        state = ExperimentState.start(len(names))
        policy = self._policy(settings.policy_text)  # what follows may compile, so it holds no lock
        settings.context = settings.context or bool(policy and policy.contextual)
        if policy and (described or (settings.context and policy.with_context().contextual)):
            settings.require_fit_for_context()
            context_run(policy, settings, names, described)
            state.model = Model()
        elif policy:
            TalliedRun(policy, settings, names)
        with self.database.transaction([name]) as sql:
            if found := sql.execute("SELECT id FROM experiments WHERE name = ?", [name]).fetchone():
                record = Record(sql, found[0], 0.0)
                if (
                    not options.keys() & {"goal", "policy"}
                    and record.settings.policy == OLD_DEFAULT
                ):
                    settings = replace(settings, policy=OLD_DEFAULT, goal=None)
                if "repeats" not in options:
                    settings = replace(settings, repeats=record.settings.repeats)
                if not chose_confirm:
                    settings = replace(settings, confirm=record.settings.confirm)
                _require_alike(name, record, settings, names, described or {})
            elif len(self) >= MOST_EXPERIMENTS:
                raise InputError(f"A store holds at most {MOST_EXPERIMENTS:,} experiments.")
            else:
                texts = map(json.dumps, (asdict(settings), names, [], described or {}))
                columns = "name, state, sums, version, kept, settings, arms, retired, arm_features"
                row = name, RUNNING, b"", 0, state_text(state), *texts
                sql.insert(f"experiments ({columns})", [row])
        return self[name]

    def __getitem__(self, name: str) -> Experiment:
        """It looks every time, since another process may have deleted the name or used it anew."""
        name, query = _composed(str(name)), f"SELECT id, settings {LIVE} AND name = ?"
        if not (rows := name == printable(name) and self.database.read(query, [name])):
            raise NotFound(f"There is no experiment {name!r:.220}.")
        id, settings, known = rows[0][0], read_settings(rows[0][1]), self._open.get(name)
        if not known or (known._id, known.settings) != (id, settings):
            known = self._open[name] = Experiment(
                self.database,
                id,
                name,
                settings,
                lambda: self._policy(settings.policy_text),
                self._clock or self.database.now,
                self._generator,
            )
        return known

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(name for (name,) in self.database.read(f"SELECT name {LIVE}")))

    def __len__(self) -> int:
        return int(self.database.read(f"SELECT count(*) {LIVE}")[0][0])

    def listed(self, archived: bool = False) -> list[str]:
        """Return the names that are in the archive, or else those that are not, newest first."""
        query = f"SELECT name {LIVE} AND archived = ? ORDER BY id DESC"
        return [name for (name,) in self.database.read(query, [int(archived)])]

    def forget(self, *units: str | int) -> int:
        """Erase these units from every experiment, and return how many decisions they had.

        Their names, contexts and rewards leave the figures, the exports and the database's files.
        This rewrites those files, so give many at once.
        """
        if None in units:
            raise InputError("Name the unit to forget.")
        names = list({str(checked_unit(unit)) for unit in units})
        for experiment in self.values():  # a model may have to be compiled, so no lock is held yet
            with suppress(InputError):
                experiment.prepare()
        with self.database.erasing():
            return sum(erasure.forget_units(each, names) for each in self.values())

    def delete(self, name: str) -> None:
        """Erase an experiment and all its data, for good."""
        with self.database.erasing([_composed(str(name))]) as sql:
            erasure.delete_experiment(sql, self[name]._id)

    def transaction(self, *names: str) -> AbstractContextManager[Any]:
        """Return a context in which calls share one write to disk. They are safe once it ends.

        It covers the experiments named, or else all. On PostgreSQL, the others do not wait for it.
        """
        if not all(isinstance(name, str) for name in names):
            raise InputError('Give each name as text, as in transaction("banner", "button").')
        return self.database.transaction(list(map(_composed, names)) or None)

    def _twin(self) -> Store:
        """The same store, with a connection of its own that opens when it is first needed."""
        twin = Store(self._path, self._policies, self._clock, self.database.timeout, None)
        twin._generator = self._generator
        twin.database.disconnect()
        return twin

    def backup(self, path: str | os.PathLike[str]) -> None:
        """Write a consistent copy as an SQLite file, without stopping anything."""
        require_plain_path(path)
        if Path(path).exists():
            raise InputError(f"{path} exists already; give a new name for the backup.")
        with replacing(path, private=True) as temporary:
            self.database.backup(str(temporary))

    def copy_to(self, place: str | os.PathLike[str]) -> None:
        """Copy every experiment into an empty database of either kind, or nothing at all."""
        with closing(connect(place, self.database.timeout)) as other:
            self.database.copy_to(other)


def _composed(name: Any) -> Any:
    """An accent may be typed apart from its letter, and the name is still the same."""
    return unicodedata.normalize("NFC", name) if isinstance(name, str) else name


def _from_design(saved: dict[str, Any], arms: Any, options: dict[str, Any]) -> tuple[Any, Any]:
    """Settings that are the store's own, such as the window, may be given beside a design."""
    fixed = {field.name for field in fields(Design)} & saved.keys()
    clashes = [key for key in fixed & options.keys() if options[key] != saved[key]]
    if arms is not None and list(arms) != saved["arms"]:
        clashes.append("arms")
    if clashes:
        raise InputError(f"The design sets {min(clashes)}, so it cannot be given as well.")
    return saved.pop("arms"), saved | options


def _require_alike(
    name: str, record: Record, settings: Settings, arms: list[str], features: dict[str, Any]
) -> None:
    """The call that created an experiment still finds it after it has gained arms or time."""
    if (
        replace(settings, window=record.settings.window) != record.settings
        or record.arms[: len(arms)] != arms
        or any(record.arm_features.get(arm) != given for arm, given in features.items())
    ):
        raise Conflict(f"The experiment {name!r} exists, with other arms or settings.")
    if settings.window not in (record.settings.window, *record.state.operations.windows):
        raise Conflict(
            f"The experiment {name!r} exists, with another window; lengthen_window changes it."
        )


def connect(place: str | os.PathLike[str], timeout: float) -> Database:
    if not os.fspath(place).startswith(("postgresql://", "postgres://")):
        require_plain_path(os.fspath(place))
        return Sqlite(place, timeout, upgrade_experiments)
    with needs_extra("postgres"):
        from brazo.store.backends.postgres import Postgres
    return Postgres(os.fspath(place), timeout, upgrade_experiments)


def open(
    path: str | os.PathLike[str],
    *,
    policies: Mapping[str, PolicyLike] | None = None,
    clock: Callable[[], float] | None = None,
    timeout: float = 5.0,
    seed: int | None = None,
) -> Store:
    """Open a store of durable experiments, and create it if need be.

    Parameters
    ----------
    path : path or str
        An SQLite file, or a postgresql:// URL.
    policies : dict, optional
        Your own policies, by the names that experiments use.
    clock : callable, optional
        It returns the time in seconds. It is for tests and replays.
    timeout : float
        How many seconds to wait for a lock.
    seed : int, optional
        It fixes the draws. It is for tests and replays.

    Returns
    -------
    Store
        A mapping from names to experiments. Use it in a `with` block, or `close` it.

    Examples
    --------
    >>> with bz.open("shop.db") as store:
    ...     banner = store.create("banner", ["red", "blue"])
    ...     decision = banner.decide("user-17")
    ...     banner.reward(decision.id, 1)
    'accepted'
    """
    return Store(path, policies or {}, clock, timeout, seed)
