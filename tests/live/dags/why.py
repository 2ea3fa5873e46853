"""Airflow DAGs for the scenarios in tests/live/why/. They are created paused, so they do nothing until staged."""

from datetime import timedelta

from tests.live.why.operators import DeferAtGate, FailAtGate, GateSensor, HoldAtGate, Work
from tests.support.airflow_api import (
    AIRFLOW_VERSION,
    DAG,
    Asset,
    EmptyOperator,
    ExternalTaskSensor,
    TriggerDagRunOperator,
)

# Each poke costs a process, and Airflow 3 can fail a sensor that is due again within seconds.
RESCHEDULING = {"mode": "reschedule", "poke_interval": 20}


def dag(name, **arguments):
    globals()[name] = DAG(f"why_{name}", **arguments)
    return globals()[name]


def wait_for(name, **arguments):
    return ExternalTaskSensor(task_id="task", external_dag_id=f"why_{name}", external_task_id="task", **arguments)


def run_child(name, **arguments):
    return TriggerDagRunOperator(
        task_id="task",
        trigger_dag_id=f"why_{name}",
        trigger_run_id="first",
        wait_for_completion=True,
        poke_interval=2,
        **arguments,
    )


for name in ("paused", "manual", "future_run", "left_behind", "never_ran", "paused_child", "no_scheduler"):
    EmptyOperator(task_id="task", dag=dag(name))
EmptyOperator(task_id="task", dag=dag("frequent", schedule="* * * * *"))

Work(task_id="task", pool="why_missing", dag=dag("missing_pool"))
Work(task_id="task", pool="why_small", pool_slots=3, dag=dag("small_pool"))
HoldAtGate(task_id="task", pool="why_full", dag=dag("pool_holder"))
Work(task_id="task", pool="why_full", dag=dag("full_pool"))

with dag("one_task", max_active_tasks=1):
    HoldAtGate(task_id="holder", priority_weight=10)
    Work(task_id="task")
HoldAtGate(task_id="task", max_active_tis_per_dag=1, dag=dag("one_per_dag"))

with dag("failed"):
    FailAtGate(task_id="task") >> EmptyOperator(task_id="after")
FailAtGate(task_id="task", retries=1, retry_delay=timedelta(seconds=30), dag=dag("retry"))
FailAtGate(task_id="task", depends_on_past=True, dag=dag("past"))
with dag("downstream"):
    EmptyOperator(task_id="task", wait_for_downstream=True) >> FailAtGate(task_id="after")

with dag("deferred", max_active_runs=1):
    DeferAtGate(task_id="task") >> EmptyOperator(task_id="after")
DeferAtGate(task_id="task", dag=dag("no_triggerer"))
GateSensor(task_id="task", dag=dag("sensor"), **RESCHEDULING)

Work(task_id="task", pool="why_closed", dag=dag("closed_pool"))
wait_for("closed_pool", dag=dag("awaits_closed_pool"), **RESCHEDULING)
FailAtGate(task_id="task", dag=dag("failed_target"))
wait_for("failed_target", dag=dag("awaits_failed_target"), **RESCHEDULING)
wait_for("never_ran", dag=dag("awaits_never_ran"), **RESCHEDULING)
Work(task_id="task", pool="why_shared", dag=dag("crowded_out"))
wait_for("crowded_out", pool="why_shared", poke_interval=2, dag=dag("awaits_crowded_out"))

FailAtGate(task_id="task", dag=dag("failed_child"))
with dag("parent_of_failed"):
    run_child("failed_child") >> EmptyOperator(task_id="after")
run_child("paused_child", dag=dag("parent_of_paused"))

if Asset:
    orders = Asset("why_orders")
    Work(task_id="task", outlets=[orders], dag=dag("producer"))
    EmptyOperator(task_id="task", dag=dag("consumer", schedule=[orders]))

if AIRFLOW_VERSION >= (2, 6):
    with dag("one_per_run"):
        HoldAtGate.partial(task_id="task", max_active_tis_per_dagrun=1).expand(part=[1, 2])
