"""The order in which to look when something has not run."""

from __future__ import annotations

from dataclasses import dataclass, replace

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.guide.entries import Term, glossary


@dataclass(frozen=True)
class TriageStep:
    question: Message
    look_for: Message
    tables: list[str]
    queries: list[str]


@dataclass(frozen=True)
class Triage:
    steps: list[TriageStep]
    glossary: list[Term]
    states: list[Term]


_STEPS = (
    TriageStep(
        Message("Does Airflow know the DAG, and may it run?"),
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
        Message("Which task is holding the run?"),
        Message("No state waits for upstream tasks, `scheduled` for a pool or a limit, and `queued` for a worker."),
        ["task_instance"],
        ["run_tasks", "failed_tasks", "queued_tasks", "long_running_tasks"],
    ),
    TriageStep(
        Message("What has that task been through?"),
        Message("Tries that failed, a sensor that keeps rescheduling, or an XCom that is missing or huge."),
        ["task_fail", "task_instance_history", "task_reschedule", "xcom"],
        ["failure_ranking", "sensor_reschedules", "largest_xcoms"],
    ),
    TriageStep(
        Message("Are Airflow's own processes alive?"),
        Message("Without a fresh scheduler heartbeat, nothing moves at all."),
        ["job"],
        ["job_heartbeats"],
    ),
    TriageStep(
        Message("Did somebody change something, or did a file break?"),
        Message("A pause, a clear or a mark by a person; a DAG file that no longer imports."),
        ["log", "import_error"],
        ["event_log", "import_errors"],
    ),
    TriageStep(
        Message("Is what the task needs there?"),
        Message("A connection or variable that is missing or misspelled, or a pool with no open slot."),
        ["connection", "variable", "slot_pool"],
        ["connections", "variables", "pools"],
    ),
)


def triage(request: RequestContext) -> Triage:
    with request.db.read() as reader:
        present = reader.schema.table_names()
    steps = [replace(step, tables=[table for table in step.tables if table in present]) for step in _STEPS]
    return Triage(steps, glossary()["terms"], glossary()["states"])
