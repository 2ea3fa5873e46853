"""Reason codes of tasks that wait for their turn or for something else, or are lost."""

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.diagnose.codes.declaration import (
    CLEARS,
    FINE,
    NEEDS_ACTION,
    SEE_CULPRIT,
    UNKNOWN,
    ReasonCode,
)

ORDER = (
    ReasonCode(
        "run_finished",
        NEEDS_ACTION,
        Message("The task was left unfinished in a run that has ended, so it will never start."),
        Message("Clear the task on its page in Airflow. That reopens the run."),
    ),
    ReasonCode("upstream_pending", None, Message("The task's trigger rule waits for upstream tasks."), SEE_CULPRIT),
    ReasonCode(
        "upstream_failed",
        NEEDS_ACTION,
        Message("The task cannot run, because of how its upstream tasks ended."),
        Message("Repair the task that failed, then clear it together with its downstream tasks."),
    ),
    ReasonCode(
        "upstream_skipped",
        FINE,
        Message("The task's trigger rule skips it, given how its upstream tasks ended."),
        Message("To run the task in this case, set the `trigger_rule` that the diagnosis names."),
    ),
    ReasonCode(
        "skipped_by_branch",
        FINE,
        Message("A branch or a short circuit chose not to run the task."),
        Message("The diagnosis names the branching task, and what would make it run this task."),
    ),
    ReasonCode(
        "depends_on_past",
        None,
        Message("The same task has not yet succeeded in the previous run (`depends_on_past`)."),
        Message("It starts once the same task has succeeded in the previous run."),
    ),
    ReasonCode(
        "wait_for_downstream",
        None,
        Message("The task waits for its direct downstream tasks in the previous run."),
        Message("It starts once those tasks have succeeded in the previous run."),
    ),
    ReasonCode(
        "retry_delay",
        CLEARS,
        Message("A try failed, and the next one waits for the retry delay."),
        Message("Read the failed try's log. To retry at once, clear the task."),
    ),
)

WAITS = (
    ReasonCode(
        "sensor_waiting",
        CLEARS,
        Message("A sensor has not yet seen what it waits for."),
        Message("The sensor's log says what it is waiting for. The sensor ends when that happens, or at its timeout."),
    ),
    ReasonCode(
        "deferred",
        CLEARS,
        Message("The task has handed its wait to the triggerer."),
        Message("It continues by itself when its trigger fires. Its log says what it waits for."),
    ),
    ReasonCode(
        "trigger_stalled",
        NEEDS_ACTION,
        Message("What a deferred task waits for has happened, but its trigger has not fired."),
        Message("Read the triggerer's log, and restart the triggerer."),
    ),
    ReasonCode(
        "awaiting_input",
        NEEDS_ACTION,
        Message("The task waits for a person's answer."),
        Message("Answer it in Airflow, under Browse, Required Actions."),
    ),
    ReasonCode(
        "external_pending",
        None,
        Message("A sensor waits for a task or run of another DAG that has not finished."),
        SEE_CULPRIT,
    ),
    ReasonCode(
        "external_failed",
        NEEDS_ACTION,
        Message("What a sensor waits for has ended in a state that the sensor does not accept."),
        Message(
            "Fix and rerun the task or run that it watches. The sensor then passes. To fail early next time, set "
            '`failed_states=["failed"]` on it. To accept a skip, add `"skipped"` to its `allowed_states`.'
        ),
    ),
    ReasonCode(
        "external_run_missing",
        UNKNOWN,
        Message("A sensor waits for a run of another DAG, and none has the date that it wants."),
        Message("Create that run, or match the dates with the sensor's `execution_delta` or `execution_date_fn`."),
    ),
    ReasonCode("child_run_pending", None, Message("The task waits for the run that it triggered."), SEE_CULPRIT),
    ReasonCode(
        "child_run_failed",
        NEEDS_ACTION,
        Message("The run that the task triggered has failed."),
        Message("Get that run to succeed, then mark this task as successful."),
    ),
    ReasonCode(
        "deadlock",
        NEEDS_ACTION,
        Message("Tasks or runs wait for each other, or for something that cannot happen."),
        Message(
            "If one of these tasks does not need to wait, mark it as successful. Then remove that dependency from its "
            "DAG."
        ),
    ),
)

LOST = (
    ReasonCode(
        "queued_not_started",
        NEEDS_ACTION,
        Message("The task was handed to the executor long ago, and no worker has started it."),
        Message("Check that a worker serves its queue, and read the executor's log. Then clear the task."),
        notable=True,
    ),
    ReasonCode(
        "queue_unserved",
        NEEDS_ACTION,
        Message("No worker serves the task's queue."),
        Message("Start a worker for the queue, or correct the task's `queue`."),
        notable=True,
    ),
    ReasonCode(
        "workers_busy",
        None,
        Message("Other tasks take up every worker of the task's queue."),
        Message(
            "Wait for those tasks, or add workers. Sensors free their slots in reschedule or deferrable mode. "
            "If a worker does have room, clear the task."
        ),
        notable=True,
    ),
    ReasonCode(
        "broker_down",
        NEEDS_ACTION,
        Message("The broker, which takes tasks from the scheduler to the workers, cannot be reached."),
        Message("Check the broker, and read the scheduler's log. Once it is back, clear the tasks that stay queued."),
        notable=True,
    ),
    ReasonCode(
        "dag_missing_on_worker",
        UNKNOWN,
        Message("A worker could not load the task's DAG. Airflow tries again a few times, and then fails the task."),
        Message("Read the task's log. Give the workers the same DAG files and packages as the DAG processor."),
    ),
    ReasonCode(
        "heartbeat_lost",
        NEEDS_ACTION,
        Message("The task counts as running, but its process has stopped sending heartbeats."),
        Message("Check the host for a crash or a lack of memory. Mark the task as failed, then clear it."),
        notable=True,
    ),
    ReasonCode(
        "task_removed",
        FINE,
        Message("The task, or this map index, is no longer in the DAG."),
        Message(
            "If it should be there, look at the DAG's file. A second file with the same DAG id is one possible cause."
        ),
    ),
)
