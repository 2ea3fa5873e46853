"""An Airflow DAG whose file a test breaks, and then restores."""

from tests.support.airflow_api import DAG, EmptyOperator

with DAG("why_broken", "@once") as dag:
    EmptyOperator(task_id="task")
