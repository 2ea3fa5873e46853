"""Where Airflow's own pages are, below its base URL."""

from __future__ import annotations

from datetime import datetime, timedelta
from functools import lru_cache
from typing import Mapping
from urllib.parse import quote, urlsplit

from airflow.configuration import conf

from airflow_meta_plugin.core.refs import UNMAPPED, Ref
from airflow_meta_plugin.core.times import is_plausible
from airflow_meta_plugin.db.release.installed import BEHAVIOUR, RELEASE

_LISTS = {
    # The path on Airflow 2, and on Airflow 3.
    "pool": ("/pool/list/", "/pools"),
    "connection": ("/connection/list/", "/connections"),
    "variable": ("/variable/list/", "/variables"),
}


def airflow_url(path: str = "") -> str:
    """With Airflow's `base_url` in front, as in its own alerts. On Airflow 3 that may be empty."""
    base = urlsplit(conf.get("api" if BEHAVIOUR.react_ui else "webserver", "base_url", fallback="") or "")
    return base._replace(netloc=base.netloc.rpartition("@")[2]).geturl().rstrip("/") + path


def airflow_path(ref: Ref, logical_date: datetime | None = None, *, log: bool = False) -> str | None:
    """Airflow's page for a thing, or for a task's log. Airflow 2's grid needs the date to find an old run."""
    if ref.kind in _LISTS:
        return _LISTS[ref.kind][BEHAVIOUR.react_ui]
    if ref.dag_id is None:
        return None
    map_index = None if ref.map_index == UNMAPPED else ref.map_index
    if BEHAVIOUR.react_ui:
        # Without a map index the task may be mapped, and so have no page of its own. Link to the run instead.
        task_id = None if ref.map_index is None else ref.task_id
        parts = {"dags": ref.dag_id, "runs": ref.run_id, "tasks": task_id, "mapped": map_index}
        return "".join(f"/{part}/{_quoted(value)}" for part, value in parts.items() if value is not None)
    if log and logical_date:
        query = {"dag_id": ref.dag_id, "task_id": ref.task_id, "execution_date": logical_date.isoformat()}
        return _with_query("/log", {**query, "map_index": map_index})
    return _with_query(
        f"/dags/{_quoted(ref.dag_id)}/grid",
        {
            "dag_run_id": ref.run_id,
            "task_id": ref.task_id,
            "map_index": map_index,
            "base_date": _second_after(logical_date) if logical_date and is_plausible(logical_date) else None,
            "tab": "logs" if log else None,
        },
    )


def pool_form(pool_id: int | None) -> str:
    """Where to edit that pool, or to create one. Airflow 3's forms have no address of their own."""
    if BEHAVIOUR.react_ui:
        return "/pools"
    return "/pool/add" if pool_id is None else f"/pool/edit/{pool_id}"


def trigger_form(dag: Ref, logical_date: datetime | None) -> str | None:
    """Airflow 2's own button starts a run dated now, without showing this form."""
    date = logical_date.isoformat() if logical_date else None
    if BEHAVIOUR.react_ui:
        return airflow_path(dag)
    if RELEASE >= (2, 7):
        return _with_query(f"/dags/{_quoted(dag.dag_id)}/trigger", {"execution_date": date})
    return _with_query("/trigger", {"dag_id": dag.dag_id, "execution_date": date})


def list_of_runs(run: Ref) -> str | None:
    """Airflow 2's list, with just this run in it. Only there can a person set a run to `running`."""
    only = {"_flt_3_dag_id": run.dag_id, "_flt_3_run_id": run.run_id}
    return None if BEHAVIOUR.react_ui else _with_query("/dagrun/list/", only)


def audit_log(dag: Ref) -> str:
    """On Airflow 2, the backfill commands that were run for this DAG."""
    return _with_query("/log/list/", {"_flt_3_dag_id": dag.dag_id, "_flt_3_event": "cli_dag_backfill"})


def _second_after(logical_date: datetime) -> str:
    return (logical_date.replace(microsecond=0) + timedelta(seconds=1)).isoformat()


def _with_query(path: str, query: Mapping[str, object]) -> str:
    encoded = query_string(**query)
    return f"{path}?{encoded}" if encoded else path


def query_string(**ids: object) -> str:
    """A URL query string, without the parameters that are None."""
    return "&".join([f"{name}={_quoted(value)}" for name, value in ids.items() if value is not None])


# Cached, since a page repeats the same few ids in hundreds of links.
@lru_cache(maxsize=4096)
def _quoted(value: object) -> str:
    return quote(str(value), safe="", errors="replace")
