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
        Message(
            "Read the import error on Airflow's home page, and repair the file. The DAG is back at the next parse."
        ),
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
        Message("The DAG is paused, so none of its runs or tasks will start."),
        Message("Unpause the DAG. Its unfinished runs resume, and runs that are due start."),
    ),
    ReasonCode(
        "dag_not_serialized",
        NEEDS_ACTION,
        Message("The DAG has no row in `serialized_dag`, so the scheduler ignores it."),
        Message("Save its file so that it is parsed again. If that does not help, read the DAG processor's log."),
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
        Message("If something waits for it, trigger it."),
        for_others=UNKNOWN,
    ),
    ReasonCode("not_due", FINE, Message("The DAG's next run is not due yet."), NOTHING_TO_DO),
    ReasonCode(
        "start_date_in_future",
        FINE,
        Message("The DAG's start date has not come yet."),
        NOTHING_TO_DO,
    ),
    ReasonCode(
        "schedule_ended",
        FINE,
        Message("The schedule has no further run: its end date is reached, or it runs only once."),
        Message("If something waits for it, remove its `end_date`, or remove the task that waits."),
        for_others=NEEDS_ACTION,
    ),
    ReasonCode(
        "waiting_for_asset",
        None,
        Message("The DAG waits for updates of the assets that it is scheduled on."),
        Message("It runs once the tasks that produce those assets succeed. To run it without them, trigger it."),
    ),
    ReasonCode(
        "overdue",
        NEEDS_ACTION,
        Message("A run is due and nothing holds it back, yet it has not been created."),
        Message("Search the scheduler's log for this DAG's id: creating the run most likely raises an error."),
    ),
)

RUNS = (
    ReasonCode(
        "max_active_runs",
        None,
        Message("The DAG, or the backfill, has reached its limit of active runs."),
        Message("Wait for an active run to end, or raise `max_active_runs`."),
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
        Message("Resume the backfill. On Airflow 2, repeat its original command."),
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
        Message("Make `start_date` and `end_date` include the run's date. Then delete the run, and trigger it again."),
    ),
)
