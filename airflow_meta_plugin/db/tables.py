"""Airflow's tables under version-neutral names, with the secret columns out of reach."""

from __future__ import annotations

import importlib.util
from functools import lru_cache
from typing import Any, Iterator

import airflow.models
import sqlalchemy as sa
from airflow.models.base import Base
from airflow.utils.sqlalchemy import UtcDateTime
from sqlalchemy.dialects import postgresql

from airflow_meta_plugin.db.failures import schema_mismatch
from airflow_meta_plugin.db.release.installed import BEHAVIOUR
from airflow_meta_plugin.db.schema import LiveColumn, LiveSchema
from airflow_meta_plugin.db.secret_columns import is_secret

# Airflow 3's name for a column, and Airflow 2's.
_OLD_COLUMN_NAMES = {
    "logical_date": "execution_date",
    "asset_id": "dataset_id",
    "asset_expression": "dataset_expression",
}
IGNORES_CASE = "ignores_case"
_PLAIN_TYPES = (sa.String, sa.Integer, sa.Float, sa.Numeric, sa.Boolean, sa.LargeBinary)


def stored_names(table: str, column: str) -> tuple[str, str]:
    """What the installed Airflow calls a table and a column that are given by their Airflow 3 names."""
    if BEHAVIOUR.uses_new_names:
        return table, column
    return table.replace("asset", "dataset"), _OLD_COLUMN_NAMES.get(column, column)


class Columns:
    def __init__(self, table_name: str, columns: dict[str, Any]) -> None:
        self._table_name = table_name
        self._columns = columns

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    def __getitem__(self, name: str) -> Any:
        if is_secret(self._table_name, name):
            raise TypeError(f"{self._table_name}.{name} can hold a secret")
        if name not in self._columns:
            raise schema_mismatch(f"{self._table_name}.{name}")
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)


class Table:
    """A table that can be passed to `select_from` and `join`. `c` gives its columns, JSON ones as text.

    `logical_date`, `asset_id`, `asset_expression` and `dag.is_active` work on every version that has an equivalent
    column.
    """

    def __init__(self, name: str, source: Any, dialect: str) -> None:
        self.name = name
        self.source = source
        self._dialect = dialect
        columns = {column.name: _readable(column) for column in source.c}
        for new, old in _OLD_COLUMN_NAMES.items():
            if old in columns:
                columns[new] = columns[old].label(new)
        if "is_stale" in columns:
            columns["is_active"] = sa.not_(columns["is_stale"]).label("is_active")
        self._columns = columns
        self._aliases: dict[str, Table] = {}
        self.c = Columns(name, columns)

    def __clause_element__(self) -> Any:
        return self.source

    def alias(self, name: str) -> Table:
        """The same object for the same name, since copying a table's columns takes longer than most statements."""
        if name not in self._aliases:
            self._aliases.setdefault(name, Table(self.name, self.source.alias(name), self._dialect))
        return self._aliases[name]

    def has(self, column: str) -> bool:
        return column in self._columns

    def optional(self, column: str) -> Any:
        """A column that only some Airflow versions have: NULL on the others."""
        return self.c[column] if self.has(column) else sa.null().label(column)

    def stored_name(self, column: str) -> str:
        """What this database calls a version-neutral column."""
        old = _OLD_COLUMN_NAMES.get(column, column)
        return old if old in self._columns else column

    def secret(self, column: str) -> Any:
        """A secret column, for a condition. Only `payloads` and `serialized` may select one."""
        if column not in self._columns:
            raise schema_mismatch(f"{self.name}.{column}")
        return self._columns[column]

    def bytes_in(self, column: str) -> Any:
        """The size of a value, measured in the database."""
        value = self.secret(column)
        if self._dialect == "postgresql":
            return sa.func.octet_length(value)
        return sa.func.length(sa.cast(value, sa.LargeBinary) if self._dialect == "sqlite" else value)


class Tables:
    """`tables.dag_run` is that table. Asset tables answer to their Airflow 3 names on Airflow 2 too."""

    def __init__(self, schema: LiveSchema) -> None:
        self._schema = schema

    def __getattr__(self, name: str) -> Table:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    def __getitem__(self, name: str) -> Table:
        stored = self._stored_name(name)
        if stored is None:
            raise schema_mismatch(name)
        return self._schema.remembered(("table", stored), lambda: self._build(stored))

    def has(self, name: str) -> bool:
        return self._stored_name(name) is not None

    def _stored_name(self, name: str) -> str | None:
        present = self._schema.table_names()
        return next((each for each in (name, name.replace("asset", "dataset")) if each in present), None)

    def _build(self, name: str) -> Table:
        # The live schema says which columns exist, and Airflow's model what they hold.
        model = model_tables().get(name)
        modelled = {} if model is None else {column.name: column.type for column in model.c}
        columns = [
            sa.Column(
                live.name,
                _safe_type(modelled.get(live.name), live.sql_type, self._schema.dialect),
                info={IGNORES_CASE: self._ignores_case(live)},
            )
            for live in self._schema.columns(name)
        ]
        return Table(name, sa.Table(name, sa.MetaData(), *columns, schema=self._schema.name), self._schema.dialect)

    def _ignores_case(self, live: LiveColumn) -> bool:
        collation = getattr(live.sql_type, "collation", None) or ""
        return self._schema.dialect == "mysql" and not collation.endswith("_bin")


@lru_cache(maxsize=1)
def model_tables() -> dict[str, Any]:
    """The tables of the installed Airflow's models, by name."""
    if hasattr(airflow.models, "import_all_models"):
        airflow.models.import_all_models()
    importlib.import_module("airflow.models.serialized_dag")
    importlib.import_module(
        "airflow.jobs.job" if importlib.util.find_spec("airflow.jobs.job") else "airflow.jobs.base_job"
    )
    return {table.name: table for table in Base.metadata.tables.values()}


def _safe_type(modelled: Any, live: Any, dialect: str) -> Any:
    """The type to read a column with. It is never one that unpickles or builds objects as it loads."""
    if isinstance(live, sa.DateTime):
        # PostgreSQL's driver already gives these in UTC, the time zone of our transactions.
        return sa.DateTime(timezone=True) if dialect == "postgresql" and live.timezone else UtcDateTime()
    if isinstance(live, sa.JSON):
        return sa.JSON()
    if isinstance(modelled, sa.Enum):
        return sa.String()
    # As text, which the other databases give too. The garbage collector would track each UUID object.
    if isinstance(live, postgresql.UUID):
        return postgresql.UUID(as_uuid=False)
    if isinstance(modelled, _PLAIN_TYPES):
        return modelled
    return live


def _readable(column: Any) -> Any:
    # Drivers differ in whether they parse JSON; text is the same everywhere.
    return sa.cast(column, sa.Text).label(column.name) if isinstance(column.type, sa.JSON) else column
