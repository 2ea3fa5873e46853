"""An Airflow DAG that gets only its latest run, so that earlier dates have none."""

from example_support import EmptyOperator, scheduled_dag

with scheduled_dag("nightly_backup", "Has no run for the nights before it was added", "0 2 * * *") as nightly_backup:
    EmptyOperator(task_id="back_up")
