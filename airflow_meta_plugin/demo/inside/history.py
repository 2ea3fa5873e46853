"""Gives `sales_mart` ten days of runs. Real ones would take that long, so their times are made up."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Callable, Mapping

import sqlalchemy as sa
from airflow.models import DagRun, TaskInstance
from airflow.utils.session import create_session

from airflow_meta_plugin.demo.inside.airflow_cli import airflow

_DAYS = 10
# By days ago: for how many minutes an export held the pool, and how many more than usual `merge` took.
_DELAYS = {4: (14, 0), 1: (25, 9)}
_MINUTE, _SECOND = timedelta(minutes=1), timedelta(seconds=1)


def stage_history(today: datetime, trigger: Callable[[str, datetime], str]) -> None:
    """`trigger` creates a run, and gives its id."""
    airflow("pools", "set", "reporting", "1", "One heavy query at a time")
    for days_ago in range(_DAYS, 0, -1):
        due = today - timedelta(days=days_ago, hours=-2)
        run_id, (held, slower) = trigger("sales_mart", due), _DELAYS.get(days_ago, (0, 0))
        noise = days_ago * 7 % 5 * 9 * _SECOND
        _ran("sales_mart", run_id, "extract_stores", due, 3 * _MINUTE)
        ready = _ran("sales_mart", run_id, "extract_shop", due, 5 * _MINUTE + noise)
        if held:
            export = trigger("bulk_export", due)
            ready = _ran("bulk_export", export, "dump", due, ready - due + held * _MINUTE)
            _ended("bulk_export", export, due, ready)
        merged = _ran("sales_mart", run_id, "merge", ready, (8 + slower) * _MINUTE - noise / 2)
        _ended("sales_mart", run_id, due, _ran("sales_mart", run_id, "publish", merged, 2 * _MINUTE))


def _ran(dag_id: str, run_id: str, task_id: str, ready: datetime, length: timedelta) -> datetime:
    start = ready + 6 * _SECOND
    times = {"queued_dttm": ready + 2 * _SECOND, "start_date": start, "end_date": start + length}
    ids = {"dag_id": dag_id, "run_id": run_id, "task_id": task_id}
    _succeed(TaskInstance.__table__, ids, {**times, "duration": length.total_seconds(), "try_number": 1})
    return start + length


def _ended(dag_id: str, run_id: str, due: datetime, last_task: datetime) -> None:
    times = {"run_after": due, "queued_at": due, "start_date": due + _SECOND, "end_date": last_task + _SECOND}
    _succeed(DagRun.__table__, {"dag_id": dag_id, "run_id": run_id}, times)


def _succeed(table: sa.Table, ids: dict[str, str], values: Mapping[str, object]) -> None:
    present = {name: value for name, value in values.items() if name in table.c}
    with create_session() as session:
        session.execute(table.update().filter_by(**ids).values(state="success", **present))
