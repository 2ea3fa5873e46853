"""Commands for the installed Airflow that an operator may choose to run. The plugin runs none of them.

Each is run against a real scheduler in `tests/live/`, and a test fails for one that is not.
"""

from __future__ import annotations

import re
from datetime import datetime
from typing import Iterable, Sequence

from airflow_meta_plugin.core.messages import Code
from airflow_meta_plugin.db.release.commands import COMMANDS

# What "Set state to 'running'" does in Airflow 2's list of runs. No `airflow` command does it.
_START_RUN = (
    "import sys; from datetime import datetime, timezone; from airflow.models import DagRun; "
    "from airflow.settings import Session; db = Session(); "
    'db.query(DagRun).filter_by(dag_id=sys.argv[1], run_id=sys.argv[2], state="queued")'
    '.update({"state": "running", "start_date": datetime.now(timezone.utc)}); db.commit()'
)
_TRIGGER_EXACTLY = (
    "import sys; from airflow.api.common.trigger_dag import trigger_dag; from airflow.utils.timezone import parse; "
    "trigger_dag(sys.argv[1], execution_date=parse(sys.argv[2]), replace_microseconds=False)"
)


def _airflow(*words: str, operands: Iterable[object] = ()) -> Code:
    given = [str(each) for each in operands]
    # An id may begin with a dash.
    separator = ["--"] if any(each.startswith("-") for each in given) else []
    return Code.command("airflow", *words, *separator, *given)


def _option(name: str, value: str) -> list[str]:
    return [f"{name}={value}"] if value.startswith("-") else [name, value]


def unpause(dag_id: str) -> Code:
    return _airflow("dags", "unpause", operands=[dag_id])


def trigger(dag_id: str, logical_date: datetime | None = None) -> Code:
    options = [COMMANDS.date_option, logical_date.isoformat()] if logical_date else []
    # Left to itself, the command drops the microseconds, and a sensor wants the very date.
    if logical_date and logical_date.microsecond:
        if not COMMANDS.can_keep_microseconds:
            return Code.command("python", "-c", _TRIGGER_EXACTLY, dag_id, logical_date.isoformat())
        options.append("--no-replace-microseconds")
    return _airflow("dags", "trigger", *options, operands=[dag_id])


def set_pool(name: str, slots: int, description: str | None, include_deferred: bool, team: str | None = None) -> Code:
    """The command overwrites every field, so it repeats those that should stay."""
    options = ["--include-deferred"] if include_deferred else []
    options += [f"--team-name={team}"] if team else []
    return _airflow("pools", "set", *options, operands=[name, slots, description or ""])


def clear_tasks(dag_id: str, task_ids: Sequence[str], date: datetime, *options: str) -> Code:
    """Clears them and their downstream tasks in the run of that date. Airflow 3 takes one id, as a part of any id."""
    pattern = task_ids[0]
    if COMMANDS.clears_by_regex:
        pattern = "|".join(f"^{re.escape(each)}$" for each in task_ids)
    dates = ("--start-date", date.isoformat(), "--end-date", date.isoformat())
    chosen = (*_option("--task-regex", pattern), *dates, "--downstream", *options)
    # A prompt would swallow the next line of a pasted script.
    return _airflow("tasks", "clear", *chosen, "--yes", operands=[dag_id])


def clear_failed_in_run(dag_id: str, run_id: str) -> Code:
    return _airflow("dags", "clear", *_option("--run-id", run_id), "--only-failed", "--yes", operands=[dag_id])


def start_run(dag_id: str, run_id: str) -> Code:
    """Starts a queued run, whatever `max_active_runs` says. It leaves a run in any other state alone."""
    return Code.command("python", "-c", _START_RUN, dag_id, run_id)
