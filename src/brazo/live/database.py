"""What the ledger needs of a database: transactions that are on disk when they return.

Statements are written once, with ? for a value and a word in braces where dialects differ.
"""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from itertools import chain, islice
from typing import Any, ClassVar

from brazo.errors import InputError, StoreError
from brazo.live.schema import MIGRATIONS, TABLES, VERSION

ROWS_IN_STATEMENT = 100


class Sql:
    """A connection."""

    words: ClassVar[dict[str, str]]

    def __init__(self, connection: Any) -> None:
        self.connection = connection

    @classmethod
    @cache
    def spelled(cls, statement: str) -> str:
        return statement.format_map(cls.words)

    def execute(self, statement: str, values: Sequence[Any] = ()) -> Any:
        return self.connection.execute(self.spelled(statement), values)

    def insert(self, into: str, rows: Iterable[Sequence[Any]], ending: str = "") -> None:
        # Many rows a statement: executemany would hand the GIL over, and wait for it, at each row.
        waiting = iter(rows)
        while some := list(islice(waiting, ROWS_IN_STATEMENT)):
            marks = ", ".join([f"({', '.join('?' * len(some[0]))})"] * len(some))
            self.execute(f"INSERT INTO {into} VALUES {marks} {ending}", [*chain(*some)])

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
        self.connection.close()


class Database:
    """One writer at a time, over all threads and processes."""

    name: str  # for messages, so it holds no password
    failure: type[Exception]

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self.rollbacks = 0  # what was cached before one cannot be trusted after it
        self._lock, self._pid, self._depth = threading.RLock(), os.getpid(), 0
        with self.errors():
            self.sql = self.connect()
            try:
                self.prepare()
            except BaseException:
                self.sql.close()
                raise

    def connect(self) -> Sql:
        raise NotImplementedError

    def begin(self) -> None:
        """Start a transaction on `self.sql`, and wait to be the one writer."""
        raise NotImplementedError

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
                self.set_version()

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except self.failure as error:
            cause = str(error).partition("\n")[0].rstrip(".")
            raise StoreError(f"The database {self.name} failed: {cause}.") from error

    @contextmanager
    def transaction(self) -> Iterator[Sql]:
        """All or nothing. Inside another, it is a savepoint, and is on disk when that one ends."""
        if os.getpid() != self._pid:
            raise StoreError("A store cannot be shared across a fork; open it in each process.")
        with self._lock, self.errors():
            nested = self._depth > 0
            self._depth += 1
            try:
                if nested:
                    self.require_transaction()
                    self.sql.execute("SAVEPOINT step")
                else:
                    self.begin()
                yield self.sql
                self.require_transaction()
                self.sql.execute("RELEASE step" if nested else "COMMIT")
            except BaseException:
                self.rollbacks += 1
                with suppress(self.failure):  # a full disk or a lost server has ended it already
                    for statement in (
                        ("ROLLBACK TO step", "RELEASE step") if nested else ("ROLLBACK",)
                    ):
                        self.sql.execute(statement)
                raise
            finally:
                self._depth -= 1

    def in_transaction(self) -> bool:
        raise NotImplementedError

    def require_transaction(self) -> None:
        if not self.in_transaction():
            raise StoreError(f"An earlier failure in {self.name} undid this transaction.")

    @contextmanager
    def snapshot(self) -> Iterator[Sql]:
        """For long reads, which then hold up no writer."""
        with self.errors(), closing(self.connect()) as sql:
            sql.execute("{begin_reading}")
            yield sql

    def tidy_until(self, stop: threading.Event) -> None:
        """Upkeep that a service does in the background."""

    def backup(self, path: str) -> None:
        """Write a new SQLite file."""
        raise NotImplementedError

    def copy_to(self, other: "Database") -> None:
        with other.transaction() as target, self.snapshot() as source:
            if target.execute("SELECT 1 FROM experiments").fetchone():
                raise InputError(f"{other.name} has experiments already; give an empty database.")
            for table in TABLES:
                target.load(table, source.scan(table))

    def close(self) -> None:
        with self._lock:
            self.sql.close()
