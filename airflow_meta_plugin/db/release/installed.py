"""What the installed Airflow does differently from other versions, where no table or column shows it."""

from __future__ import annotations

from dataclasses import dataclass

import airflow
from packaging.version import Version

from airflow_meta_plugin.core.supported import SUPPORTED_RANGE, is_supported

VERSION: str = airflow.__version__
# Managed builds add a suffix, such as +composer.
RELEASE = (*Version(VERSION).release, 0, 0)[:3]
SUPPORTED = is_supported(RELEASE)
UNSUPPORTED_NOTICE = f"airflow-meta-plugin is off: it supports Airflow {SUPPORTED_RANGE}, but this is {VERSION}."


@dataclass(frozen=True)
class Behaviour:
    # The UI is a React app on FastAPI, rather than Flask-AppBuilder.
    react_ui: bool
    # Before this, Flask-AppBuilder's security manager says who may read what.
    auth_manager_decides: bool
    # Before this, try_number rises when a try starts, and drops again while it is rescheduled or deferred.
    numbers_tries_when_scheduled: bool
    # On MySQL, try_number rises at each poke of a rescheduled sensor: the scheduler's UPDATE tests the state after
    # setting it, and MySQL shows it the new value.
    mysql_numbers_each_poke: bool
    # Before this, only clearing a task deletes its reschedules.
    retry_deletes_reschedules: bool
    # Before this, a logged REST request without `dry_run` was a dry run.
    logs_only_real_requests: bool
    # Before this, the scheduler leaves a queued task alone for ever.
    requeues_stuck_tasks: bool
    # The DAG processor is always a process of its own, with settings of its own.
    separate_dag_processor: bool
    # Before this, a standalone DAG processor has no row in `job`.
    dag_processor_is_a_job: bool
    task_heartbeat_setting: str
    # Before this, a task's heartbeat is that of its row in `job`.
    tasks_have_heartbeats: bool
    # Before this, `dag.is_stale` is `is_active`, assets are datasets, and the logical date is the execution date.
    uses_new_names: bool
    # Airflow 3 still stores a task's `sla`, and ignores it.
    checks_slas: bool


BEHAVIOUR = Behaviour(
    react_ui=RELEASE >= (3,),
    auth_manager_decides=RELEASE >= (2, 8),
    numbers_tries_when_scheduled=RELEASE >= (2, 10),
    mysql_numbers_each_poke=(2, 10) <= RELEASE < (3, 2),
    retry_deletes_reschedules=RELEASE >= (3,),
    logs_only_real_requests=RELEASE >= (3,),
    requeues_stuck_tasks=RELEASE >= (2, 6),
    separate_dag_processor=RELEASE >= (3,),
    dag_processor_is_a_job=RELEASE >= (2, 5, 3),
    task_heartbeat_setting="task_instance_heartbeat_timeout" if RELEASE >= (3,) else "scheduler_zombie_task_threshold",
    tasks_have_heartbeats=RELEASE >= (3,),
    uses_new_names=RELEASE >= (3,),
    checks_slas=RELEASE < (3,),
)
