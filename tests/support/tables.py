"""Rows of Airflow's tables, read and written through its models' column types."""

import importlib
import pkgutil

import airflow.models
import sqlalchemy as sa
from airflow import settings
from airflow.models.base import Base

from tests.support.environment import AIRFLOW_VERSION

# Statements that suspend and restore foreign keys, so that tables can be emptied in any order.
FOREIGN_KEYS = {
    "sqlite": ("PRAGMA foreign_keys = OFF", "PRAGMA foreign_keys = ON"),
    "postgresql": ("SET session_replication_role = replica", "RESET session_replication_role"),
    "mysql": ("SET foreign_key_checks = 0", "SET foreign_key_checks = 1"),
}


class Row(dict):
    """Both `row["state"]` and `row.state`."""

    def __getattr__(self, name):
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


def live_tables(engine):
    """Every table of the database by name: its model's, or reflected where Airflow has no model."""
    for module in pkgutil.iter_modules(airflow.models.__path__, "airflow.models."):
        importlib.import_module(module.name)
    importlib.import_module("airflow.jobs.job" if AIRFLOW_VERSION >= (2, 6) else "airflow.jobs.base_job")
    reflected = sa.MetaData()
    reflected.reflect(engine)
    return {name: Base.metadata.tables.get(name, table) for name, table in reflected.tables.items()}


class FreshDatabase:
    """A just-migrated database, remembered so that its rows can be put back."""

    def __init__(self):
        self.tables = live_tables(settings.engine)
        self._filled = sa.union_all(
            *(sa.select(sa.literal(name)).where(sa.exists().select_from(table)) for name, table in self.tables.items())
        )
        with settings.engine.connect() as connection:
            self._rows = {
                name: [dict(row._mapping) for row in connection.execute(self.tables[name].select())]
                for name in connection.execute(self._filled).scalars().all()
            }

    def restore(self):
        settings.Session.remove()
        suspend, resume = FOREIGN_KEYS[settings.engine.dialect.name]
        with settings.engine.connect() as connection:
            try:
                with connection.begin():
                    connection.execute(sa.text(suspend))
                    for name in connection.execute(self._filled).scalars().all():
                        connection.execute(self.tables[name].delete())
                    for name, rows in self._rows.items():
                        connection.execute(self.tables[name].insert(), rows)
            finally:
                with connection.begin():
                    connection.execute(sa.text(resume))


class Tables:
    """Each call commits. `logical_date` stands for `execution_date` where the table has that."""

    def __init__(self, engine, tables):
        self.engine = engine
        self.tables = tables

    def has(self, table, column=None):
        return table in self.tables and (column is None or self._name(table, column) in self.tables[table].c)

    def insert(self, table, /, **columns):
        """Returns the first column of the new row's primary key."""
        with self.engine.begin() as connection:
            result = connection.execute(self.tables[table].insert().values(self._named(table, columns)))
            return next(iter(result.inserted_primary_key), None)

    def insert_many(self, table, rows):
        with self.engine.begin() as connection:
            connection.execute(self.tables[table].insert(), [self._named(table, row) for row in rows])

    def update(self, table, where, /, **columns):
        """Fails when no row matches, since the test would then not stage what it says."""
        statement = self.tables[table].update().where(*self._matching(table, where))
        with self.engine.begin() as connection:
            if not connection.execute(statement.values(self._named(table, columns))).rowcount:
                raise LookupError(f"No row of {table} matches {where}")

    def delete(self, table, /, **where):
        with self.engine.begin() as connection:
            connection.execute(self.tables[table].delete().where(*self._matching(table, where)))

    def rows(self, table, /, **where):
        """In primary key order."""
        model = self.tables[table]
        statement = model.select().where(*self._matching(table, where)).order_by(*model.primary_key)
        with self.engine.connect() as connection:
            rows = [Row(row._mapping) for row in connection.execute(statement)]
        if "execution_date" in model.c:
            for row in rows:
                row["logical_date"] = row.pop("execution_date")
        return rows

    def row(self, table, /, **where):
        rows = self.rows(table, **where)
        if len(rows) != 1:
            raise LookupError(f"{len(rows)} rows of {table} match {where}")
        return rows[0]

    def _name(self, table, column):
        return "execution_date" if column == "logical_date" and "execution_date" in self.tables[table].c else column

    def _named(self, table, columns):
        """Indexing `.c` rejects an unknown column, which a bulk insert would drop in silence."""
        return {self.tables[table].c[self._name(table, name)].key: value for name, value in columns.items()}

    def _matching(self, table, where):
        return [self.tables[table].c[name] == value for name, value in self._named(table, where).items()]
