"""An Airflow DAG that the DAG processor can import, and a worker cannot."""

import os

from setproctitle import getproctitle

from tests.support.airflow_api import DAG, BashOperator

if any(each in getproctitle() for each in ("airflow worker", "airflow task")):
    # Or Airflow 3 would try again for three minutes.
    os.environ["AIRFLOW__WORKERS__MISSING_DAG_RETRIES"] = "0"
    import absent_from_the_workers  # noqa: F401

with DAG("not_on_workers") as dag:
    BashOperator(task_id="load", bash_command="true")
