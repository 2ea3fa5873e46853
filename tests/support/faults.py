"""Real faults in the staged database."""

from contextlib import contextmanager

import sqlalchemy as sa


def other_engine(engine):
    return sa.create_engine(engine.url, poolclass=sa.pool.NullPool)


@contextmanager
def locked(engine, table):
    """Another session holds the table, as a migration does. On SQLite that is the whole database."""
    connection = other_engine(engine).raw_connection()
    cursor = connection.cursor()
    name = engine.dialect.identifier_preparer.quote(table)
    try:
        if engine.dialect.name == "sqlite":
            cursor.execute("BEGIN EXCLUSIVE")
        else:
            cursor.execute(
                f"LOCK TABLE {name} " + ("WRITE" if engine.dialect.name == "mysql" else "IN ACCESS EXCLUSIVE MODE")
            )
        yield
    finally:
        cursor.close()
        connection.rollback()
        connection.close()


@contextmanager
def before_each_statement(engine, listener):
    def relay(connection, cursor, statement, *_):
        listener(connection, statement)

    sa.event.listen(engine, "before_cursor_execute", relay)
    try:
        yield
    finally:
        sa.event.remove(engine, "before_cursor_execute", relay)


@contextmanager
def recorded_statements(engine):
    statements = []
    with before_each_statement(engine, lambda connection, statement: statements.append(statement)):
        yield statements


def killed_on_reading(engine, table):
    """The server ends the plugin's session just before it reads the table."""

    def kill(connection, statement):
        if f"FROM {table}" not in statement:
            return
        driver = connection.connection.dbapi_connection
        with other_engine(engine).connect() as killer:
            if engine.dialect.name == "mysql":
                killer.exec_driver_sql(f"KILL {driver.thread_id()}")
            else:
                killer.exec_driver_sql(f"SELECT pg_terminate_backend({driver.get_backend_pid()}, 5000)")

    return before_each_statement(engine, kill)


@contextmanager
def temporarily(engine, change, undo):
    with engine.begin() as connection:
        connection.exec_driver_sql(change)
    try:
        yield
    finally:
        with engine.begin() as connection:
            connection.exec_driver_sql(undo)
