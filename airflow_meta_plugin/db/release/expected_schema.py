"""The schema that the installed Airflow expects, from its models and its migrations."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Iterator

import sqlalchemy as sa
from airflow.configuration import conf
from airflow.models.base import Base

from airflow_meta_plugin.db.release.installed import RELEASE
from airflow_meta_plugin.db.release.revisions import migration_scripts
from airflow_meta_plugin.db.schema import ForeignKey, Index
from airflow_meta_plugin.db.tables import model_tables

MIGRATE_COMMAND = ("airflow", "db", "migrate" if RELEASE >= (2, 7) else "upgrade")
_OWN_MODULES = ("airflow.models.", "airflow.jobs.")
_LOGIN_TABLES = (
    "ab_permission",
    "ab_permission_view",
    "ab_permission_view_role",
    "ab_role",
    "ab_user",
    "ab_user_role",
    "ab_view_menu",
    "session",
)


@dataclass(frozen=True)
class ExpectedTable:
    name: str
    columns: list[str]
    primary_key: list[str]
    indexes: list[Index]
    foreign_keys: list[ForeignKey]
    # The foreign keys to its parent tables: a row whose parent is missing is an orphan.
    owners: list[ForeignKey]
    # On MySQL, the collation of each column whose model sets one.
    collations: dict[str, str]


@lru_cache(maxsize=1)
def expected_tables() -> dict[str, ExpectedTable]:
    """The tables of Airflow's own models, without those that providers and plugins add to the same registry."""
    tables = model_tables()
    modules = [(mapper.local_table.name, mapper.class_.__module__) for mapper in Base.registry.mappers]
    own = {name for name, module in modules if module.startswith(_OWN_MODULES) and name in tables}
    # A table that only links two others has no class.
    classless = set(tables) - {name for name, _ in modules}
    own |= {
        name
        for name in classless
        if tables[name].foreign_keys and all(_target(key)[0] in own for key in tables[name].foreign_keys)
    }
    return {name: _expected(tables[name], own) for name in sorted(own)}


def login_tables() -> tuple[str, ...]:
    """Flask-AppBuilder's tables. Airflow 3 has them only with the FAB auth manager."""
    return _LOGIN_TABLES if RELEASE < (3,) or "FabAuthManager" in conf.get("core", "auth_manager") else ()


def airflow_table_names() -> set[str]:
    """Every table that Airflow, its login or its Celery executor may use. A database need not have them all."""
    return {*expected_tables(), *login_tables(), "celery_taskmeta", "celery_tasksetmeta"}


def _target(key: Any) -> list[str]:
    return key.target_fullname.split(".")[-2:]


def _expected(table: Any, own: set[str]) -> ExpectedTable:
    unique = [each for each in table.constraints if isinstance(each, sa.UniqueConstraint)]
    indexes = [
        Index(each.name and str(each.name), [column.name for column in each.columns], getattr(each, "unique", True))
        for each in (*table.indexes, *unique)
    ]
    keys = [_foreign_key(table.name, each) for each in table.foreign_key_constraints]
    keys = sorted((key for key in keys if key.referred_table in own), key=lambda key: key.columns)
    required = {column.name for column in table.c if not column.nullable}
    return ExpectedTable(
        table.name,
        [column.name for column in table.c],
        [column.name for column in table.primary_key],
        sorted(indexes, key=lambda index: (index.columns, index.name or "")),
        keys,
        [key for key in keys if (key.on_delete or "").upper() == "CASCADE" and required.issuperset(key.columns)],
        {column.name: column.type.collation for column in table.c if getattr(column.type, "collation", None)},
    )


def _foreign_key(table: str, constraint: Any) -> ForeignKey:
    targets = [_target(key) for key in constraint.elements]
    columns = [key.parent.name for key in constraint.elements]
    return ForeignKey(table, columns, targets[0][0], [column for _, column in targets], constraint.ondelete)


@lru_cache(maxsize=1)
def _migrations_by_predecessor() -> dict[str, str]:
    scripts = migration_scripts().walk_revisions()
    return {script.down_revision: script.path for script in scripts if isinstance(script.down_revision, str)}


def can_migrate_from(revision: str) -> bool:
    return revision in _migrations_by_predecessor()


def added_by_next_migration(revision: str) -> list[tuple[str, str | None]]:
    """The (table, column) pairs that the migration after `revision` adds; None stands for a whole table."""
    if not can_migrate_from(revision):
        return []
    module = ast.parse(Path(_migrations_by_predecessor()[revision]).read_bytes())
    upgrades = [node for node in module.body if isinstance(node, ast.FunctionDef) and node.name == "upgrade"]
    return list(dict.fromkeys(added for upgrade in upgrades for added in _additions(upgrade, None)))


def _additions(node: ast.AST, batch_table: str | None) -> Iterator[tuple[str, str | None]]:
    if isinstance(node, ast.With):
        batches = (_first_text(item.context_expr, "batch_alter_table") for item in node.items)
        batch_table = next(filter(None, batches), None)
    created = _first_text(node, "create_table")
    if created:
        yield created, None
    if isinstance(node, ast.Call) and _called(node) == "add_column" and node.args:
        table, column = _first_text(node, "add_column") or batch_table, _first_text(node.args[-1], "Column")
        if table and column:
            yield table, column
    for child in ast.iter_child_nodes(node):
        yield from _additions(child, batch_table)


def _called(call: ast.Call) -> str | None:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", None)


def _first_text(node: ast.AST, function: str) -> str | None:
    """The first argument, if the node is a call of that function with a string literal."""
    if isinstance(node, ast.Call) and _called(node) == function and node.args:
        first = node.args[0]
        return first.value if isinstance(first, ast.Constant) and isinstance(first.value, str) else None
    return None
