"""A sensor whose Airflow DAG the worker cannot import."""

import os

from tests.support.airflow_api import DAG, PythonSensor

if os.environ.get("COMPONENT") == "worker":
    import absent_from_the_worker  # noqa: F401

with DAG("not_on_the_worker") as dag:
    PythonSensor(task_id="wait", python_callable=lambda: False, mode="reschedule")
