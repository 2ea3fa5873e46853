"""What a DAG's stored source says of its sensors' offsets. It is parsed, never run, and only durations leave."""

from __future__ import annotations

import ast
import hashlib
import re
from contextlib import suppress
from datetime import timedelta
from typing import Any, Collection, Hashable, Literal, NamedTuple, Union

import sqlalchemy as sa

from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.payloads.capped import capped

SENSOR = "ExternalTaskSensor"
OFFSET_ARGUMENTS = ("execution_delta", "execution_date_fn")
# How far before its own date a sensor looks. "constant" is the same for all its runs, but the source has no figure.
Offset = Union[timedelta, Literal["constant"], None]

# These build no sensor behind the file's back.
_PLAIN_IMPORTS = ("__future__", "airflow", "datetime", "pendulum", "typing", "os", "json", "logging", "pathlib", "time")
_ANY_ID = ".*"
_MOST_FILES_KEPT = 5000


class _Call(NamedTuple):
    # Regular expressions.
    task_id: str
    target: str
    offset: Offset


class Sensors(NamedTuple):
    calls: tuple[_Call, ...] = ()
    imports_helpers: bool = True

    def offset_of(self, task_id: str, target: str | None) -> Offset:
        """None unless all the calls that could have made this task agree."""
        # Task groups put their ids before the task's.
        calls = [
            call
            for call in self.calls
            if re.fullmatch(rf"(.*\.)?{call.task_id}", task_id) and (not target or re.fullmatch(call.target, target))
        ]
        if self.imports_helpers and all(call.task_id == _ANY_ID for call in calls):
            return None
        offsets = {call.offset for call in calls}
        return offsets.pop() if len(offsets) == 1 else None


_by_digest: dict[bytes, Sensors] = {}


def stored_sensors(reader: Reader, keys: Collection[tuple[str, Hashable]]) -> dict[tuple[str, Hashable], Sensors]:
    """By DAG id and version id, which is None for the latest."""
    code = reader.tables.dag_code
    dag_ids, source = {dag_id for dag_id, _ in keys}, capped(code, "source_code")
    if not code.has("dag_version_id"):
        dag = reader.tables.dag
        rows = reader.rows(
            sa.select(dag.c.dag_id, source).where(dag.c.fileloc == code.c.fileloc, dag.c.dag_id.in_(dag_ids))
        )
        return {(dag_id, None): _cached(text) for dag_id, text in rows if text}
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
    return {(dag_id, each): _cached(text or "") for dag_id, version_id, text in rows for each in (version_id, None)}


def _cached(source: str) -> Sensors:
    digest = hashlib.sha256(source.encode(errors="replace")).digest()
    if len(_by_digest) > _MOST_FILES_KEPT:
        _by_digest.clear()
    return _by_digest.get(digest) or _by_digest.setdefault(digest, sensors_in(source))


def sensors_in(source: str) -> Sensors:
    try:
        nodes = list(ast.walk(ast.parse(source))) if SENSOR in source else []
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return Sensors()
    calls = [node for node in nodes if isinstance(node, ast.Call) and _name(node.func) == SENSOR]
    own_arguments = {keyword for call in calls for keyword in call.keywords}
    if any(_may_set_an_offset(node) for node in nodes if node not in own_arguments):
        return Sensors()
    return Sensors(tuple(map(_call, calls)), any(map(_imports_a_helper, nodes)))


def _name(node: ast.AST) -> Any:
    """Of a variable, attribute, keyword or class; or the value of a literal."""
    return next(
        (getattr(node, field) for field in ("id", "attr", "arg", "name", "value") if hasattr(node, field)), None
    )


def _may_set_an_offset(node: ast.AST) -> bool:
    if isinstance(node, (ast.keyword, ast.Attribute, ast.Constant)):
        return _name(node) in OFFSET_ARGUMENTS
    if isinstance(node, ast.ImportFrom):
        return _imports_a_helper(node) and any(SENSOR in (each.name, each.asname) for each in node.names)
    # A DAG's own `default_args` are in the serialized DAG, but a task group's are stored nowhere.
    if isinstance(node, ast.Call) and _name(node.func) not in ("DAG", "dag"):
        defaults = (each.value for each in node.keywords if each.arg == "default_args")
        return any(not isinstance(each, ast.Dict) or None in each.keys for each in defaults)
    return isinstance(node, ast.ClassDef) and node.name == SENSOR


def _imports_a_helper(node: ast.AST) -> bool:
    modules = [each.name for each in node.names] if isinstance(node, ast.Import) else []
    if isinstance(node, ast.ImportFrom):
        modules = ["." * node.level + (node.module or "")]
    return any(module.partition(".")[0] not in _PLAIN_IMPORTS for module in modules)


def _call(call: ast.Call) -> _Call:
    given = {
        each.arg: each.value
        for each in call.keywords
        if _name(each.value) is not None or not isinstance(each.value, ast.Constant)
    }
    offset: Offset = None
    if "execution_delta" in given:
        offset = _duration(given["execution_delta"])
    # The key None stands for `**arguments`.
    elif not given.keys() & {"execution_date_fn", None}:
        offset = timedelta(0)
    return _Call(_pattern(given.get("task_id")), _pattern(given.get("external_dag_id")), offset)


def _pattern(node: ast.expr | None) -> str:
    """Of an f-string, only the two ends count, so that no pattern is slow to match."""
    parts = node.values if isinstance(node, ast.JoinedStr) and node.values else [node]
    texts = [re.escape(str(part.value)) if isinstance(part, ast.Constant) else None for part in parts]
    return (texts[0] or _ANY_ID) if len(texts) == 1 else f"{texts[0] or ''}{_ANY_ID}{texts[-1] or ''}"


def _duration(node: ast.expr) -> Offset:
    if isinstance(node, ast.Call) and _name(node.func) == "timedelta":
        with suppress(ValueError, TypeError, OverflowError):
            named = {each.arg or "": ast.literal_eval(each.value) for each in node.keywords}
            return timedelta(*map(ast.literal_eval, node.args), **named)
    # Another function may give a length in months, or one that depends on today's date.
    functions = {_name(each.func) for each in ast.walk(node) if isinstance(each, ast.Call)}
    return "constant" if functions <= {"timedelta"} else None
