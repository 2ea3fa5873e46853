"""Reads from the audit log which run and tasks a UI or API request was about."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass
from typing import Any, Iterator

import sqlalchemy as sa
from airflow.models.taskinstance import TaskInstance

from airflow_meta_plugin.core.refs import Ref, TaskRef
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.payloads.capped import capped, plain_json
from airflow_meta_plugin.db.sql.conditions import contains_text
from airflow_meta_plugin.db.tables import Table


@dataclass(frozen=True)
class RequestFacts:
    """What a logged UI or API request asked for. The ids are unchecked user input: compare them, never show them."""

    run_id: str | None
    # (task id, map index or None for all of them)
    tasks: tuple[tuple[str, int | None], ...]
    map_indexes: tuple[int, ...]
    state: str | None
    # None if the request left it to the endpoint's default.
    only_failed: bool | None
    downstream: bool
    upstream: bool
    # What was ticked in one of Airflow 2's Browse lists: task instances, or runs by their `dag_run.id`.
    ticked: tuple[TaskRef | int, ...] = ()
    # What was ticked in Airflow 3's list of runs: (DAG id if given, run id, new state if any).
    ticked_runs: tuple[tuple[str | None, str, str | None], ...] = ()


def request_says(log: Table, name: str, value: bool) -> Any:
    """A condition that a logged request set this flag, in any of the ways that Airflow has written it down."""
    word = str(value).lower()
    spellings = (f'"{name}": {word}', f'"{name}": "{word}"', f"'{name}', '{word}'")
    return sa.or_(*(contains_text(sa.func.coalesce(log.secret("extra"), ""), each) for each in spellings))


def request_facts(reader: Reader, event_ids: list[int]) -> dict[int, RequestFacts]:
    """Parses `log.extra`, which for some requests is the only record of their run and tasks."""
    log = reader.tables.log
    rows = reader.rows(sa.select(log.c.id, capped(log, "extra")).where(log.c.id.in_(event_ids))) if event_ids else []
    return {row.id: _facts_of(_request_fields(row.extra)) for row in rows}


def _request_fields(extra: str | None) -> dict[str, Any]:
    fields = plain_json(extra)
    if isinstance(fields, dict):
        return fields
    # Before 2.9 it is the text of a Python list of pairs, in which `map_index` and `rowid` can repeat.
    try:
        pairs = ast.literal_eval(extra or "[]")
        return {
            **dict(pairs),
            **{key: [value for name, value in pairs if name == key] for key in ("map_index", "rowid")},
        }
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return {}


def _ticked(row_id: Any) -> TaskRef | int | None:
    key = plain_json(row_id) if isinstance(row_id, str) else None
    if not isinstance(key, list):
        return key if isinstance(key, int) else None
    # The order of the key's columns differs between versions.
    names = [column.name for column in sa.inspect(TaskInstance).primary_key]
    kinds = sorted(type(each).__name__ for each in key)
    return Ref.task(**dict(zip(names, key))) if len(names) == 4 and kinds == ["int", "str", "str", "str"] else None


def _ticked_runs(fields: dict[str, Any]) -> Iterator[tuple[str | None, str, str | None]]:
    def objects(found: Any) -> list[dict[str, Any]]:
        return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []

    updates = (each.get("entities") for each in objects(fields.get("actions")) if each.get("action") == "update")
    for runs in (fields.get("dag_runs"), *updates):
        for run in objects(runs):
            yield run.get("dag_id"), str(run.get("dag_run_id")), _known_state(run.get("state"))


def _known_state(state: Any) -> str | None:
    return state if state in ("success", "failed", "skipped", "queued") else None


def _facts_of(fields: dict[str, Any]) -> RequestFacts:
    def is_true(*names: str) -> bool:
        return any(str(fields.get(name)).lower() == "true" for name in names)

    def listed(name: str) -> list[Any]:
        value = fields.get(name)
        return value if isinstance(value, list) else [] if value is None else [value]

    def index(value: Any) -> int | None:
        return int(value) if re.fullmatch(r"-?\d{1,10}", str(value)) else None

    run_id = fields.get("dag_run_id") or fields.get("run_id")
    tasks = [each if isinstance(each, list) else [each, None] for each in listed("task_ids") + listed("task_id")]
    return RequestFacts(
        run_id=str(run_id) if run_id else None,
        tasks=tuple((str(each[0]), index(each[1])) for each in tasks if len(each) == 2),
        map_indexes=tuple(each for each in map(index, listed("map_index")) if each is not None),
        state=_known_state(fields.get("new_state") or fields.get("state")),
        only_failed=is_true("only_failed") if "only_failed" in fields else None,
        upstream=is_true("upstream", "include_upstream"),
        downstream=is_true("downstream", "include_downstream"),
        ticked=tuple(filter(None, map(_ticked, listed("rowid")))),
        ticked_runs=tuple(_ticked_runs(fields)),
    )
