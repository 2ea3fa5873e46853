"""A log's path below the log folder, from the configured template. A stored template is never used."""

from __future__ import annotations

from datetime import datetime
from functools import lru_cache
from types import SimpleNamespace

import jinja2

from airflow_meta_plugin.core.refs import UNMAPPED
from airflow_meta_plugin.sources.logs.tails import FailedTry, LogRefused


def log_path(template: str, wanted: FailedTry) -> str:
    try:
        path = _render(template, wanted)
    except Exception as error:
        raise LogRefused("log_filename_template needs more than a try's ids and dates") from error
    parts = [part for part in path.split("/") if part not in ("", ".")]
    # Even inside the log folder, `..` in a run id could lead to another DAG's log.
    if not parts or ".." in parts or "\0" in path:
        raise LogRefused("the path leaves the task's own folder")
    return "/".join(parts)


def _render(template: str, wanted: FailedTry) -> str:
    """Offers the names that Airflow's reader does."""
    task, date = wanted.task, wanted.logical_date
    ids = {"dag_id": task.dag_id, "run_id": task.run_id, "task_id": task.task_id, "try_number": wanted.try_number}
    if "{{" not in template:
        return template.format(
            **ids,
            execution_date=_iso(date),
            logical_date=_iso(date),
            data_interval_start=_iso(wanted.data_interval_start),
            data_interval_end=_iso(wanted.data_interval_end),
        )
    index = UNMAPPED if task.map_index is None else task.map_index
    ti = SimpleNamespace(**ids, map_index=index, execution_date=date, logical_date=date, hostname=wanted.host)
    return _compiled(template).render(ti=ti, ts=_iso(date), try_number=wanted.try_number)


def _iso(time: datetime | None) -> str:
    return time.isoformat() if time else ""


@lru_cache(maxsize=4)
def _compiled(template: str) -> jinja2.Template:
    environment = jinja2.Environment(undefined=jinja2.StrictUndefined)
    # Copied at each rendering, which would take most of its time.
    environment.globals.clear()
    return environment.from_string(template)
