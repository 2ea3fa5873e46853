"""Reason codes of DAGs and runs."""

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.diagnose.codes.declaration import (
    CLEARS,
    FINE,
    NEEDS_ACTION,
    NOTHING_TO_DO,
    UNKNOWN,
    ReasonCode,
)

DAGS = (
    ReasonCode(
        "import_error",
        NEEDS_ACTION,
        Message("The DAG's file fails to import, so it gets no new runs."),
        Message("Read the error and repair the file. The DAG comes back at the next parse."),
    ),
    ReasonCode(
        "dag_removed",
        NEEDS_ACTION,
        Message("The DAG is inactive: its file is gone, no longer defines it, or is no longer parsed."),
        Message("Restore the file, or the DAG in it. If the file is there, check that the DAG processor reaches it."),
    ),
    ReasonCode(
        "dag_paused",
        NEEDS_ACTION,
        Message("The DAG is paused, so no run and no task of it starts."),
        Message("Unpause the DAG. This also lets new runs start."),
    ),
    ReasonCode(
        "dag_not_serialized",
        NEEDS_ACTION,
        Message("The DAG has no row in `serialized_dag`, so the scheduler passes it over."),
        Message("Have its file parsed again. If no row appears, read the DAG processor's log."),
    ),
    ReasonCode(
        "scheduling_off",
        NEEDS_ACTION,
        Message("Scheduled runs are switched off, for all DAGs or for this one."),
        Message("Set `[scheduler] use_job_schedule` to `True` and restart the scheduler."),
    ),
    ReasonCode(
        "no_schedule",
        FINE,
        Message("The DAG has no schedule, so it runs only when triggered."),
        Message("Trigger it, or give it a schedule."),
        for_others=UNKNOWN,
    ),
    ReasonCode("not_due", FINE, Message("The DAG's next run is not due yet."), NOTHING_TO_DO),
    ReasonCode(
        "start_date_in_future",
        FINE,
        Message("The DAG's start date has not come yet."),
        Message("To have it run sooner, move `start_date` back."),
    ),
    ReasonCode(
        "schedule_ended",
        FINE,
        Message("The schedule has no further run: its end date is reached, or it runs only once."),
        Message("For more runs, move `end_date` or change the schedule."),
        for_others=NEEDS_ACTION,
    ),
    ReasonCode(
        "waiting_for_asset",
        None,
        Message("The DAG waits for updates of the assets that it is scheduled on."),
        Message("Have the missing assets updated, or trigger the DAG by hand."),
    ),
    ReasonCode(
        "overdue",
        NEEDS_ACTION,
        Message("A run is due and no gate is closed, yet none has been created."),
        Message("Look for this DAG's id in the scheduler's log."),
    ),
)

RUNS = (
    ReasonCode(
        "max_active_runs",
        None,
        Message("The DAG, or the backfill, has as many active runs as it allows."),
        Message("Let the active runs finish, end one of them, or raise `max_active_runs`."),
        notable=True,
    ),
    ReasonCode(
        "logical_date_in_future",
        CLEARS,
        Message("The run's date has not come yet."),
        Message("Wait, or delete the run and trigger one with an earlier date."),
    ),
    ReasonCode(
        "backfill_stalled",
        NEEDS_ACTION,
        Message("The run belongs to a backfill that is paused, or whose process has ended."),
        Message("Resume the backfill."),
    ),
    ReasonCode(
        "run_timed_out",
        NEEDS_ACTION,
        Message("The run outlasted `dagrun_timeout`, so the scheduler failed it and skipped its tasks."),
        Message("Find what was slow, or raise `dagrun_timeout`. Then clear the run."),
    ),
    ReasonCode(
        "run_empty",
        NEEDS_ACTION,
        Message("The run succeeded without any task, as its date is outside every task's dates."),
        Message("Move `start_date` back, or `end_date` on, and trigger the DAG again."),
    ),
)
