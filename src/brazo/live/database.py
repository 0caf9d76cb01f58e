"""The SQLite file: its schema, and transactions that are on disk when they return."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from brazo.errors import InputError, StoreError
from brazo.files import replacing

VERSION = 1
APPLICATION = 0x42727A6F  # "Brzo"
SCHEMA = """
CREATE TABLE experiments (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    settings TEXT NOT NULL,      -- JSON
    arms TEXT NOT NULL,          -- JSON: names, in the order of their numbers
    retired TEXT NOT NULL,       -- JSON: numbers
    state TEXT NOT NULL,
    winner TEXT,                 -- what a concluded experiment serves
    verdict TEXT,                -- JSON: the first one reached, which never changes
    counts TEXT NOT NULL,        -- JSON
    sums BLOB NOT NULL,          -- see sums.py
    version INTEGER NOT NULL     -- of arms, state and sums
);
-- The probabilities that decisions were drawn from, and the mean reward known then.
CREATE TABLE vectors (id INTEGER PRIMARY KEY, probabilities TEXT NOT NULL, centre REAL);
CREATE TABLE decisions (
    experiment INTEGER NOT NULL,
    number INTEGER NOT NULL,     -- from 1, in order of time
    secret INTEGER NOT NULL,     -- the part of the id that cannot be guessed
    unit TEXT,
    arm INTEGER NOT NULL,
    vector INTEGER NOT NULL,
    holdout INTEGER NOT NULL,
    time REAL NOT NULL,
    reward REAL,
    PRIMARY KEY (experiment, number)
) WITHOUT ROWID;
CREATE UNIQUE INDEX units ON decisions (experiment, unit) WHERE unit IS NOT NULL;
-- Arms shown by a prefetch, which become decisions only if the unit is exposed.
CREATE TABLE reservations (
    experiment INTEGER NOT NULL,
    unit TEXT NOT NULL,
    arm INTEGER NOT NULL,
    vector INTEGER NOT NULL,
    holdout INTEGER NOT NULL,
    PRIMARY KEY (experiment, unit)
) WITHOUT ROWID
"""


class Database:
    def __init__(self, path: str | os.PathLike[str], timeout: float) -> None:
        if "://" in os.fspath(path):
            raise InputError("Give the path of an SQLite file; other databases are not supported.")
        self.path, self.timeout = Path(path).expanduser().resolve(), timeout
        self.rollbacks = 0  # what was cached before one cannot be trusted after it
        self._lock, self._pid = threading.RLock(), os.getpid()
        with self._errors():
            self._connection = self.connect()
            try:
                self._prepare()
            except BaseException:
                self._connection.close()
                raise

    def connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.path, self.timeout, isolation_level=None, check_same_thread=False
        )
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA fullfsync = ON")  # macOS does not flush without it
        connection.execute("PRAGMA temp_store = MEMORY")  # for savepoints' journals
        connection.execute("PRAGMA wal_autocheckpoint = 10000")  # pages; each checkpoint stalls
        connection.execute("PRAGMA cache_size = -65536")
        return connection

    def _prepare(self) -> None:
        with self.transaction() as sql:
            application, version = (
                sql.execute(f"PRAGMA {p}").fetchone()[0] for p in ("application_id", "user_version")
            )
            if not sql.execute("SELECT 1 FROM sqlite_schema").fetchone():
                for statement in SCHEMA.split(";\n"):
                    sql.execute(statement)
                sql.execute(f"PRAGMA application_id = {APPLICATION}")
                sql.execute(f"PRAGMA user_version = {VERSION}")
            elif application != APPLICATION:
                raise InputError(f"{self.path} is a database of some other program.")
            elif version > VERSION:
                raise InputError(
                    f"{self.path} has format {version}, and this Brazo reads up to {VERSION}. "
                    "Upgrade Brazo."
                )
        # SQLite does not wait for a lock on this one step, and another opener may hold one.
        deadline = time.monotonic() + self.timeout
        while True:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise StoreError(f"The database {self.path} failed: {error}.") from error

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """All or nothing. Inside another, it is a savepoint, and is on disk when that one ends."""
        if os.getpid() != self._pid:
            raise StoreError(
                "SQLite cannot be shared across a fork; open the store in each process."
            )
        with self._lock, self._errors():
            sql, nested = self._connection, self._connection.in_transaction
            sql.execute("SAVEPOINT step" if nested else "BEGIN IMMEDIATE")
            try:
                yield sql
                sql.execute("RELEASE step" if nested else "COMMIT")
            except BaseException:
                self.rollbacks += 1
                if sql.in_transaction:  # a full disk may have ended it already
                    for statement in (
                        ("ROLLBACK TO step", "RELEASE step") if nested else ("ROLLBACK",)
                    ):
                        sql.execute(statement)
                raise

    @contextmanager
    def snapshot(self) -> Iterator[sqlite3.Connection]:
        """For long reads, which then hold up no writer."""
        with self._errors(), closing(self.connect()) as sql:
            sql.execute("BEGIN")
            yield sql

    def checkpoint_until(self, stop: threading.Event) -> None:
        """Copy the write-ahead log home a little at a time, so that no commit has to do it all."""
        with closing(self.connect()) as sql:
            while not stop.wait(0.05):
                with suppress(sqlite3.Error):  # the writer will meet it too, and report it
                    sql.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def backup(self, path: str | os.PathLike[str]) -> None:
        if Path(path).exists():
            raise InputError(f"{path} exists already; give a new name for the backup.")
        with replacing(path) as temporary, self._errors(), closing(self.connect()) as sql:
            sql.execute("VACUUM INTO ?", [str(temporary)])

    def close(self) -> None:
        with self._lock:
            self._connection.close()
