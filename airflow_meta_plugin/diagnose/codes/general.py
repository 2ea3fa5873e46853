"""Reason codes of Airflow's own processes, and of states that nothing holds up."""

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.diagnose.codes.declaration import (
    CLEARS,
    FINE,
    NEEDS_ACTION,
    NOTHING_TO_DO,
    UNKNOWN,
    ReasonCode,
)

COMPONENTS = (
    ReasonCode(
        "scheduler_down",
        NEEDS_ACTION,
        Message("No scheduler is alive, so nothing starts."),
        Message("Read the end of the scheduler's log. Then restart the service that runs `airflow scheduler`."),
    ),
    ReasonCode(
        "scheduler_stalled",
        NEEDS_ACTION,
        Message("A scheduler has a heartbeat, but has stopped scheduling, so nothing starts."),
        Message(
            "Run the check `blocking_locks` first, since a scheduler skips rows that another session has locked. If "
            "that check passes, read the scheduler's log and restart the scheduler."
        ),
    ),
    ReasonCode(
        "dag_processor_down",
        NEEDS_ACTION,
        Message("No DAG processor is alive, so new and changed DAG files are not read."),
        Message("Read the end of the DAG processor's log. Then restart the service that runs `airflow dag-processor`."),
    ),
    ReasonCode(
        "triggerer_down",
        NEEDS_ACTION,
        Message("No triggerer is alive, so deferred tasks are not resumed."),
        Message("Read the end of the triggerer's log. Then restart the service that runs `airflow triggerer`."),
    ),
)

PLAIN = (
    ReasonCode(
        "starting",
        CLEARS,
        Message("The task was handed to the executor a moment ago, or is being restarted."),
        NOTHING_TO_DO,
    ),
    ReasonCode("running", FINE, Message("It is running."), NOTHING_TO_DO),
    ReasonCode("succeeded", FINE, Message("It succeeded."), NOTHING_TO_DO),
    ReasonCode(
        "skipped",
        FINE,
        Message("The task skipped itself, had nothing to map over, or was marked as skipped."),
        NOTHING_TO_DO,
    ),
    ReasonCode(
        "task_failed",
        NEEDS_ACTION,
        Message("The task failed, and will not be retried."),
        Message("Read its log and repair the cause. Then clear it together with its downstream tasks."),
    ),
    ReasonCode(
        "unexplained",
        UNKNOWN,
        Message("No pool, limit or dependency is holding it back. The summary lists what was checked."),
        Message("Look again in a minute. If nothing has moved, search the scheduler's log for its id."),
    ),
)
