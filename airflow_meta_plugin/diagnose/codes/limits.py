"""Reason codes of scheduled tasks that a pool or a limit holds back."""

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.diagnose.codes.declaration import (
    CLEARS,
    NEEDS_ACTION,
    ReasonCode,
)

LIMITS = (
    ReasonCode(
        "pool_missing",
        NEEDS_ACTION,
        Message("The task's pool does not exist, or belongs to another team."),
        Message("Create the pool, or correct the task's `pool`."),
    ),
    ReasonCode(
        "pool_closed",
        NEEDS_ACTION,
        Message("The task's pool has no slots."),
        Message("Ask why the pool was set to 0 slots, then raise its slots."),
    ),
    ReasonCode(
        "pool_too_small",
        NEEDS_ACTION,
        Message("The task needs more slots than its pool has in total."),
        Message("Enlarge the pool, or lower the task's `pool_slots`."),
    ),
    ReasonCode(
        "pool_full",
        None,
        Message("The task's pool has too few free slots."),
        Message("Wait for the tasks that hold its slots, or enlarge the pool."),
        notable=True,
    ),
    ReasonCode(
        "max_active_tasks",
        None,
        Message("As many tasks are active as the DAG allows; on Airflow 3, in one run."),
        Message("Wait for the active tasks, or raise the DAG's `max_active_tasks`."),
        notable=True,
    ),
    ReasonCode(
        "max_active_tis_per_dag",
        None,
        Message("The task has reached its limit of active instances across all runs."),
        Message("Wait for them, or raise the task's `max_active_tis_per_dag`."),
        notable=True,
    ),
    ReasonCode(
        "max_active_tis_per_dagrun",
        None,
        Message("The task has reached its limit of active instances in this run."),
        Message("Wait for them, or raise the task's `max_active_tis_per_dagrun`."),
        notable=True,
    ),
    ReasonCode(
        "parallelism",
        None,
        Message("Every scheduler's executor holds as many tasks as `[core] parallelism` allows."),
        Message("Wait for the active tasks, or raise `[core] parallelism` and restart the scheduler."),
        notable=True,
    ),
    ReasonCode(
        "waiting_turn",
        CLEARS,
        Message("No limit is reached right now, but other tasks or runs are ahead in line."),
        Message("It starts by itself in its turn. A higher `priority_weight` moves a task up the line."),
        notable=True,
    ),
    ReasonCode(
        "starved",
        None,
        Message("Blocked tasks of higher priority fill each batch that the scheduler looks at."),
        Message("Raise this task's `priority_weight`, or `[scheduler] max_tis_per_query`."),
        notable=True,
    ),
    ReasonCode(
        "executor_unknown",
        NEEDS_ACTION,
        Message("The task asks for an executor that is not configured."),
        Message("Add the executor to `[core] executor`, or correct the task's `executor`."),
    ),
)
