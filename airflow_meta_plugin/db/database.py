"""The one way into the metadata database."""

from __future__ import annotations

import logging
import math
import os
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any, Callable, Iterator, Sequence

from airflow import settings as airflow_settings
from airflow.configuration import conf
from sqlalchemy import event, exc
from sqlalchemy.engine import Connection, Engine, Row
from sqlalchemy.orm import Session

from airflow_meta_plugin.core.errors import SchemaMismatch, TooSlow, Unavailable
from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.settings import CONCURRENT_REQUESTS, REQUEST_TIMEOUT, SECTION, STATEMENT_TIMEOUT, Settings
from airflow_meta_plugin.core.viewer import Viewer
from airflow_meta_plugin.db import failures
from airflow_meta_plugin.db.concurrency import ConcurrencyLimiter, let_other_threads_run
from airflow_meta_plugin.db.readonly import READ_ONLY, SetTimeout
from airflow_meta_plugin.db.schema import LiveSchema, SchemaCache
from airflow_meta_plugin.db.tables import Tables

log = logging.getLogger(__name__)
# How far a statement may run past the deadline. Without it, each would need one more to shorten its timeout.
_GRACE_SECONDS = 0.5
# By default, what is left is one statement's timeout.
_SHARE_FOR_WAITING = 0.75
_BRIEF_LOCK_SECONDS = 1
_ROWS_AT_A_TIME = 200


@dataclass
class Stopwatch:
    """How long a request has taken, and how much of that it has waited for statements."""

    started: float = field(default_factory=lambda: time.monotonic())
    in_database: float = 0


class Reader:
    """One read-only transaction: all that it reads is from the same instant."""

    def __init__(self, session: Session, connection: Connection, cache: SchemaCache, stopwatch: Stopwatch) -> None:
        self._stopwatch = stopwatch
        # For Airflow's auth manager.
        self.session = session
        self.connection = connection
        self.dialect: str = connection.dialect.name
        self.schema = LiveSchema(connection, cache.entries_for(connection))
        self.tables = Tables(self.schema)

    def rows(self, statement: Any, **given: Any) -> list[Row]:
        return self._execute(statement, given).all()

    def each(self, statement: Any, **given: Any) -> Iterator[tuple[Any, ...]]:
        """For many rows. The garbage collector ignores plain tuples, and its full passes stop the whole process."""
        for rows in self._execute(statement, given).partitions(_ROWS_AT_A_TIME):
            yield from map(tuple, rows)
            if len(rows) == _ROWS_AT_A_TIME:
                let_other_threads_run()

    def first(self, statement: Any) -> Row | None:
        return self._execute(statement.limit(1), {}).first()

    def values(self, statement: Any, **given: Any) -> list[Any]:
        return self._execute(statement, given).scalars().all()

    def value(self, statement: Any, **given: Any) -> Any:
        return self._execute(statement, given).scalar()

    def _execute(self, statement: Any, given: dict[str, Any]) -> Any:
        began = time.monotonic()
        try:
            return self.connection.execute(statement, given)
        finally:
            self._stopwatch.in_database += time.monotonic() - began


