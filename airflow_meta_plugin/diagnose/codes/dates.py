"""Reason codes of a date that has no run."""

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.diagnose.codes.declaration import FINE, NEEDS_ACTION, NOTHING_TO_DO, UNKNOWN, ReasonCode

DATES = (
    ReasonCode(
        "start_date_moves",
        NEEDS_ACTION,
        Message("The DAG's `start_date` is taken from the clock, so its first run never comes."),
        Message("Set `start_date` to a constant date."),
    ),
    ReasonCode(
        "catchup_off",
        NEEDS_ACTION,
        Message("The scheduler skipped the date, as the DAG has `catchup=False`."),
        Message("If you need that run, trigger the DAG with that logical date."),
    ),
    ReasonCode("off_schedule", FINE, Message("The DAG's schedule has no run with that logical date."), NOTHING_TO_DO),
    ReasonCode(
        "date_taken",
        FINE,
        Message("A manual run has that logical date, so the scheduler creates none."),
        NOTHING_TO_DO,
    ),
    ReasonCode(
        "run_deleted",
        UNKNOWN,
        Message("The date had a run, which has been deleted."),
        Message("Read the DAG's audit log to see how the run ended, before you trigger that date again."),
    ),
)
