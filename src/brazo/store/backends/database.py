"""What the ledger needs of a database: transactions that are on disk when they return.

Statements are written once, with ? for a value and a word in braces where dialects differ.
"""

import threading
import time
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from functools import cache
from itertools import chain, islice
from typing import Any, ClassVar

from brazo._base.errors import InputError, StoreError
from brazo.store.backends import forking
from brazo.store.backends.schema import MIGRATIONS, TABLES, VERSION

ROWS_IN_STATEMENT = 100


@cache
def _insertion(into: str, rows: int, columns: int, ending: str) -> str:
    marks = ", ".join([f"({', '.join('?' * columns)})"] * rows)
    return f"INSERT INTO {into} VALUES {marks} {ending}"


class Held(StoreError):
    """Another writer kept an experiment for longer than a transaction would wait."""


class Sql:
    """A connection."""

    words: ClassVar[dict[str, str]]

    def __init__(self, connection: Any, place: str) -> None:
        self.connection, self.place = connection, place
        forking.connections.add(self)

    @classmethod
    @cache
    def spelled(cls, statement: str) -> str:
        return statement.format_map(cls.words)

    def execute(self, statement: str, values: Sequence[Any] = ()) -> Any:
        return self.connection.execute(self.spelled(statement), values)

    def begin_reading(self) -> None:
        self.execute("BEGIN")

    def insert(self, into: str, rows: Iterable[Sequence[Any]], ending: str = "") -> None:
        # Many rows a statement: executemany would hand the GIL over, and wait for it, at each row.
        waiting = iter(rows)
        while some := list(islice(waiting, ROWS_IN_STATEMENT)):
            self.execute(_insertion(into, len(some), len(some[0]), ending), [*chain(*some)])

    def execute_many(self, statement: str, rows: Sequence[Sequence[Any]]) -> None:
        if rows:
            self.connection.cursor().executemany(self.spelled(statement), rows)

    def find(
        self, columns: str, table: str, key: str, values: list[Any], experiment: int | None = None
    ) -> list[Any]:
        """The rows with those values of a unique key, by one probe of its index for each."""
        if not values:
            return []
        return list(self.probe(columns, table, key, values, experiment).fetchall())

    def probe(
        self, columns: str, table: str, key: str, values: list[Any], experiment: int | None
    ) -> Any:
        raise NotImplementedError

    def scan(self, table: str) -> Iterator[Sequence[Any]]:
        yield from self.execute(f"SELECT * FROM {table}")

    def load(self, table: str, rows: Iterable[Sequence[Any]]) -> None:
        self.insert(table, rows)

    def close(self) -> None:
        with forking.gate:
            self.connection.close()
            forking.connections.discard(self)
            forking.gate.notify_all()


Names = Collection[str] | None  # of experiments; None is all of them
Upgrade = Callable[[Sql, int, float], None]  # converts rows, given their format and the time


