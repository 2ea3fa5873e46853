"""What tasks wait for: a branch's choice, a child run's id, a sensor's target and its dates."""

from __future__ import annotations

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from typing import Any, Collection

import sqlalchemy as sa
from airflow.exceptions import AirflowException
from airflow.models.crypto import get_fernet
from cryptography.fernet import InvalidToken

from airflow_meta_plugin.core.states import FINISHED, UNFINISHED
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.payloads.capped import capped, plain_json, storable
from airflow_meta_plugin.db.sql.reuse import built_once, given_list

_TRIGGERS_WITH_DATES = (
    ".external_task.WorkflowTrigger",
    ".external_task.TaskStateTrigger",
    ".DagStateTrigger",
    ".DateTimeTrigger",
)
_LONGEST_POLL = timedelta(days=7)


@dataclass(frozen=True)
class BranchChoice:
    followed: frozenset[str] | None
    skipped: frozenset[str]

    def skips(self, task_id: str, *, is_child: bool) -> bool:
        """`followed` lists only direct children, while `skipped` may list any descendant."""
        return task_id in self.skipped or (is_child and self.followed is not None and task_id not in self.followed)


@dataclass
class Decisions:
    """What the tasks of one run decided, by task id and map index."""

    branches: dict[tuple[str, int], BranchChoice] = field(default_factory=dict)
    child_runs: dict[tuple[str, int], str] = field(default_factory=dict)


def decisions(reader: Reader, run_keys: Collection[int]) -> dict[int, Decisions]:
    """By `dag_run.id`, for the runs that have any."""
    rows = reader.rows(_deciding_xcoms(reader), runs=list(run_keys))
    found: dict[int, Decisions] = defaultdict(Decisions)
    for run_key, task_id, map_index, key, stored in rows:
        value = plain_json(stored)
        # Airflow 3 stores some values as the text of their JSON.
        if isinstance(value, str) and value.startswith(('"', "{")):
            value = plain_json(value) or value
        if key == "trigger_run_id" and isinstance(value, str):
            found[run_key].child_runs[task_id, map_index] = _as_run_id(value, reader.dialect)
        elif key == "skipmixin_key" and isinstance(value, dict) and value.keys() & {"followed", "skipped"}:
            followed = _ids(value["followed"]) if "followed" in value else None
            found[run_key].branches[task_id, map_index] = BranchChoice(followed, _ids(value.get("skipped")))
    return dict(found)


@built_once
def _deciding_xcoms(reader: Reader) -> Any:
    xcom = reader.tables.xcom
    return sa.select(xcom.c.dag_run_id, xcom.c.task_id, xcom.c.map_index, xcom.c.key, capped(xcom, "value")).where(
        xcom.c.dag_run_id.in_(given_list("runs")), xcom.c.key.in_(["skipmixin_key", "trigger_run_id"])
    )


def _as_run_id(text: str, dialect: str) -> str:
    # MySQL keeps ids in three bytes a character, and refuses to compare one with an emoji.
    return storable(re.sub(r"[^\x00-\uffff]", "\x00", text) if dialect == "mysql" else text)


def _ids(listed: Any) -> frozenset[str]:
    return frozenset(each for each in listed if isinstance(each, str)) if isinstance(listed, list) else frozenset()


@dataclass(frozen=True)
class Awaited:
    logical_dates: tuple[datetime, ...]
    allowed_states: tuple[str, ...]
    # When a time trigger fires.
    moment: datetime | None
    # How long the trigger sleeps between polls.
    interval: timedelta


def awaited_by_triggers(reader: Reader) -> dict[int, Awaited]:
    """By trigger id, for Airflow's own triggers that wait for another DAG or for a time."""
    trigger = reader.tables.trigger
    known = sa.or_(*(trigger.c.classpath.endswith(name, autoescape=True) for name in _TRIGGERS_WITH_DATES))
    rows = reader.rows(sa.select(trigger.c.id, capped(trigger, "kwargs")).where(known))
    found = {}
    for trigger_id, stored in rows:
        with suppress(AirflowException, InvalidToken, ValueError, TypeError, AttributeError, OverflowError, OSError):
            found[trigger_id] = _awaited(stored)
    return found


def _awaited(stored: str) -> Awaited:
    arguments = _unwrapped(plain_json(stored if stored.startswith("{") else get_fernet().decrypt(stored.encode())))
    dates = _unwrapped(arguments.get("logical_dates") or arguments.get("execution_dates")) or ()
    states = _unwrapped(arguments.get("allowed_states") or arguments.get("states")) or ()
    return Awaited(
        tuple(_time(each) for each in dates),
        tuple(state for state in map(_unwrapped, states) if state in (*FINISHED, *UNFINISHED)),
        _time(arguments["moment"]) if "moment" in arguments else None,
        min(timedelta(seconds=arguments.get("poke_interval") or arguments.get("poll_interval") or 0), _LONGEST_POLL),
    )


def _unwrapped(value: Any) -> Any:
    """The value inside the type wrapper that each of Airflow's two serializers adds."""
    return value.get("__var", value.get("__data__", value)) if isinstance(value, dict) else value


def _time(value: Any) -> datetime:
    bare = _unwrapped(value)
    return datetime.fromtimestamp(bare.get("timestamp", "") if isinstance(bare, dict) else bare, timezone.utc)
