"""Reads DAG files as Airflow stored them. They are parsed, never run or shown."""

from __future__ import annotations

import ast
import hashlib
import re
from typing import Any, Callable, Collection, Optional, Tuple, TypeVar

import sqlalchemy as sa

from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.payloads.capped import capped

T = TypeVar("T")
# A DAG's id, and the id of one of its versions or None for the latest.
SourceKey = Tuple[str, Optional[str]]

ANY_ID = ".*"
_MOST_FILES_KEPT = 5000
_by_digest: dict[tuple[object, bytes], Any] = {}


def found_in_sources(reader: Reader, keys: Collection[SourceKey], find: Callable[[str], T]) -> dict[SourceKey, T]:
    code = reader.tables.dag_code
    dag_ids, source = {dag_id for dag_id, _ in keys}, capped(code, "source_code")
    if not code.has("dag_version_id"):
        dag = reader.tables.dag
        rows = reader.rows(
            sa.select(dag.c.dag_id, source).where(dag.c.fileloc == code.c.fileloc, dag.c.dag_id.in_(dag_ids))
        )
        return {(dag_id, None): _cached(find, text) for dag_id, text in rows if text}
    version, newer = reader.tables.dag_version, reader.tables.dag_version.alias("newer")
    is_latest = ~sa.exists().where(
        newer.c.dag_id == version.c.dag_id, newer.c.version_number > version.c.version_number
    )
    rows = reader.rows(
        sa.select(version.c.dag_id, version.c.id, source)
        .where(code.c.dag_version_id == version.c.id, version.c.dag_id.in_(dag_ids))
        .where(is_latest | version.c.id.in_([each for _, each in keys if each]))
        .order_by(version.c.version_number)
    )
    return {
        (dag_id, each): _cached(find, text or "") for dag_id, version_id, text in rows for each in (version_id, None)
    }


def _cached(find: Callable[[str], T], source: str) -> T:
    key = find, hashlib.sha256(source.encode(errors="replace")).digest()
    if len(_by_digest) > _MOST_FILES_KEPT:
        _by_digest.clear()
    return _by_digest.get(key) or _by_digest.setdefault(key, find(source))


def nodes_of(source: str) -> list[ast.AST] | None:
    """None if it does not parse."""
    try:
        return list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def name_of(node: ast.AST) -> Any:
    """Of a variable, attribute, keyword or class; or the value of a literal."""
    return next(
        (getattr(node, field) for field in ("id", "attr", "arg", "name", "value") if hasattr(node, field)), None
    )


def id_pattern(node: ast.expr | None) -> str:
    """Of an f-string, only the two ends count, so that no pattern is slow to match."""
    parts = node.values if isinstance(node, ast.JoinedStr) and node.values else [node]
    texts = [re.escape(str(part.value)) if isinstance(part, ast.Constant) else None for part in parts]
    return (texts[0] or ANY_ID) if len(texts) == 1 else f"{texts[0] or ''}{ANY_ID}{texts[-1] or ''}"