class Database:
    """An experiment has one writer at a time, over all threads and processes."""

    name: str  # for messages, so it holds no password
    failure: type[Exception]
    writers = 1  # how many connections a service should write through

    def __init__(self, timeout: float, upgrade: Upgrade) -> None:
        self.timeout, self.upgrade = timeout, upgrade
        self.rollbacks = 0  # what was cached before one cannot be trusted after it
        self.lock, self._depth, self._closed = threading.RLock(), 0, False
        self._sql: Sql | None = None
        self._covered: Names = None
        self._patience: float | None = None
        self.leftovers = ""  # a warning, if the latest erasure could not remove every old copy
        forking.databases.add(self)
        with self.lock, self.errors():
            try:
                self.prepare()
            except BaseException:
                self.close()
                raise

    @property
    def sql(self) -> Sql:
        """The writer's connection."""
        if self._sql is None:
            if self._closed:
                raise StoreError(f"The store at {self.name} is closed.")
            self._sql = self.connect()
        return self._sql

    def can_connect(self) -> bool:
        with suppress(StoreError, self.failure), self.lock:
            return self.sql is not None
        return False

    def disconnect(self) -> None:
        if self._sql is not None:
            self._sql.close()
            self._sql = None

    def disconnect_if_idle(self) -> None:
        if not self._depth:
            self.disconnect()

    def forget_connection(self) -> None:
        """In the child of a fork, where the thread that held the lock may not exist."""
        self._sql, self.lock, self._depth = None, threading.RLock(), 0
        self.rollbacks += 1

    def now(self) -> float:
        """The time by the one clock that all writers share, within a transaction."""
        return time.time()

    def connect(self) -> Sql:
        raise NotImplementedError

    def begin(self, names: Names) -> None:
        """Start a transaction on `self.sql`, and wait to be those experiments' one writer."""
        raise NotImplementedError

    def after_commit(self) -> None:
        """Runs before anything that was committed is acknowledged."""

    def version(self) -> int:
        """Of the stored format; 0 in a new database."""
        raise NotImplementedError

    def set_version(self) -> None:
        raise NotImplementedError

    def prepare(self) -> None:
        with self.transaction() as sql:
            if (version := self.version()) > VERSION:
                raise InputError(
                    f"{self.name} has format {version}, and this Brazo reads up to {VERSION}. "
                    "Upgrade Brazo."
                )
            for statement in chain(*(step.split(";\n") for step in MIGRATIONS[version:])):
                sql.execute(statement)
            if version < VERSION:
                self.upgrade(sql, version, self.now())
                self.set_version()

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except self.failure as error:
            cause = str(error).partition("\n")[0].rstrip(".")
            raise StoreError(f"The database {self.name} failed: {cause}.") from error

    @contextmanager
    def transaction(self, names: Names = None) -> Iterator[Sql]:
        """All or nothing. Inside another, it is a savepoint, and is on disk when that one ends."""
        with self.lock, self.errors():
            depth, nested = self._depth, self._depth > 0
            if nested:
                self.require_covered(names)
            else:
                self._covered = names
            self._depth += 1
            try:
                if nested:
                    self.require_transaction()
                    self.sql.execute("SAVEPOINT step")
                else:
                    self.begin(names)
                yield self.sql
                self.require_transaction()
                self.sql.execute("RELEASE step" if nested else "COMMIT")
                if not nested:
                    self.after_commit()
            except BaseException:
                self.rollbacks += 1
                with suppress(self.failure):  # a full disk or a lost server has ended it already
                    undoing = ("ROLLBACK TO step", "RELEASE step") if nested else ("ROLLBACK",)
                    for statement in undoing if self._sql else ():
                        self.sql.execute(statement)
                raise
            finally:
                self._depth = depth

    @contextmanager
    def impatient(self, seconds: float | None) -> Iterator[None]:
        """Where experiments have their own locks, wait only this long for one, and raise `Held`."""
        with self.lock:
            self._patience = seconds
            try:
                yield
            finally:
                self._patience = None

    def require_covered(self, names: Names) -> None:
        """A lock taken midway could leave two transactions waiting for each other."""
        if self._covered is not None and (names is None or not {*names} <= {*self._covered}):
            raise InputError(
                "This transaction covers only the experiments that it was given. Name the others "
                "too, or name none."
            )

    def read(self, query: str, values: Sequence[Any] = ()) -> list[Any]:
        """One query's rows. Inside a transaction it needs no savepoint."""
        with self.lock, self.errors(), nullcontext() if self._depth else self.transaction(()):
            return list(self.sql.execute(query, values).fetchall())

    @contextmanager
    def erasing(self, names: Names = None) -> Iterator[Sql]:
        """A transaction, after which what it removed is also gone from the database's files."""
        with self.lock:
            if self._depth:
                raise InputError("Erasing rewrites the file, so do it outside any transaction.")
            with self.transaction(names) as sql:
                yield sql
            with self.errors():
                self.leftovers = self.scrub()
            if self.leftovers:
                warnings.warn(self.leftovers, RuntimeWarning, stacklevel=4)

    def scrub(self) -> str:
        """Remove the old copies of erased rows. Returns a warning if any have to stay."""
        raise NotImplementedError

    def in_transaction(self) -> bool:
        raise NotImplementedError

    def require_transaction(self) -> None:
        if not self.in_transaction():
            raise StoreError(f"An earlier failure in {self.name} undid this transaction.")

    @contextmanager
    def snapshot(self) -> Iterator[Sql]:
        """For long reads, which then hold up no writer."""
        with self.errors(), closing(self.connect()) as sql:
            sql.begin_reading()
            yield sql
            sql.execute("ROLLBACK")  # a pooler discards a connection that is left in a transaction

    def require_reachable(self) -> None:
        with self.snapshot() as sql:
            sql.execute("SELECT 1 FROM experiments LIMIT 1")

    def tidy_until(self, stop: threading.Event) -> None:
        """Upkeep that a service does in the background."""

    def backup(self, path: str) -> None:
        """Write a new SQLite file."""
        raise NotImplementedError

    def copy_to(self, other: Database) -> None:
        with other.transaction() as target, self.snapshot() as source:
            if target.execute("SELECT 1 FROM experiments").fetchone():
                raise InputError(f"{other.name} has experiments already; give an empty database.")
            for table in TABLES:
                target.load(table, source.scan(table))

    def close(self) -> None:
        with self.lock:
            self._closed = True
            self.disconnect()
