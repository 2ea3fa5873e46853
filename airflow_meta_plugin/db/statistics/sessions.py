"""The database server's sessions: who waits for whom, and how many there may be. Their SQL is never selected."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa
from airflow.utils.sqlalchemy import UtcDateTime
from sqlalchemy import exc
from sqlalchemy.engine import Row

from airflow_meta_plugin.core.errors import MissingPrivilege, Unavailable
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.failures import explain_failure
from airflow_meta_plugin.db.release.expected_schema import airflow_table_names


@dataclass(frozen=True)
class Session:
    id: int
    user: str | None
    # None if the server hides this session from Airflow's database user.
    state: str | None
    # A client of Airflow's database, as opposed to another database's or a worker of the server.
    is_client: bool
    transaction_began: datetime | None
    # When it began its current statement, or fell idle.
    state_began: datetime | None
    blocked_by: frozenset[int]
    # When the server reported this. All three times are by the server's clock.
    seen_at: datetime


@dataclass(frozen=True)
class TableLock:
    """A lock on a whole table, which stops every other session from writing to it."""

    table: str
    # 0 for a prepared transaction on PostgreSQL, which has no session.
    session_id: int
    # The server's own name for the kind of lock.
    mode: str

    @property
    def blocks_reads(self) -> bool:
        return self.mode in ("AccessExclusiveLock", "EXCLUSIVE", "SHARED_NO_READ_WRITE")


@dataclass(frozen=True)
class ConnectionLimit:
    # The server's own name for the limit.
    name: str
    used: int
    allowed: int


_TIMES = {"transaction_began": UtcDateTime(), "state_began": UtcDateTime(), "seen_at": UtcDateTime()}
# Every open transaction holds a lock on itself, which shows even when the session's details do not.
_POSTGRESQL_SESSIONS = """
    SELECT pid, usename, CASE WHEN usesysid IS NULL THEN 'server process' ELSE state END,
        datname = current_database() AND usesysid IS NOT NULL
            AND COALESCE(backend_type, 'client backend') = 'client backend',
        xact_start AS transaction_began, state_change AS state_began,
        CASE WHEN waits THEN pg_blocking_pids(pid) END, clock_timestamp() AS seen_at
    FROM pg_stat_activity JOIN (SELECT pid, bool_or(NOT granted) AS waits FROM pg_locks GROUP BY pid) locks USING (pid)
    WHERE pid <> pg_backend_pid()
"""
# InnoDB gives its times in the zone of the server's machine.
_MYSQL_SESSIONS = """
    SELECT id, user, IF(command = 'Sleep', 'idle', 'active'), db = DATABASE(),
        CONVERT_TZ(trx_started, 'SYSTEM', '+00:00') AS transaction_began,
        UTC_TIMESTAMP() - INTERVAL time SECOND AS state_began, UTC_TIMESTAMP(6) AS seen_at
    FROM information_schema.processlist LEFT JOIN information_schema.innodb_trx ON trx_mysql_thread_id = id
    WHERE id <> CONNECTION_ID()
"""
_MYSQL_WAITS = """
    SELECT waiter.processlist_id, holder.processlist_id
    FROM (
        SELECT requesting_thread_id AS waiting, blocking_thread_id AS holding FROM performance_schema.data_lock_waits
        UNION
        SELECT wanted.owner_thread_id, held.owner_thread_id
        FROM performance_schema.metadata_locks wanted JOIN performance_schema.metadata_locks held
            ON held.object_type = wanted.object_type AND held.object_schema <=> wanted.object_schema
            AND held.object_name <=> wanted.object_name AND held.owner_thread_id <> wanted.owner_thread_id
        WHERE wanted.lock_status = 'PENDING' AND held.lock_status = 'GRANTED'
            AND (wanted.lock_type NOT IN ('SHARED_READ', 'SHARED_WRITE', 'SHARED_HIGH_PRIO')
                OR held.lock_type NOT IN ('SHARED_READ', 'SHARED_WRITE', 'SHARED_HIGH_PRIO')
                OR EXISTS (
                    SELECT 1 FROM performance_schema.metadata_locks ahead
                    WHERE ahead.lock_status = 'PENDING' AND ahead.lock_type = 'EXCLUSIVE'
                        AND ahead.object_schema = held.object_schema AND ahead.object_name = held.object_name))
    ) waits
    JOIN performance_schema.threads waiter ON waiter.thread_id = waits.waiting
    LEFT JOIN performance_schema.threads holder ON holder.thread_id = waits.holding
