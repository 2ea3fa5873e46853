"""Which of Airflow's permissions guards each table."""

from __future__ import annotations

from typing import Iterable

from airflow_meta_plugin.core.viewer import Resource, Viewer

# The first prefix that fits decides. Any other table describes DAGs.
_RESOURCES_BY_PREFIX: dict[str, tuple[Resource, ...]] = {
    "alembic_version": (),
    "log_template": (Resource.DAGS,),
    "ab_role": (Resource.ROLES, Resource.USERS),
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
# Airflow's copies of cleaned or moved rows. The rest of the name holds the name of the original table.
_ARCHIVE_PREFIXES = ("_airflow_deleted__", "_airflow_moved__")


def resources_of(table: str) -> tuple[Resource, ...]:
    """The table's own resource first, then those of other things that its rows name. Empty if anybody may read it."""
    if table.startswith(_ARCHIVE_PREFIXES):
        return tuple(dict.fromkeys(each for part in table.split("__")[1:] for each in resources_of(part)))
    fitting = (resources for prefix, resources in _RESOURCES_BY_PREFIX.items() if table.startswith(prefix))
    return next(fitting, (Resource.DAGS,))


def needed_to_read(tables: Iterable[str]) -> tuple[Resource, ...]:
    """The permissions that a viewer needs to see rows of these tables: each table's own resource."""
    return tuple(dict.fromkeys(resource for table in tables for resource in resources_of(table)[:1]))


def may_measure(viewer: Viewer, table: str) -> bool:
    """A figure about a whole table, such as its row count, needs permission for all of its rows."""
    return all(viewer.scope(resource).everything for resource in resources_of(table))
