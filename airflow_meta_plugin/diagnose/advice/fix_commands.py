"""Commands for the installed Airflow that an operator may choose to run. The plugin runs none of them."""

from __future__ import annotations

import re
from datetime import datetime
from typing import Iterable

from airflow_meta_plugin.core.messages import Code
from airflow_meta_plugin.db.release.installed import RELEASE

DEFAULT_POOL, _DEFAULT_POOL_SLOTS = "default_pool", 128


def _airflow(*words: str, operands: Iterable[object] = ()) -> Code:
    given = [str(each) for each in operands]
    # An id may begin with a dash.
    separator = ["--"] if any(each.startswith("-") for each in given) else []
    return Code.command("airflow", *words, *separator, *given)


def unpause(dag_id: str) -> Code:
    return _airflow("dags", "unpause", operands=[dag_id])


def trigger(dag_id: str, logical_date: datetime | None = None) -> Code:
    option = "--logical-date" if RELEASE >= (3,) else "--exec-date"
    return _airflow("dags", "trigger", *([option, logical_date.isoformat()] if logical_date else []), operands=[dag_id])


def slots_to_give(pool: str, needed: int) -> int:
    """For a pool that is missing or too small. The default pool gets its usual size back."""
    return max(needed, _DEFAULT_POOL_SLOTS if pool == DEFAULT_POOL else 1)


def set_pool(name: str, slots: int, description: str | None, include_deferred: bool, team: str | None = None) -> Code:
    """The command overwrites every field, so it repeats those that should stay."""
    options = ["--include-deferred"] if include_deferred else []
    options += [f"--team-name={team}"] if team else []
    return _airflow("pools", "set", *options, operands=[name, slots, description or ""])


def clear_failed(dag_id: str, task_id: str, logical_date: datetime | None, all_task_ids: Iterable[str]) -> Code | None:
    """Clears a failed task and those that failed after it, in one run. None if no command selects just these."""
    if logical_date is None:
        return None
    if RELEASE < (3,):
        pattern = f"^{re.escape(task_id)}$"
    elif task_id.startswith("-") or any(task_id in other and other != task_id for other in all_task_ids):
        # Airflow 3 takes the option for a part of an id, despite its name.
        return None
    else:
        pattern = task_id
    dates = ("--start-date", logical_date.isoformat(), "--end-date", logical_date.isoformat())
    options = ("--task-regex", pattern, *dates, "--downstream", "--only-failed")
    return _airflow("tasks", "clear", *options, operands=[dag_id])


def resume_backfill(dag_id: str, logical_date: datetime) -> Code:
    date = logical_date.isoformat()
    return _airflow("dags", "backfill", "--start-date", date, "--end-date", date, operands=[dag_id])


def start(component: str) -> Code:
    return _airflow(component.replace("_", "-"))


def list_import_errors() -> Code:
    return _airflow("dags", "list-import-errors")
