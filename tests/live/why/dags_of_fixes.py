"""Airflow DAGs for of_fixes.py. Only the slow tests copy this file to the live Airflow, and some edit it there."""

from datetime import datetime, timedelta, timezone

from tests.live.why.operators import FailAtGate, Work, is_open
from tests.support.airflow_api import (
    AIRFLOW_VERSION,
    DAG,
    BranchPythonOperator,
    EmptyOperator,
    ExternalTaskSensor,
    PythonOperator,
    task,
)

TODAY = datetime.now(timezone.utc).replace(hour=0, minute=0, second=0, microsecond=0)


def dag(name, **arguments):
    globals()[name] = DAG(f"why_{name}", **arguments)
    return globals()[name]


def wait_for(name, task_id="task", **arguments):
    return ExternalTaskSensor(task_id=task_id, external_dag_id=f"why_{name}", external_task_id="task", **arguments)


def fail_for_its_own_reason():
    raise KeyError("no such column")


for name in ("ledger_by_hand", "ledger_locked", "ledger_skipped"):
    FailAtGate(task_id="task", depends_on_past=True, dag=dag(name, max_active_runs=1))

for name in ("exact_date", "by_form"):
    EmptyOperator(task_id="task", dag=dag(name))
    wait_for(name, dag=dag(f"awaits_{name}"), mode="reschedule", poke_interval=20)

Work(task_id="task", pool="why_by_form", dag=dag("pool_by_form"))
Work(task_id="task", pool="why_of_the_check", pool_slots=2, dag=dag("pool_of_the_check"))
with dag("marked"):
    Work(task_id="done") >> Work(task_id="task", pool="why_marked")
with dag("marked_early"):
    Work(task_id="task", pool="why_marked_early") >> EmptyOperator(task_id="after")
FailAtGate(task_id="task", pool="why_three_gates", dag=dag("three_gates"))
EmptyOperator(
    task_id="task", dag=dag("catching_up", schedule="@daily", catchup=True, start_date=TODAY - timedelta(days=14))
)

Work(task_id="task", pool="why_crowded", dag=dag("last_in_line"))
with dag("crowd"):
    for number in range(3):
        wait_for("last_in_line", f"sensor_{number}", pool="why_crowded", poke_interval=3, priority_weight=10)

with dag("look_alike"):
    FailAtGate(task_id="load") >> [EmptyOperator(task_id="after"), Work(task_id="tidy", trigger_rule="all_done")]
    Work(task_id="load_more")
with dag("cleared_alone"):
    FailAtGate(task_id="task") >> EmptyOperator(task_id="after")


@task
def part(number):
    if number == 1 and not is_open("why_mapped"):
        raise RuntimeError("The gate is closed.")


with dag("mapped"):
    part.expand(number=[0, 1, 2]) >> EmptyOperator(task_id="after")

if AIRFLOW_VERSION >= (2, 7):
    with dag("setup"):
        setup = Work(task_id="create")
        setup >> FailAtGate(task_id="task") >> Work(task_id="delete").as_teardown(setups=setup)

for number in range(4):
    with dag(f"outage_{number}"):
        for letter in "abcde":
            FailAtGate(task_id=f"extract_{letter}", gate="why_outage") >> EmptyOperator(task_id=f"publish_{letter}")
        if number == 0:
            PythonOperator(task_id="unrelated", python_callable=fail_for_its_own_reason)

with dag("join"):
    branch = BranchPythonOperator(task_id="branch", python_callable=lambda: "left")
    paths = [EmptyOperator(task_id="left"), EmptyOperator(task_id="right")]
    branch >> paths >> EmptyOperator(task_id="join", trigger_rule="all_success") >> EmptyOperator(task_id="after")

with dag("grown"):
    EmptyOperator(task_id="old")
    # A task is added here.

with dag(
    "backfilled",
    schedule="@daily",
    start_date=datetime(2024, 1, 1, tzinfo=timezone.utc),
    end_date=datetime(2024, 1, 3, tzinfo=timezone.utc),
):
    Work(task_id="task", pool="why_backfilled")
    if AIRFLOW_VERSION < (3,):
        Work(task_id="left_out")
