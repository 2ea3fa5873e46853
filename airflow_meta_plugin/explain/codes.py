"""Every reason code: what it means, its outlook, and what to do. docs/reasons.md is generated from these."""

from __future__ import annotations

import enum
from dataclasses import dataclass

from airflow_meta_plugin.core.messages import Message


class Outlook(enum.Enum):
    FINE = "fine"
    CLEARS_ITSELF = "clears_itself"
    UNKNOWN = "unknown"
    NEEDS_ACTION = "needs_action"


FINE, CLEARS, UNKNOWN, NEEDS_ACTION = Outlook


@dataclass(frozen=True, eq=False)
class ReasonCode:
    name: str
    family: str
    # None for the outlook of its culprits.
    outlook: Outlook | None
    # Also the summary, for a viewer who may not read the rows behind the real one.
    meaning: Message
    advice: Message
    # The overview lists it even while it clears itself.
    notable: bool = False
    # Its outlook for something that waits for the subject to run, where that differs.
    for_others: Outlook | None = None


CODES: dict[str, ReasonCode] = {}
_NOTHING = Message("Nothing needs doing.")
_SEE_CULPRIT = Message("It goes on once what it waits for is done.")


def _declare(*codes: ReasonCode) -> None:
    CODES.update({code.name: code for code in codes})


