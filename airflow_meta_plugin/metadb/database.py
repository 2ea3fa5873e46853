"""The one way into the metadata database."""

from __future__ import annotations

import logging
import os
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any, Iterator

from airflow import settings as airflow_settings
from airflow.configuration import conf
from sqlalchemy import exc
from sqlalchemy.engine import Connection, Engine, Row
from sqlalchemy.orm import Session

from airflow_meta_plugin.core.errors import SchemaMismatch, Unavailable
from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.settings import SECTION, STATEMENT_TIMEOUT, Settings
from airflow_meta_plugin.core.viewer import Viewer
from airflow_meta_plugin.metadb import failures
from airflow_meta_plugin.metadb.readonly import READ_ONLY
from airflow_meta_plugin.metadb.schema import LiveSchema, SchemaCache
from airflow_meta_plugin.metadb.tables import Tables

log = logging.getLogger(__name__)
_MILLISECOND = timedelta(milliseconds=1)


class Reader:
    """One read-only transaction: all that it reads is from the same instant."""

    def __init__(self, session: Session, connection: Connection, cache: SchemaCache) -> None:
        self.session = session
        self.connection = connection
        self.dialect: str = connection.dialect.name
        self.schema = LiveSchema(connection, cache)
        self.tables = Tables(self.schema)

    def rows(self, statement: Any) -> list[Row]:
        return self.session.execute(statement).all()

    def first(self, statement: Any) -> Row | None:
        return self.session.execute(statement.limit(1)).first()

    def values(self, statement: Any) -> list[Any]:
        return self.session.execute(statement).scalars().all()

    def value(self, statement: Any) -> Any:
        return self.session.execute(statement).scalar()


class Database:
    def __init__(self, engine: Engine, settings: Settings) -> None:
        self.engine = engine
        self.settings = settings
        self.schema_cache = SchemaCache()

    @contextmanager
    def read(self) -> Iterator[Reader]:
        """Raises Unavailable, never a driver's error. After one, start a new read: this one is over."""
        timeout = timedelta(seconds=self.settings[STATEMENT_TIMEOUT])
        try:
            with ExitStack() as stack:
                connection = stack.enter_context(self._connect())
                stack.enter_context(READ_ONLY[connection.dialect.name](connection, round(timeout / _MILLISECOND)))
                # Not Airflow's scoped session: that one is shared with the request, and commits.
                session = stack.enter_context(airflow_settings.Session.session_factory(bind=connection))
                yield Reader(session, connection, self.schema_cache)
        except (exc.DBAPIError, exc.NoSuchTableError, UnicodeEncodeError) as error:
            failure = failures.explain_failure(error, timeout)
            if isinstance(failure, SchemaMismatch):
                self.schema_cache.clear()
            log.warning("Diagnostics could not read the metadata database: %s", failure.code)
            raise failure from error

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
class Inquiry:
    """Who asks which database, and the instant that ages are judged against."""

    db: Database
    viewer: Viewer
    now: datetime
