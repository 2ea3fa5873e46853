"""Airflow DAGs that get stuck, each in its own way, once the demo has set their pools and triggered them.

None keeps a task running: on SQLite, Airflow 2 runs one task at a time and would stop scheduling.
"""

from datetime import datetime, timezone

from example_support import AIRFLOW, EmptyOperator, manual_dag, task

# Straight from Airflow, so that Diagnostics can tell from this file which date the sensor wants.
if AIRFLOW >= (3, 0):
    from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
else:
    from airflow.sensors.external_task import ExternalTaskSensor


@task
def step():
    print("Done.")


@task(depends_on_past=True)
def post_entries(dag_run=None, ti=None):
    # Only the first try fails, so clearing the task ends the incident.
    if dag_run.conf.get("unbalanced") and ti.try_number == 1:
        raise ValueError("Debits and credits differ by 12.40.")


def wait_for_orders():
    return ExternalTaskSensor(
        task_id="wait_for_orders",
        external_dag_id="warehouse_load",
        external_task_id="load_orders",
        mode="reschedule",
        poke_interval=60,
        retries=1,
    )


with manual_dag("warehouse_load", "Loads that wait for a pool closed for maintenance") as warehouse_load:
    loads = [step.override(task_id=f"load_{table}", pool="warehouse")() for table in ("orders", "customers", "returns")]
    loads >> EmptyOperator(task_id="loaded")

with manual_dag("finance_report", "Waits for the orders that another DAG loads") as finance_report:
    wait_for_orders() >> step.override(task_id="build_report")()

with manual_dag("marketing_digest", "Waits for a run of another DAG, at a date that has none") as marketing_digest:
    wait_for_orders() >> step.override(task_id="send_digest")()

with manual_dag("churn_model", "Names a pool that nobody created") as churn_model:
    step.override(task_id="train", pool="gpu")()

with manual_dag("search_reindex", "Asks for more slots than its pool has") as search_reindex:
    step.override(task_id="rebuild_index", pool="search_cluster", pool_slots=4)()

with manual_dag("crm_sync", "Paused while a run is unfinished") as crm_sync:
    step.override(task_id="push_contacts")()

with manual_dag("ledger_close", "One failed day holds up the days after it", max_active_runs=1) as ledger_close:
    post_entries()

with manual_dag(
    "partner_export", "Triggered for a date before its start date", start_date=datetime(2022, 1, 1, tzinfo=timezone.utc)
) as partner_export:
    step.override(task_id="upload")()
