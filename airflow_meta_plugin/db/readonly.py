"""Per dialect: a read-only, repeatable-read transaction with a timeout, which leaves the connection as it was."""

from __future__ import annotations

import math
import time
from contextlib import contextmanager
from typing import Callable, ContextManager, Iterator

from sqlalchemy import event
from sqlalchemy.engine import Connection

_SQLITE_STEPS_BETWEEN_CLOCK_READS = 1000

# Gives the transaction's later statements this many milliseconds each.
SetTimeout = Callable[[int], object]


@contextmanager
def _rolled_back(connection: Connection) -> Iterator[None]:
    transaction = connection.begin()
    try:
        yield
    finally:
        if transaction.is_active:
            transaction.rollback()


@contextmanager
def _restoring(connection: Connection, *statements: str) -> Iterator[None]:
    try:
        yield
    finally:
        try:
            if not connection.invalidated:
                with _rolled_back(connection):
                    for statement in statements:
                        connection.exec_driver_sql(statement)
        except BaseException:
            # Airflow must never be handed a connection that is still read-only.
            connection.invalidate()
            raise


@contextmanager
def _postgresql(connection: Connection, milliseconds: int, lock_milliseconds: int | None) -> Iterator[SetTimeout]:
    def set_timeout(allowed: int) -> None:
        connection.exec_driver_sql(f"SET LOCAL statement_timeout = {allowed}")

    # At the default cost of a random read, a few hundred index probes look dearer than scanning all of history.
    settings = {"statement_timeout": milliseconds, "TimeZone": "UTC", "random_page_cost": 1.1}
    if lock_milliseconds:
        settings["lock_timeout"] = lock_milliseconds
    if connection.dialect.server_version_info >= (11,):
        # Compiling a statement takes longer than running any of ours.
        settings["jit"] = "off"
    if connection.dialect.server_version_info >= (14,):
        # Our joins seldom look a key up twice, and keeping every result makes a large one a fifth slower.
        settings["enable_memoize"] = "off"
    # All end with the transaction, which also makes them safe behind PgBouncer.
    with _rolled_back(connection):
        connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        local = (f"set_config('{name}', '{value}', true)" for name, value in settings.items())
        connection.exec_driver_sql(f"SELECT {', '.join(local)}")
        yield set_timeout


@contextmanager
def _mysql(connection: Connection, milliseconds: int, lock_milliseconds: int | None) -> Iterator[SetTimeout]:
    ours = {
        # START TRANSACTION READ ONLY alone lets DDL through.
        "transaction_read_only": 1,
        "transaction_isolation": "REPEATABLE-READ",
        "max_execution_time": milliseconds,
        # Bounds SHOW statements too, which max_execution_time does not cover.
        "lock_wait_timeout": math.ceil(lock_milliseconds / 1000) if lock_milliseconds else milliseconds // 1000 + 1,
        # Row estimates and AUTO_INCREMENT are otherwise up to a day old, and reading them refills a stored cache.
        "information_schema_stats_expiry": 0,
    }
    with _rolled_back(connection):
        theirs = connection.exec_driver_sql("SELECT " + ", ".join(f"@@SESSION.{name}" for name in ours)).one()
    assign = "SET " + ", ".join(f"SESSION {name} = {{!r}}" for name in ours)
    with _restoring(connection, assign.format(*theirs)), _rolled_back(connection):
        connection.exec_driver_sql(assign.format(*ours.values()))
        connection.exec_driver_sql("START TRANSACTION READ ONLY")
        yield lambda allowed: connection.exec_driver_sql(f"SET SESSION max_execution_time = {allowed}")


@contextmanager
def _sqlite(connection: Connection, milliseconds: int, lock_milliseconds: int | None) -> Iterator[SetTimeout]:
    started = time.monotonic()

    def set_timeout(allowed: int) -> None:
        nonlocal milliseconds
        milliseconds = allowed

    def restart_clock(*_: object) -> None:
        nonlocal started
        started = time.monotonic()

    def overdue() -> bool:
        return time.monotonic() - started > milliseconds / 1000

    with _rolled_back(connection):
        busy_timeout = connection.exec_driver_sql("PRAGMA busy_timeout").scalar()
    driver = connection.connection.dbapi_connection
    restore = ("PRAGMA query_only = OFF", f"PRAGMA busy_timeout = {busy_timeout}")
    with _restoring(connection, *restore), _rolled_back(connection):
        connection.exec_driver_sql("PRAGMA query_only = ON")
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {lock_milliseconds or milliseconds}")
        if not driver.in_transaction:
            # The driver begins a transaction only before a write.
            connection.exec_driver_sql("BEGIN")
        event.listen(connection, "before_cursor_execute", restart_clock)
        driver.set_progress_handler(overdue, _SQLITE_STEPS_BETWEEN_CLOCK_READS)
        try:
            yield set_timeout
        finally:
            if not connection.invalidated:
                driver.set_progress_handler(None, 0)


READ_ONLY: dict[str, Callable[[Connection, int, int | None], ContextManager[SetTimeout]]] = {
    "postgresql": _postgresql,
    "mysql": _mysql,
    "sqlite": _sqlite,
}
