"""The ledger in an SQLite file."""

import json
import os
import sqlite3
import threading
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, ClassVar, cast

from brazo._base.errors import InputError, StoreError
from brazo._base.files import PRIVATE
from brazo.store.backends import forking
from brazo.store.backends.database import Database, Names, Sql, Upgrade
from brazo.store.backends.schema import VERSION

APPLICATION = 0x42727A6F  # "Brzo"
OLDEST_SQLITE = (3, 35, 0)  # the first with RETURNING
LONGEST_LOG = 40 * 2**20  # bytes of write-ahead log, past which a writer stops to copy it home
SETTINGS = (
    "synchronous = FULL",
    "fullfsync = ON",  # macOS does not flush without it
    "temp_store = MEMORY",  # for savepoints' journals
    "secure_delete = FAST",  # what is erased from a row leaves the file's bytes too
    "cache_size = -65536",
    "wal_autocheckpoint = 0",  # see `checkpoint`
    f"journal_size_limit = {LONGEST_LOG}",
)


class SqliteSql(Sql):
    log: int | None = None  # the inode of the write-ahead log that it writes to
    words: ClassVar[dict[str, str]] = {
        "id": "INTEGER PRIMARY KEY",
        "whole": "INTEGER",
        "real": "REAL",
        "bytes": "BLOB",
        "clustered": "WITHOUT ROWID",
        "unit_key": "experiment",
        "position": "instr",
    }

    def probe(
        self, columns: str, table: str, key: str, values: list[Any], experiment: int | None
    ) -> Any:
        # CROSS JOIN fixes the order of the loops.
        index = "INDEXED BY units" if (table, key) == ("decisions", "unit") else ""
        query = (
            f"SELECT {columns} FROM (SELECT value FROM json_each(?)) CROSS JOIN {table} {index} "
            f"WHERE {key} = value"
        )
        if experiment is None:
            return self.execute(query, [json.dumps(values)])
        return self.execute(f"{query} AND experiment = ?", [json.dumps(values), experiment])


class Sqlite(Database):
    failure = sqlite3.Error

    def __init__(self, path: str | os.PathLike[str], timeout: float, upgrade: Upgrade) -> None:
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            raise InputError(
                f"A store needs SQLite {'.'.join(map(str, OLDEST_SQLITE))} or later, and this "
                f"Python has {sqlite3.sqlite_version}. Use a newer Python, or PostgreSQL."
            )
        self.name = str(Path(path).expanduser().resolve())
        # A file that exists is left alone, since closing it would drop this process's locks on it.
        with forking.gate, suppress(OSError):  # SQLite reports whatever else is wrong
            os.close(os.open(self.name, os.O_CREAT | os.O_EXCL, PRIVATE))
        super().__init__(timeout, upgrade)

    def connect(self) -> Sql:
        if any(sql.place == self.name for sql in forking.inherited):
            raise StoreError(
                f"This process was forked during a transaction or an export on {self.name}, so it "
                "cannot use that file safely. Fork outside them."
            )
        with forking.gate:
            connection = sqlite3.connect(
                f"{Path(self.name).as_uri()}?mode=rw",
                timeout=self.timeout,
                isolation_level=None,
                check_same_thread=False,
                uri=True,
            )
            sql = SqliteSql(connection, self.name)
        try:
            for setting in SETTINGS:
                connection.execute(f"PRAGMA {setting}")
        except sqlite3.Error:
            sql.close()
            raise
        return sql

    def begin(self, names: Names) -> None:
        self.sql.execute("BEGIN IMMEDIATE")

    def after_commit(self) -> None:
        sql = cast("SqliteSql", self.sql)
        try:
            log = os.stat(f"{self.name}-wal")
            inode, size = log.st_ino, log.st_size
        except FileNotFoundError:  # a new file has no log yet
            inode, size = None, 0
        if sql.log not in (None, inode) or not os.access(self.name, os.F_OK):
            raise StoreError(
                f"{self.name} or its -wal file was deleted or replaced while open, so nothing "
                "more can be stored. Open the store again. Copy an open store only with backup()."
            )
        sql.log = inode
        if size > LONGEST_LOG:
            with suppress(sqlite3.Error), closing(self.connect()) as other:
                checkpoint(other, sql, "BEGIN IMMEDIATE")  # with no writer, it can catch up

    def in_transaction(self) -> bool:
        return bool(self.sql.connection.in_transaction)

    def version(self) -> int:
        if not self.sql.execute("SELECT 1 FROM sqlite_schema").fetchone():
            return 0
        if self.sql.execute("PRAGMA application_id").fetchone()[0] != APPLICATION:
            raise InputError(f"{self.name} is a database of some other program.")
        return int(self.sql.execute("PRAGMA user_version").fetchone()[0])

    def set_version(self) -> None:
        self.sql.execute(f"PRAGMA application_id = {APPLICATION}")
        self.sql.execute(f"PRAGMA user_version = {VERSION}")

    def prepare(self) -> None:
        super().prepare()
        # SQLite does not wait for a lock on this one step, and another opener may hold one.
        deadline = time.monotonic() + self.timeout
        while True:
            try:
                self.sql.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def tidy_until(self, stop: threading.Event) -> None:
        """Copy the write-ahead log home a little at a time, so that no commit has to do it all."""
        while not stop.wait(0.05):
            with (
                suppress(sqlite3.Error),  # the writer will meet it too, and report it
                closing(self.connect()) as sql,
                closing(self.connect()) as guard,
            ):
                for _ in range(20):  # then let go of the file, as a fork may be waiting
                    checkpoint(sql, guard, "BEGIN")
                    stop.wait(0.05)

    def scrub(self) -> str:
        """Rebuild the file, and then cut off the log, which still has the old pages.

        A TRUNCATE checkpoint can run with no guard. So the log is copied home as usual, and the
        next write restarts it and trims it to that write's one page.
        """
        with closing(self.connect()) as sql:
            for step in ("PRAGMA temp_store = FILE", "PRAGMA journal_size_limit = 0", "VACUUM"):
                sql.execute(step)
            page = sql.execute("PRAGMA page_size").fetchone()[0]
            for _ in range(1 + int(self.timeout / 0.01)):
                checkpoint(sql, self.sql, "BEGIN IMMEDIATE")
                sql.execute(f"PRAGMA user_version = {VERSION}")
                if os.path.getsize(f"{self.name}-wal") < 2 * page:
                    return ""
                time.sleep(0.01)
        raise StoreError(
            f"It is erased from the tables, but an export or another reader keeps old bytes in "
            f"{self.name}. When that has ended, call forget again to remove them."
        )

    def backup(self, path: str) -> None:
        with self.errors(), closing(self.connect()) as sql:
            sql.execute("VACUUM INTO ?", [path])


def checkpoint(sql: Sql, guard: Sql, begin: str) -> None:
    """Copy the write-ahead log into the file, while `guard` holds a transaction open.

    Up to 3.51.2, SQLite corrupts the file if a writer restarts the log just as a checkpoint begins
    (its "WAL-reset bug"). An open transaction rules that out. Either it reads from the log, which
    then cannot be restarted, or the log was already home, and its lock stops the checkpoint.
    """
    guard.execute(begin)
    try:
        guard.execute("PRAGMA schema_version").fetchall()
        sql.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
    finally:
        guard.execute("ROLLBACK")