@dataclass(frozen=True, eq=False)
class Database:
    engine: Engine
    settings: Settings
    schema_cache: SchemaCache = field(default_factory=SchemaCache)
    limiter: ConcurrencyLimiter = field(default_factory=ConcurrencyLimiter)
    # On the monotonic clock.
    deadline: float = math.inf
    stopwatch: Stopwatch = field(default_factory=Stopwatch)

    @contextmanager
    def for_one_request(self) -> Iterator[Database]:
        """Waits for the concurrency limit, and gives a database whose statements end at the deadline."""
        allowed = self.settings[REQUEST_TIMEOUT]
        stopwatch = Stopwatch()
        # Looking up the login leaves this thread holding a connection, which a line of requests must not.
        give_back = airflow_settings.Session.rollback
        with self.limiter.take(
            int(self.settings[CONCURRENT_REQUESTS]), allowed * _SHARE_FOR_WAITING, before_waiting=give_back
        ):
            yield replace(self, deadline=stopwatch.started + allowed, stopwatch=stopwatch)

    def within(self, seconds: float) -> Database:
        """The same database, with a deadline no later than this many seconds from now."""
        return replace(self, deadline=min(self.deadline, time.monotonic() + seconds))

    @property
    def brief_lock_wait(self) -> float | None:
        """Seconds to wait for a lock when the rest of the answer is worth having without that table."""
        # A writer locks the whole of a SQLite file, so there is no rest to show.
        if self.engine.dialect.name == "sqlite":
            return None
        return min(_BRIEF_LOCK_SECONDS, self.settings[STATEMENT_TIMEOUT] / 2)

    @contextmanager
    def read(self, statement_seconds: float | None = None, lock_seconds: float | None = None) -> Iterator[Reader]:
        """Raises Unavailable, never a driver's error. After one, start a new read: this one is over."""
        timeout = min(statement_seconds or self.settings[STATEMENT_TIMEOUT], self._seconds_left())
        try:
            with ExitStack() as stack:
                connection = stack.enter_context(self._connect())
                limits = _ms(timeout), _ms(lock_seconds) if lock_seconds else None
                set_timeout = stack.enter_context(READ_ONLY[connection.dialect.name](connection, *limits))
                # Not Airflow's scoped session: that one is shared with the request, and commits.
                session = stack.enter_context(airflow_settings.Session.session_factory(bind=connection))
                keeper = (connection, "before_cursor_execute", self._deadline_keeper(timeout, set_timeout))
                event.listen(*keeper)
                # The statements that put the connection back as it was must run past the deadline too.
                stack.callback(event.remove, *keeper)
                yield Reader(session, connection, self.schema_cache, self.stopwatch)
        except (exc.DBAPIError, exc.NoSuchTableError, UnicodeEncodeError) as error:
            failure = failures.explain_failure(error, timedelta(seconds=timeout))
            if isinstance(failure, TooSlow) and time.monotonic() >= self.deadline:
                failure = self.past_deadline()
            if isinstance(failure, SchemaMismatch):
                self.schema_cache.clear()
            log.warning("Diagnostics could not read the metadata database: %s", failure.code)
            raise failure from error

    def _seconds_left(self) -> float:
        left = self.deadline - time.monotonic()
        if left <= 0:
            raise self.past_deadline()
        return left

    def past_deadline(self) -> TooSlow:
        seconds = self.settings[REQUEST_TIMEOUT], self.stopwatch.in_database, time.monotonic() - self.stopwatch.started
        return failures.past_deadline(*(timedelta(seconds=each) for each in seconds))

    def _deadline_keeper(self, timeout: float, set_timeout: SetTimeout) -> Callable[..., None]:
        """To call before each statement: one that starts late gets only the time that is left."""

        def keep(*_: object) -> None:
            nonlocal timeout
            left = self._seconds_left()
            if timeout > left + _GRACE_SECONDS:
                timeout = left
                set_timeout(_ms(timeout))

        return keep

    def _connect(self) -> Connection:
        dialect = self.engine.dialect.name
        if dialect not in READ_ONLY:
            raise Unavailable(Message("Diagnostics reads PostgreSQL, MySQL and SQLite, not {name}.", name=dialect))
        # Connecting to a missing SQLite file would create it.
        if dialect == "sqlite" and not os.path.isfile(self.engine.url.database or ""):
            raise failures.connection_lost()
        try:
            return self.engine.connect()
        except exc.TimeoutError as error:
            raise failures.too_busy() from error
        except exc.DBAPIError as error:
            raise failures.connection_lost() from error


def _ms(seconds: float) -> int:
    return math.ceil(seconds * 1000)


def airflow_database() -> Database:
    """The database of the Airflow that this process is configured for."""
    return _database_on(airflow_settings.engine)


# Keyed by engine, because Airflow makes a new one after it forks.
@lru_cache(maxsize=1)
def _database_on(engine: Engine) -> Database:
    return Database(engine, Settings(_configured))


def _configured(key: str) -> str | None:
    return conf.get(SECTION, key, fallback=None)


@dataclass(frozen=True)
class RequestContext:
    """Who asks which database, and the instant that ages are judged against."""

    db: Database
    viewer: Viewer
    now: datetime
    # True under `--now`: the database may be a restored backup, whose workers are not ours to ask.
    now_is_given: bool = False
    # A text in each language that a user may search in.
    spellings: Callable[[Message], Sequence[str]] = lambda message: [message.msgid]
    # What this request has learned outside the database, so that it asks only once.
    asked: dict[str, Any] = field(default_factory=dict, compare=False)
