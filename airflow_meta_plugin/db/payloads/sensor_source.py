"""What a DAG's stored source says of its sensors' offsets. It is parsed, never run, and only durations leave."""

from __future__ import annotations

import ast
import re
from contextlib import suppress
from datetime import timedelta
from typing import Collection, Literal, NamedTuple, Union

from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.payloads.dag_source import (
    ANY_ID,
    SourceKey,
    found_in_sources,
    id_pattern,
    name_of,
    nodes_of,
)

SENSOR = "ExternalTaskSensor"
OFFSET_ARGUMENTS = ("execution_delta", "execution_date_fn")
# How far before its own date a sensor looks. "constant" is the same for all its runs, but the source has no figure.
Offset = Union[timedelta, Literal["constant"], None]

# Task groups put their ids before the task's.
_IN_ANY_GROUP = r"(.*\.)?"
# These build no sensor behind the file's back.
_PLAIN_IMPORTS = ("__future__", "airflow", "datetime", "pendulum", "typing", "os", "json", "logging", "pathlib", "time")


class _Call(NamedTuple):
    task_id: re.Pattern[str]
    target: re.Pattern[str]
    offset: Offset


class Sensors(NamedTuple):
    calls: tuple[_Call, ...] = ()
    imports_helpers: bool = True

    def offset_of(self, task_id: str, target: str | None) -> Offset:
        """None unless all the calls that could have made this task agree."""
        calls = [
            call
            for call in self.calls
            if call.task_id.fullmatch(task_id) and (not target or call.target.fullmatch(target))
        ]
        if self.imports_helpers and all(call.task_id.pattern == _IN_ANY_GROUP + ANY_ID for call in calls):
            return None
        offsets = {call.offset for call in calls}
        return offsets.pop() if len(offsets) == 1 else None


def stored_sensors(reader: Reader, keys: Collection[SourceKey]) -> dict[SourceKey, Sensors]:
    return found_in_sources(reader, keys, sensors_in)


def sensors_in(source: str) -> Sensors:
    nodes = nodes_of(source) if SENSOR in source else []
    if nodes is None:
        return Sensors()
    calls = [node for node in nodes if isinstance(node, ast.Call) and name_of(node.func) == SENSOR]
    own_arguments = {keyword for call in calls for keyword in call.keywords}
    if any(_may_set_an_offset(node) for node in nodes if node not in own_arguments):
        return Sensors()
    return Sensors(tuple(map(_call, calls)), any(map(_imports_a_helper, nodes)))


def _may_set_an_offset(node: ast.AST) -> bool:
    if isinstance(node, (ast.keyword, ast.Attribute, ast.Constant)):
        return name_of(node) in OFFSET_ARGUMENTS
    if isinstance(node, ast.ImportFrom):
        return _imports_a_helper(node) and any(SENSOR in (each.name, each.asname) for each in node.names)
    # A DAG's own `default_args` are in the serialized DAG, but a task group's are stored nowhere.
    if isinstance(node, ast.Call) and name_of(node.func) not in ("DAG", "dag"):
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
        if name_of(each.value) is not None or not isinstance(each.value, ast.Constant)
    }
    offset: Offset = None
    if "execution_delta" in given:
        offset = _duration(given["execution_delta"])
    # The key None stands for `**arguments`.
    elif not given.keys() & {"execution_date_fn", None}:
        offset = timedelta(0)
    task_id, target = _IN_ANY_GROUP + id_pattern(given.get("task_id")), id_pattern(given.get("external_dag_id"))
    return _Call(re.compile(task_id), re.compile(target), offset)


def _duration(node: ast.expr) -> Offset:
    if isinstance(node, ast.Call) and name_of(node.func) == "timedelta":
        with suppress(ValueError, TypeError, OverflowError):
            named = {each.arg or "": ast.literal_eval(each.value) for each in node.keywords}
            return timedelta(*map(ast.literal_eval, node.args), **named)
    # Another function may give a length in months, or one that depends on today's date.
    functions = {name_of(each.func) for each in ast.walk(node) if isinstance(each, ast.Call)}
    return "constant" if functions <= {"timedelta"} else None
