"""The order in which to look when something has not run."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Sequence

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.parameters import DAG_ID
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.db.lookup import find_dag
from airflow_meta_plugin.guide.entries import Term, glossary
from airflow_meta_plugin.queries.catalogue import QUERIES, may_run


@dataclass(frozen=True)
class TriageStep:
    question: Message
    look_for: Message
    tables: list[str]
    queries: list[str]
    # Those of `queries` that the viewer may not open, and those that can be narrowed to a DAG.
    not_permitted: Sequence[str] = ()
    by_dag: Sequence[str] = ()


@dataclass(frozen=True)
class Triage:
    dag_id: str | None
    steps: list[TriageStep]
    glossary: list[Term]
    states: list[Term]


_STEPS = (
    TriageStep(
        Message("Is the DAG loaded and unpaused?"),
        Message("A paused or inactive DAG gets no runs. Check when its next run is due."),
        ["dag"],
        ["dag_status"],
    ),
    TriageStep(
        Message("Was a run created, and did it start?"),
        Message("A run that stays `queued` usually waits for earlier runs, under `max_active_runs`."),
        ["dag_run"],
        ["recent_runs"],
    ),
    TriageStep(
        Message("Which task is the run waiting for?"),
        Message(
            "A task with no state is waiting for its upstream tasks. A `scheduled` task is waiting for a pool or a "
            "concurrency limit. A `queued` task is waiting for a worker."
        ),
        ["task_instance"],
        ["run_tasks", "failed_tasks", "queued_tasks", "long_running_tasks"],
    ),
    TriageStep(
        Message("What happened to that task?"),
        Message("Look for failed tries, a sensor that keeps being rescheduled, or an XCom that is missing or huge."),
        ["task_fail", "task_instance_history", "task_reschedule", "xcom"],
        ["failure_ranking", "sensor_reschedules", "largest_xcoms"],
    ),
    TriageStep(
        Message("Is the scheduler running?"),
        Message("If the scheduler has no recent heartbeat, no run or task starts."),
        ["job"],
        ["job_heartbeats"],
    ),
    TriageStep(
        Message("Did somebody change something, or did a file break?"),
        Message("See who paused, cleared or marked something, and whether the DAG file still imports."),
        ["log", "import_error"],
        ["event_log", "import_errors"],
    ),
    TriageStep(
        Message("Do the task's connections, variables and pool exist?"),
        Message("Look for a connection or variable that is missing or misspelled, or a pool with no open slot."),
        ["connection", "variable", "slot_pool"],
        ["connections", "variables", "pools"],
    ),
)


# Airflow's processes belong to no DAG, so that filter would hide them.
_NOT_BY_DAG = ("job_heartbeats",)


def triage(request: RequestContext, dag_id: str | None) -> Triage:
    with request.db.read() as reader:
        present = reader.schema.table_names()
        dag_id = dag_id and find_dag(reader, request.viewer.require(Resource.DAGS), dag_id)
    steps = [
        replace(
            step,
            tables=[table for table in step.tables if table in present],
            not_permitted=[name for name in step.queries if not may_run(request.viewer, QUERIES[name])],
            by_dag=[name for name in step.queries if DAG_ID in QUERIES[name].parameters and name not in _NOT_BY_DAG],
        )
        for step in _STEPS
    ]
    return Triage(dag_id, steps, glossary()["terms"], glossary()["states"])
