"""What test DAGs import, under one name on every Airflow version."""

# ruff: noqa: F401
from datetime import datetime, timezone

from tests.support.environment import AIRFLOW_3, AIRFLOW_VERSION

if AIRFLOW_3:
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.providers.standard.operators.python import BranchPythonOperator, PythonOperator, ShortCircuitOperator
    from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
    from airflow.providers.standard.sensors.date_time import DateTimeSensor, DateTimeSensorAsync
    from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
    from airflow.providers.standard.sensors.filesystem import FileSensor
    from airflow.providers.standard.sensors.python import PythonSensor
    from airflow.providers.standard.sensors.time_delta import TimeDeltaSensor
    from airflow.sdk import DAG as AirflowDAG
    from airflow.sdk import Asset, BaseOperator, BaseSensorOperator, TaskGroup, task, task_group
else:
    from airflow.decorators import task, task_group
    from airflow.models.baseoperator import BaseOperator
    from airflow.models.dag import DAG as AirflowDAG
    from airflow.operators.bash import BashOperator
    from airflow.operators.empty import EmptyOperator
    from airflow.operators.python import BranchPythonOperator, PythonOperator, ShortCircuitOperator
    from airflow.operators.trigger_dagrun import TriggerDagRunOperator
    from airflow.sensors.base import BaseSensorOperator
    from airflow.sensors.date_time import DateTimeSensor, DateTimeSensorAsync
    from airflow.sensors.external_task import ExternalTaskSensor
    from airflow.sensors.filesystem import FileSensor
    from airflow.sensors.python import PythonSensor
    from airflow.sensors.time_delta import TimeDeltaSensor
    from airflow.utils.task_group import TaskGroup

    if AIRFLOW_VERSION >= (2, 4):
        from airflow.datasets import Dataset as Asset
    else:
        Asset = None

START_DATE = datetime(2020, 1, 1, tzinfo=timezone.utc)


def DAG(dag_id, schedule=None, start_date=START_DATE, catchup=False, **arguments):
    """A DAG whose defaults are the same on every version: manual, and no catching up."""
    arguments["schedule" if AIRFLOW_VERSION >= (2, 4) else "schedule_interval"] = schedule
    return AirflowDAG(dag_id, start_date=start_date, catchup=catchup, **arguments)
