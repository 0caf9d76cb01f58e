"""Removes what PostgreSQL keeps of erased rows: their old versions, and the planner's samples."""

import threading
import time

from brazo._base.errors import StoreError
from brazo.store.backends.database import Database, Sql
from brazo.store.backends.schema import TABLES

OURS = "relnamespace = 'brazo'::regnamespace AND relname = ANY(?::name[])"
OWNERSHIP = f"""
SELECT bool_and(pg_has_role(relowner, 'USAGE')), bool_and(pg_has_role(datdba, 'USAGE'))
FROM pg_class, pg_database WHERE {OURS} AND datname = current_database()
"""
SAMPLED = """
SELECT quote_ident(attname), format_type(atttypid, atttypmod)
FROM pg_stats JOIN pg_attribute USING (attname)
WHERE schemaname = 'brazo' AND tablename = ? AND attrelid = ?::regclass
"""
# This query's own snapshot stands for the writers in other databases. A vacuum holds nothing back.
OLDER_TRANSACTIONS = """
SELECT 1 FROM pg_stat_activity
WHERE (datname = current_database() OR datname IS NULL) AND age(backend_xmin) >= age(?::xid)
AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)
"""
KEYS = f"""
SELECT indrelid::regclass::text, indexrelid::regclass::text
FROM pg_index JOIN pg_class ON oid = indrelid WHERE indisprimary AND {OURS}
"""
# A rewrite keeps the dead rows that someone may still read, and relfrozenxid says how far back.
UNFINISHED = f"""
SELECT relname FROM pg_class
WHERE ({OURS} OR oid = 'pg_statistic'::regclass) AND age(relfrozenxid) >= age(?::xid)
"""
AS_OWNER = "Call forget as their owner, with any unit, to remove them."
LATER = "Call forget again later, with any unit, to remove them."


def scrub(database: Database) -> str:
    """Returns a warning if old copies stay. The erasure is committed, so it must not raise."""
    try:
        with database.errors():
            obstacle = _scrub(database)
    except StoreError as error:
        obstacle = f"in its files. {error} {LATER}"
    return obstacle and f"It is erased from the tables, but PostgreSQL keeps old copies {obstacle}"


def _scrub(database: Database) -> str:
    ((owns_tables, owns_database),) = database.read(OWNERSHIP, [list(TABLES)])
    if not owns_tables:
        return f"in its files and in pg_stats, since this role does not own the tables. {AS_OWNER}"
    for table in TABLES:
        with database.transaction(()) as sql:
            _sample_again(sql, table, database.timeout)
            (latest,) = sql.execute("SELECT pg_current_xact_id()::xid::text").fetchone()
    deadline = time.monotonic() + database.timeout
    while database.read(OLDER_TRANSACTIONS, [latest]) and time.monotonic() < deadline:
        time.sleep(0.02)
    # CLUSTER rewrites as VACUUM FULL does, but in a transaction, where a pooler keeps our settings.
    for table, key in database.read(KEYS, [list(TABLES)]):
        with database.transaction(()) as sql:  # one table at a time, so that it cannot deadlock
            _give_way(sql, database.timeout)
            sql.execute(f"CLUSTER {table} USING {key}")
    if owns_database:
        _rewrite_samples(database.sql, database.timeout)
    unfinished = {name for (name,) in database.read(UNFINISHED, [list(TABLES), latest])}
    if unfinished == {"pg_statistic"} and not owns_database:
        return (
            "of the planner's samples in its files, since this role does not own the database. "
            "Have its owner run VACUUM FULL pg_statistic."
        )
    if unfinished:
        return f"in its files, since an older transaction or a replica may still read them. {LATER}"
    return ""


def _give_way(sql: Sql, timeout: float) -> None:
    """Writers queue behind a wait for a whole table, so it must end before their own waits do."""
    sql.execute(f"SET LOCAL lock_timeout = {max(1, round(500 * timeout))}")


def _sample_again(sql: Sql, table: str, timeout: float) -> None:
    """ANALYZE leaves an empty table's old samples, but a column loses them when given a type."""
    _give_way(sql, timeout)
    if sql.execute(f"SELECT 1 FROM {table} LIMIT 1").fetchone():
        sql.execute(f"ANALYZE {table}")
    elif columns := sql.execute(SAMPLED, [table, table]).fetchall():
        changes = ", ".join(f"ALTER {name} TYPE {kind}" for name, kind in columns)
        sql.execute(f"ALTER TABLE {table} {changes}")


def _rewrite_samples(sql: Sql, timeout: float) -> None:
    """It runs outside a transaction, so behind a pooler only a cancellation can limit its wait."""
    limit = threading.Timer(timeout, sql.connection.cancel_safe)
    limit.start()
    try:
        sql.execute("VACUUM FULL pg_statistic")
    finally:
        limit.cancel()
        limit.join()
