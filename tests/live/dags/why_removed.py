"""An Airflow DAG whose file a test removes, and then restores."""

from tests.support.airflow_api import DAG, EmptyOperator

with DAG("why_removed", "@once") as dag:
    EmptyOperator(task_id="task")
