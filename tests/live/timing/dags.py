"""Airflow DAGs for tests/live/test_timing.py, which copies this file in. Each waits at a gate for a known time."""

from datetime import datetime, timedelta, timezone

from tests.live.why.operators import DeferAtGate, FailAtGate, GateSensor, HoldAtGate, Work
from tests.support.airflow_api import (
    DAG,
    Asset,
    BaseOperator,
    EmptyOperator,
    ExternalTaskSensor,
    TriggerDagRunOperator,
)


class FailTwice(BaseOperator):
    def execute(self, context):
        if context["ti"].try_number < 3:
            raise RuntimeError("Not yet.")


def dag(name, **arguments):
    globals()[name] = DAG(f"why_late_{name}", **arguments)
    return globals()[name]


def between_empty_tasks(task):
    EmptyOperator(task_id="before", dag=task.dag) >> task >> EmptyOperator(task_id="after", dag=task.dag)


HoldAtGate(task_id="task", pool="late_full", dag=dag("holder"))
for name, kind, arguments in [
    ("pool", Work, {"pool": "late_full"}),
    ("retries", FailTwice, {"retries": 2, "retry_delay": timedelta(seconds=15)}),
    ("slow", HoldAtGate, {}),
    ("poking", GateSensor, {"poke_interval": 1}),
    ("rescheduled", GateSensor, {"mode": "reschedule", "poke_interval": 20}),
    ("deferred", DeferAtGate, {}),
    ("all_cleared", FailAtGate, {}),
    ("child", HoldAtGate, {}),
    ("watched", HoldAtGate, {}),
    ("queue", Work, {}),
    ("scheduling", HoldAtGate, {}),
]:
    between_empty_tasks(kind(task_id="task", dag=dag(name), **arguments))

FailAtGate(task_id="task", dag=dag("cleared"))
HoldAtGate(task_id="task", dag=dag("one_run", max_active_runs=1))
with dag("mapped"):
    each = HoldAtGate.partial(task_id="task", max_active_tis_per_dag=1).expand(part=[1, 2])
    each >> EmptyOperator(task_id="after")
with dag("watcher"):
    ExternalTaskSensor(task_id="task", external_dag_id="why_late_watched", external_task_id="after", poke_interval=2)
with dag("parent"):
    TriggerDagRunOperator(
        task_id="task",
        trigger_dag_id="why_late_child",
        trigger_run_id="first",
        wait_for_completion=True,
        poke_interval=2,
    )
Work(task_id="task", dag=dag("hourly", schedule="@hourly"))
# Its schedule has ended, so only a backfill runs it.
Work(task_id="task", dag=dag("backfilled", schedule="@daily", end_date=datetime(2020, 1, 9, tzinfo=timezone.utc)))

if Asset:
    orders = Asset("late_orders")
    HoldAtGate(task_id="task", outlets=[orders], dag=dag("producer"))
    EmptyOperator(task_id="task", dag=dag("consumer", schedule=[orders]))
