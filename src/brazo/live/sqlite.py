"""The ledger in an SQLite file."""

import json
import os
import sqlite3
import threading
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, ClassVar

from brazo.errors import InputError
from brazo.live.database import Database, Sql
from brazo.live.schema import VERSION

APPLICATION = 0x42727A6F  # "Brzo"


class SqliteSql(Sql):
    words: ClassVar[dict[str, str]] = {
        "id": "INTEGER PRIMARY KEY",
        "whole": "INTEGER",
        "real": "REAL",
        "bytes": "BLOB",
        "clustered": "WITHOUT ROWID",
        "unit_key": "experiment",
        "begin_reading": "BEGIN",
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

    def __init__(self, path: str | os.PathLike[str], timeout: float) -> None:
        self.name = str(Path(path).expanduser().resolve())
        super().__init__(timeout)

    def connect(self) -> Sql:
        connection = sqlite3.connect(
            self.name, self.timeout, isolation_level=None, check_same_thread=False
        )
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA fullfsync = ON")  # macOS does not flush without it
        connection.execute("PRAGMA temp_store = MEMORY")  # for savepoints' journals
        connection.execute("PRAGMA wal_autocheckpoint = 10000")  # pages; each checkpoint stalls
        connection.execute("PRAGMA cache_size = -65536")
        return SqliteSql(connection)

    def begin(self) -> None:
        self.sql.execute("BEGIN IMMEDIATE")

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
        with closing(self.connect()) as sql:
            while not stop.wait(0.05):
                with suppress(sqlite3.Error):  # the writer will meet it too, and report it
                    sql.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def backup(self, path: str) -> None:
        with self.errors(), closing(self.connect()) as sql:
            sql.execute("VACUUM INTO ?", [path])
