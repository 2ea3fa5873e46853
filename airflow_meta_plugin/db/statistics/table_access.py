"""Who may see figures about a whole table, such as its row count."""

from __future__ import annotations

from airflow_meta_plugin.core.viewer import Resource, Viewer

# The first prefix that fits decides.
_KINDS_BY_PREFIX: dict[str, tuple[Resource, ...]] = {
    "alembic_version": (),
    "log_template": (Resource.DAGS,),
    "ab_": (Resource.USERS, Resource.ROLES),
    "session": (Resource.USERS,),
    "revoked_token": (Resource.USERS,),
    "users": (Resource.USERS,),
    "connection": (Resource.CONNECTIONS,),
    "variable": (Resource.VARIABLES,),
    "slot_pool": (Resource.POOLS,),
    "xcom": (Resource.XCOMS,),
    "_xcom": (Resource.XCOMS,),
    "log": (Resource.EVENTS,),
    "import_error": (Resource.IMPORT_ERRORS,),
    "job": (Resource.JOBS, Resource.DAGS),
    "trigger": (Resource.TRIGGERS, Resource.DAGS),
    "sla_miss": (Resource.SLA_MISSES,),
    "task_reschedule": (Resource.RESCHEDULES,),
    "task_": (Resource.TASKS,),
    "rendered_": (Resource.TASKS,),
    "hitl_": (Resource.TASKS,),
    "sensor_": (Resource.TASKS,),
    "dag_run": (Resource.RUNS,),
    "dagrun_": (Resource.RUNS,),
    "backfill": (Resource.RUNS,),
    "deadline": (Resource.RUNS,),
    "asset": (Resource.ASSETS, Resource.DAGS),
    "dataset": (Resource.ASSETS, Resource.DAGS),
}
_ARCHIVE_PREFIXES = ("_airflow_deleted__", "_airflow_moved__")


def may_measure(viewer: Viewer, table: str) -> bool:
    """A figure about all rows needs permission for all rows."""
    if table.startswith(_ARCHIVE_PREFIXES):
        kinds = tuple(kind for part in table.split("__")[1:] for kind in _kinds_of(part))
    else:
        kinds = _kinds_of(table)
    return all(viewer.scope(kind).everything for kind in kinds)


def _kinds_of(table: str) -> tuple[Resource, ...]:
    return next((kinds for prefix, kinds in _KINDS_BY_PREFIX.items() if table.startswith(prefix)), (Resource.DAGS,))
