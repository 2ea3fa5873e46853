"""What the example DAGs need that differs between Airflow 2.3, 2.11 and 3. Listed in .airflowignore."""

from __future__ import annotations

from datetime import datetime, timedelta, timezone
from typing import Any

from airflow import __version__

AIRFLOW = tuple(int(part) for part in __version__.split(".")[:2])

if AIRFLOW >= (3, 0):
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.sdk import DAG, BaseSensorOperator, task
else:
    from airflow import DAG
    from airflow.decorators import task
    from airflow.operators.empty import EmptyOperator
    from airflow.sensors.base import BaseSensorOperator

__all__ = ["AIRFLOW", "BaseSensorOperator", "EmptyOperator", "earlier_pokes", "manual_dag", "scheduled_dag", "task"]


def manual_dag(dag_id: str, description: str, **arguments: Any) -> DAG:
    """A DAG that runs only when triggered."""
    return scheduled_dag(dag_id, description, None, **arguments)


def scheduled_dag(dag_id: str, description: str, schedule: str | None, **arguments: Any) -> DAG:
    """Its tasks retry within seconds."""
    schedule_argument = "schedule" if AIRFLOW >= (2, 4) else "schedule_interval"
    arguments.setdefault("start_date", datetime(2022, 1, 1, tzinfo=timezone.utc))
    return DAG(
        dag_id,
        description=description,
        catchup=False,
        is_paused_upon_creation=False,
        default_args={"retries": 0, "retry_delay": timedelta(seconds=2)},
        tags=["diagnostics-example"],
        **{schedule_argument: schedule},
        **arguments,
    )


def earlier_pokes(context: Any) -> int:
    """How often the running sensor has already been rescheduled."""
    if AIRFLOW >= (3, 0):
        return context["task_reschedule_count"]

    from airflow.models import TaskReschedule
    from airflow.utils.session import create_session

    ti = context["ti"]
    with create_session() as session:
        return session.query(TaskReschedule).filter_by(dag_id=ti.dag_id, run_id=ti.run_id, task_id=ti.task_id).count()
