"""Ways to break the staged database that several checks' tests need."""

import os
import subprocess
import threading
from contextlib import contextmanager

import sqlalchemy as sa

from airflow_meta_plugin.db.database import Database
from tests.support.faults import other_engine
from tests.support.tables import FOREIGN_KEYS


def execute(engine, *statements):
    with engine.begin() as connection:
        for statement in statements:
            connection.execute(sa.text(statement))


def delete_without_cascade(engine, table, condition):
    with other_engine(engine).begin() as connection:
        connection.execute(sa.text(FOREIGN_KEYS[engine.dialect.name][0]))
        connection.execute(sa.text(f"DELETE FROM {table} WHERE {condition}"))


@contextmanager
def open_transaction(engine, statement):
    """Another session runs the statement and stays in its transaction. Yields its id."""
    connection = other_engine(engine).raw_connection()
    cursor = connection.cursor()
    cursor.execute("SELECT CONNECTION_ID()" if engine.dialect.name == "mysql" else "SELECT pg_backend_pid()")
    (session_id,) = cursor.fetchone()
    cursor.execute(statement)
    try:
        yield session_id
    finally:
        connection.invalidate()


def start_waiting(engine, statement):
    """Runs a statement that will block, and rolls it back. Join the thread once the lock is released."""

    def run():
        with open_transaction(engine, statement):
            pass

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread


@contextmanager
def as_plain_user(database, monkeypatch, connection_limit=None):
    """The plugin reads as a user that may select from Airflow's tables, and nothing else."""
    engine = database.engine
    if engine.dialect.name == "mysql":
        limit = f" WITH MAX_USER_CONNECTIONS {connection_limit}" if connection_limit else ""
        create = [f"CREATE USER plain{limit}", f"GRANT SELECT ON {engine.url.database}.* TO plain"]
        drop = ["DROP USER plain"]
    else:
        create = [
            f"CREATE USER plain CONNECTION LIMIT {connection_limit or -1}",
            "GRANT SELECT ON ALL TABLES IN SCHEMA public TO plain",
        ]
        drop = ["DROP OWNED BY plain", "DROP USER plain"]
    execute(engine, *create)
    plain = sa.create_engine(engine.url.set(username="plain"), poolclass=sa.pool.NullPool)
    try:
        with reading_from(plain, database, monkeypatch):
            yield plain
    finally:
        execute(engine, *drop)


@contextmanager
def reading_from(engine, database, monkeypatch):
    with monkeypatch.context() as patch:
        other = Database(engine, database.settings)
        patch.setattr("airflow_meta_plugin.db.database._database_on", lambda _: other)
        yield


def paste(command, answers="", env=None):
    """Runs a check's command as printed. `answers` is what a person types at its prompts."""
    done = subprocess.run(
        ["bash", "-ec", command], input=answers, capture_output=True, text=True, env=env or os.environ
    )
    assert done.returncode == 0, done.stdout + done.stderr
