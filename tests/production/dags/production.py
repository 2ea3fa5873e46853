"""Ordinary work for Celery's workers, and some that they cannot take."""

from datetime import datetime, timedelta, timezone

from tests.support.airflow_api import (
    DAG,
    Asset,
    BashOperator,
    DateTimeSensorAsync,
    ExternalTaskSensor,
    PythonSensor,
    task,
)

ORDERS = Asset("file:///orders")
DAY = timedelta(days=1)


@task
def count(region):
    return len(region)


with DAG("orders") as orders:
    BashOperator(task_id="publish", bash_command="true", outlets=[ORDERS])
    BashOperator(task_id="flaky", bash_command="false", retries=1, retry_delay=DAY)
    DateTimeSensorAsync(task_id="close", target_time=datetime(2100, 1, 1, tzinfo=timezone.utc))

with DAG("regions", schedule=[ORDERS]) as regions:
    count.expand(region=["north", "south"])

with DAG("report") as report:
    ExternalTaskSensor(
        task_id="wait",
        external_dag_id="orders",
        external_task_id="close",
        execution_delta=timedelta(hours=1),
        mode="reschedule",
        poke_interval=3600,
    ) >> BashOperator(task_id="send", bash_command="true")

with DAG("training") as training:
    BashOperator(task_id="train", bash_command="true", queue="gpu")

with DAG("pokers") as pokers:
    for name in ("first", "second"):
        PythonSensor(task_id=name, python_callable=lambda: False, poke_interval=3600)

with DAG("late") as late:
    BashOperator(task_id="load", bash_command="true")


with DAG("wide") as wide:
    for number in range(4):
        BashOperator(task_id=f"nap_{number}", bash_command="sleep 3600")

with DAG("patient") as patient:
    PythonSensor(task_id="wait", python_callable=lambda: False, mode="reschedule")