_declare(
    ReasonCode(
        "import_error",
        "dag",
        NEEDS_ACTION,
        Message("The DAG's file fails to import, so it gets no new runs."),
        Message("Read the error and repair the file. The DAG comes back at the next parse."),
    ),
    ReasonCode(
        "dag_removed",
        "dag",
        NEEDS_ACTION,
        Message("The DAG is inactive: its file is gone, no longer defines it, or is no longer parsed."),
        Message("Restore the file, or the DAG in it. If the file is there, check that the DAG processor reaches it."),
    ),
    ReasonCode(
        "dag_paused",
        "dag",
        NEEDS_ACTION,
        Message("The DAG is paused, so no run and no task of it starts."),
        Message("Unpause the DAG. This also lets new runs start."),
    ),
    ReasonCode(
        "dag_not_serialized",
        "dag",
        NEEDS_ACTION,
        Message("The DAG has no row in `serialized_dag`, so the scheduler passes it over."),
        Message("Have its file parsed again. If no row appears, read the DAG processor's log."),
    ),
    ReasonCode(
        "scheduling_off",
        "dag",
        NEEDS_ACTION,
        Message("Scheduled runs are switched off, for all DAGs or for this one."),
        Message("Set `[scheduler] use_job_schedule` to `True` and restart the scheduler."),
    ),
    ReasonCode(
        "no_schedule",
        "dag",
        FINE,
        Message("The DAG has no schedule, so it runs only when triggered."),
        Message("Trigger it, or give it a schedule."),
        for_others=UNKNOWN,
    ),
    ReasonCode("not_due", "dag", FINE, Message("The DAG's next run is not due yet."), _NOTHING),
    ReasonCode(
        "start_date_in_future",
        "dag",
        FINE,
        Message("The DAG's start date has not come yet."),
        Message("To have it run sooner, move `start_date` back."),
    ),
    ReasonCode(
        "schedule_ended",
        "dag",
        FINE,
        Message("The schedule has no further run: its end date is reached, or it runs only once."),
        Message("For more runs, move `end_date` or change the schedule."),
        for_others=NEEDS_ACTION,
    ),
    ReasonCode(
        "waiting_for_asset",
        "dag",
        None,
        Message("The DAG waits for updates of the assets that it is scheduled on."),
        Message("Have the missing assets updated, or trigger the DAG by hand."),
    ),
    ReasonCode(
        "overdue",
        "dag",
        NEEDS_ACTION,
        Message("A run is due and no gate is closed, yet none has been created."),
        Message("Look for this DAG's id in the scheduler's log."),
    ),
    ReasonCode(
        "max_active_runs",
        "run",
        None,
        Message("The DAG, or the backfill, has as many active runs as it allows."),
        Message("Let the active runs finish, end one of them, or raise `max_active_runs`."),
        notable=True,
    ),
    ReasonCode(
        "logical_date_in_future",
        "run",
        CLEARS,
        Message("The run's date has not come yet."),
        Message("Wait, or delete the run and trigger one with an earlier date."),
    ),
    ReasonCode(
        "backfill_stalled",
        "run",
        NEEDS_ACTION,
        Message("The run belongs to a backfill that is paused, or whose process has ended."),
        Message("Resume the backfill."),
    ),
    ReasonCode(
        "run_timed_out",
        "run",
        NEEDS_ACTION,
        Message("The run outlasted `dagrun_timeout`, so the scheduler failed it and skipped its tasks."),
        Message("Find what was slow, or raise `dagrun_timeout`. Then clear the run."),
    ),
    ReasonCode(
        "run_empty",
        "run",
        NEEDS_ACTION,
        Message("The run succeeded without any task, as its date is outside every task's dates."),
        Message("Move `start_date` back, or `end_date` on, and trigger the DAG again."),
    ),
    ReasonCode(
        "run_finished",
        "order",
        NEEDS_ACTION,
        Message("The task was left unfinished in a run that has ended, so it will never start."),
        Message("Clear the task on its page in Airflow. That reopens the run."),
    ),
    ReasonCode(
        "upstream_pending", "order", None, Message("The task's trigger rule waits for upstream tasks."), _SEE_CULPRIT
    ),
    ReasonCode(
        "upstream_failed",
        "order",
        NEEDS_ACTION,
        Message("The task cannot run, because of how its upstream tasks ended."),
        Message("Repair the task that failed, then clear it together with its downstream tasks."),
    ),
    ReasonCode(
        "upstream_skipped",
        "order",
        FINE,
        Message("The task's trigger rule skips it, given how its upstream tasks ended."),
        Message("If it should run in this case, change its `trigger_rule`."),
    ),
    ReasonCode(
        "skipped_by_branch",
        "order",
        FINE,
        Message("A branch or a short circuit chose not to run the task."),
        Message("To have it choose again, clear the branching task together with its downstream tasks."),
    ),
    ReasonCode(
        "depends_on_past",
        "order",
        None,
        Message("The task waits for itself to succeed in the previous run."),
        Message("Get the task in the previous run to succeed, or mark it as successful."),
    ),
    ReasonCode(
        "wait_for_downstream",
        "order",
        None,
        Message("The task waits for its direct downstream tasks in the previous run."),
        Message("Get those tasks in the previous run to succeed, or mark them as successful."),
    ),
    ReasonCode(
        "retry_delay",
        "order",
        CLEARS,
        Message("A try failed, and the next one waits for the retry delay."),
        Message("Read the failed try's log. To retry at once, clear the task."),
    ),
    ReasonCode(
        "sensor_waiting",
        "waits",
        CLEARS,
        Message("A sensor has not yet seen what it waits for."),
        Message("Its log says what it looks for. It ends when that appears, or at its timeout."),
    ),
    ReasonCode("deferred", "waits", CLEARS, Message("The task has handed its wait to the triggerer."), _SEE_CULPRIT),
    ReasonCode(
        "trigger_stalled",
        "waits",
        NEEDS_ACTION,
        Message("What a deferred task waits for has happened, but its trigger has not fired."),
        Message("Read the triggerer's log, and restart the triggerer."),
    ),
    ReasonCode(
        "awaiting_input",
        "waits",
        NEEDS_ACTION,
        Message("The task waits for a person's answer."),
        Message("Answer it in Airflow, under Browse, Required Actions."),
    ),
    ReasonCode(
        "external_pending",
        "waits",
        None,
        Message("A sensor waits for a task or run of another DAG that has not finished."),
        _SEE_CULPRIT,
    ),
    ReasonCode(
        "external_failed",
        "waits",
        NEEDS_ACTION,
        Message("What a sensor waits for has ended in a state that the sensor does not accept."),
        Message("Get the target to succeed. Set the sensor's `failed_states`, so that it fails early next time."),
    ),
    ReasonCode(
        "external_run_missing",
        "waits",
        UNKNOWN,
        Message("A sensor waits for a run of another DAG, and none has the date that it wants."),
        Message("Create that run, or match the dates with the sensor's `execution_delta` or `execution_date_fn`."),
    ),
    ReasonCode(
        "child_run_pending", "waits", None, Message("The task waits for the run that it triggered."), _SEE_CULPRIT
    ),
    ReasonCode(
        "child_run_failed",
        "waits",
        NEEDS_ACTION,
        Message("The task failed, and so did the run that it triggered."),
        Message("Get that run to succeed, then mark this task as successful."),
    ),
    ReasonCode(
        "deadlock",
        "waits",
        NEEDS_ACTION,
        Message("Tasks or runs wait for each other in a circle, or for something that cannot happen."),
        Message("End one of them by hand, and clear it once the others have finished."),
    ),
    ReasonCode(
        "pool_missing",
        "limits",
        NEEDS_ACTION,
        Message("The task's pool does not exist, or belongs to another team."),
        Message("Create the pool, or correct the task's `pool`."),
    ),
    ReasonCode(
        "pool_closed",
        "limits",
        NEEDS_ACTION,
        Message("The task's pool has no slots."),
        Message("Give the pool some slots."),
    ),
    ReasonCode(
        "pool_too_small",
        "limits",
        NEEDS_ACTION,
        Message("The task needs more slots than its pool has in all."),
        Message("Enlarge the pool, or lower the task's `pool_slots`."),
    ),
    ReasonCode(
        "pool_full",
        "limits",
        None,
        Message("The task's pool has too few free slots."),
        Message("Wait for the tasks that hold its slots, or enlarge the pool."),
        notable=True,
    ),
    ReasonCode(
        "max_active_tasks",
        "limits",
        None,
        Message("As many tasks are active as the DAG allows; on Airflow 3, in one run."),
        Message("Wait for the active tasks, or raise the DAG's `max_active_tasks`."),
        notable=True,
    ),
    ReasonCode(
        "max_active_tis_per_dag",
        "limits",
        None,
        Message("As many instances of the task are active, over all runs, as it allows."),
        Message("Wait for them, or raise the task's `max_active_tis_per_dag`."),
        notable=True,
    ),
    ReasonCode(
        "max_active_tis_per_dagrun",
        "limits",
        None,
        Message("As many instances of the task are active in this run as it allows."),
        Message("Wait for them, or raise the task's `max_active_tis_per_dagrun`."),
        notable=True,
    ),
    ReasonCode(
        "parallelism",
        "limits",
        None,
        Message("Every scheduler's executor holds as many tasks as `[core] parallelism` allows."),
        Message("Wait for the active tasks, or raise `[core] parallelism` and restart the scheduler."),
        notable=True,
    ),
    ReasonCode(
        "waiting_turn",
        "limits",
        CLEARS,
        Message("No limit is reached at this instant, but the room that is left goes to others first."),
        Message("Wait, or raise the limit."),
        notable=True,
    ),
    ReasonCode(
        "starved",
        "limits",
        None,
        Message("Blocked tasks of higher priority fill each batch that the scheduler looks at."),
        Message("Raise this task's `priority_weight`, or `[scheduler] max_tis_per_query`."),
        notable=True,
    ),
    ReasonCode(
        "executor_unknown",
        "limits",
        NEEDS_ACTION,
        Message("The task asks for an executor that is not configured."),
        Message("Add the executor to `[core] executor`, or correct the task's `executor`."),
    ),
    ReasonCode(
        "queued_not_started",
        "lost",
        NEEDS_ACTION,
        Message("The task was handed to the executor long ago, and no worker has started it."),
        Message("Check that a worker serves its queue, and read the executor's log. Then clear the task."),
        notable=True,
    ),
    ReasonCode(
        "heartbeat_lost",
        "lost",
        NEEDS_ACTION,
        Message("The task counts as running, but its process has stopped sending heartbeats."),
        Message("Check the host for a crash or a lack of memory. Mark the task as failed, then clear it."),
        notable=True,
    ),
    ReasonCode(
        "task_removed",
        "lost",
        FINE,
        Message("The task, or this map index, is no longer in the DAG."),
        Message(
            "If it should be there, look at the DAG's file. A second file with the same DAG id is one possible cause."
        ),
    ),
    ReasonCode(
        "scheduler_down",
        "components",
        NEEDS_ACTION,
        Message("No scheduler is alive, so nothing starts."),
        Message("Read the scheduler's log, and start it again."),
    ),
    ReasonCode(
        "dag_processor_down",
        "components",
        NEEDS_ACTION,
        Message("No DAG processor is alive, so new and changed DAG files are not read."),
        Message("Read the DAG processor's log, and start it again."),
    ),
    ReasonCode(
        "triggerer_down",
        "components",
        NEEDS_ACTION,
        Message("No triggerer is alive, so deferred tasks are not resumed."),
        Message("Read the triggerer's log, and start it again."),
    ),
    ReasonCode(
        "starting",
        "plain",
        CLEARS,
        Message("The task was handed to the executor a moment ago, or is being restarted."),
        _NOTHING,
    ),
    ReasonCode("running", "plain", FINE, Message("It is running."), _NOTHING),
    ReasonCode("succeeded", "plain", FINE, Message("It succeeded."), _NOTHING),
    ReasonCode(
        "skipped",
        "plain",
        FINE,
        Message("The task skipped itself, had nothing to map over, or was marked as skipped."),
        _NOTHING,
    ),
    ReasonCode(
        "task_failed",
        "plain",
        NEEDS_ACTION,
        Message("The task failed, and will not be retried."),
        Message("Read its log and repair the cause. Then clear it together with its downstream tasks."),
    ),
    ReasonCode(
        "unexplained",
        "plain",
        UNKNOWN,
        Message("No gate that the database shows is closed. The summary lists what was ruled out."),
        Message("Look again in a minute. If nothing has moved, search the scheduler's log for its id."),
    ),
)