"""
# These read only the server's own views, so they never wait for the locks that they find.
_TABLE_LOCKS = {
    # Vacuum briefly takes an exclusive lock to shorten a table's file, and gives it up if anybody waits. It is told
    # by the ShareUpdateExclusiveLock that it also holds: the activity views are read at another instant, and miss a
    # short vacuum. A migration can hold both locks too, so a user's transaction counts once it is a second old.
    "postgresql": """
        WITH held AS (
            SELECT relation, COALESCE(pid, 0) AS pid, mode FROM pg_locks WHERE granted AND locktype = 'relation'
                AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))
        SELECT relname, pid, mode
        FROM held JOIN pg_class ON pg_class.oid = relation JOIN pg_namespace n ON n.oid = relnamespace
        WHERE mode IN ('ShareLock', 'ShareRowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock')
            AND (nspname = :schema OR (:schema = '' AND pg_table_is_visible(pg_class.oid)))
            AND ((relation, pid) NOT IN (SELECT relation, pid FROM held WHERE mode = 'ShareUpdateExclusiveLock')
                OR pid IN (
                    SELECT pid FROM pg_stat_activity
                    WHERE usesysid IS NOT NULL AND xact_start < now() - interval '1 second'
                    EXCEPT SELECT pid FROM pg_stat_progress_vacuum))""",
    "mysql": """
        SELECT object_name, processlist_id, lock_type
        FROM performance_schema.metadata_locks JOIN performance_schema.threads ON thread_id = owner_thread_id
        WHERE lock_status = 'GRANTED'
            AND lock_type IN ('SHARED_READ_ONLY', 'SHARED_NO_WRITE', 'SHARED_NO_READ_WRITE', 'EXCLUSIVE')
            AND object_type = 'TABLE' AND object_schema = COALESCE(NULLIF(:schema, ''), DATABASE())
            AND processlist_id IS NOT NULL""",
}
_POSTGRESQL_LIMITS = """
    SELECT 'max_connections', (SELECT count(*) FROM pg_stat_activity WHERE datid IS NOT NULL AND usesysid IS NOT NULL),
        current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
            - COALESCE(current_setting('reserved_connections', true)::int, 0)
    UNION ALL
    SELECT 'rolconnlimit', (SELECT count(*) FROM pg_stat_activity WHERE usename = rolname), rolconnlimit
    FROM pg_roles WHERE rolname = session_user AND NOT rolsuper
    UNION ALL
    SELECT 'datconnlimit', (SELECT count(*) FROM pg_stat_activity WHERE datid = pg_database.oid), datconnlimit
    FROM pg_database WHERE datname = current_database()
"""
_MYSQL_LIMITS = """
    SELECT @@max_connections, @@SESSION.max_user_connections,
        (SELECT COUNT(*) FROM information_schema.processlist WHERE user = SUBSTRING_INDEX(USER(), '@', 1)),
        (SELECT variable_value FROM performance_schema.global_status WHERE variable_name = 'Threads_connected')
"""
_END_SESSION = {"postgresql": "SELECT pg_terminate_backend({:d});", "mysql": "KILL {:d};"}
_LET_SEE_SESSIONS = {
    "postgresql": "GRANT pg_read_all_stats TO airflow;",
    "mysql": "GRANT PROCESS ON *.* TO airflow; GRANT SELECT ON performance_schema.* TO airflow;",
}


def sessions(reader: Reader) -> list[Session] | None:
    """The other sessions, including all that are in a transaction or waiting for a lock.

    Returns None if MySQL's user lacks the privilege to see them. Do not call it on SQLite.
    """
    if reader.dialect == "postgresql":
        rows = reader.rows(sa.text(_POSTGRESQL_SESSIONS).columns(**_TIMES))
        return [_session(row, frozenset(row[6] or ())) for row in rows]
    try:
        return _mysql_sessions(reader)
    except exc.DBAPIError as error:
        if isinstance(explain_failure(error, timedelta(0)), MissingPrivilege):
            return None
        raise


def _mysql_sessions(reader: Reader) -> list[Session]:
    # A statement of its own, because InnoDB checks the privilege only when its table is really read.
    ((instrumented, _),) = reader.rows(
        sa.text("SELECT @@performance_schema, COUNT(*) FROM information_schema.innodb_trx")
    )
    if not instrumented:
        raise Unavailable(Message("MySQL shows who waits for a lock only while `performance_schema` is on."))
    rows = reader.rows(sa.text(_MYSQL_SESSIONS).columns(**_TIMES))
    holders = defaultdict(set)
    for waiter, holder in reader.rows(sa.text(_MYSQL_WAITS)):
        holders[waiter].add(holder or 0)
    return [_session(row, frozenset(holders[row[0]])) for row in rows]


def own_table_lock_waits(reader: Reader) -> list[timedelta]:
    """How long each session of this MySQL user has waited for a lock on a table. That needs no privilege."""
    waiting = "SELECT time FROM information_schema.processlist WHERE db = DATABASE() AND state LIKE 'Waiting for %lock'"
    return [timedelta(seconds=each) for each in reader.values(sa.text(waiting))]


def _session(row: Row, blocked_by: frozenset[int]) -> Session:
    return Session(
        row[0], row[1], row[2], bool(row[3]), row.transaction_began, row.state_began, blocked_by, row.seen_at
    )


def table_locks(reader: Reader) -> list[TableLock]:
    """The locks on Airflow's tables, those that block reads first, one for each table and session. Not on SQLite."""
    rows = reader.rows(sa.text(_TABLE_LOCKS[reader.dialect]).bindparams(schema=reader.schema.name or ""))
    ours = {*airflow_table_names(), "alembic_version", "session"} if rows else set()
    locks = [TableLock(*row) for row in rows if row[0] in ours]
    strongest: dict[tuple[str, int], TableLock] = {}
    for lock in sorted(locks, key=lambda lock: (not lock.blocks_reads, lock.table, lock.session_id)):
        strongest.setdefault((lock.table, lock.session_id), lock)
    return list(strongest.values())


def connection_limits(reader: Reader) -> list[ConnectionLimit]:
    """The connection limits set for the server, Airflow's user and its database. Do not call it on SQLite."""
    if reader.dialect == "postgresql":
        limits = [ConnectionLimit(*row) for row in reader.rows(sa.text(_POSTGRESQL_LIMITS))]
    else:
        ((for_server, for_user, of_user, connected),) = reader.rows(sa.text(_MYSQL_LIMITS))
        limits = [
            ConnectionLimit("max_connections", int(connected), for_server),
            ConnectionLimit("max_user_connections", of_user, for_user),
        ]
    return [limit for limit in limits if limit.allowed > 0]


def statement_to_end(dialect: str, session_id: int) -> Code:
    return Code(_END_SESSION[dialect].format(session_id))


def grant_to_see_sessions(dialect: str) -> Code:
    return Code(_LET_SEE_SESSIONS[dialect])
