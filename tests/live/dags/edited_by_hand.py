"""A DAG whose tasks a test clears and marks."""

from tests.support.airflow_api import DAG, BashOperator, EmptyOperator

with DAG("edited_by_hand") as dag:
    BashOperator(task_id="first", bash_command="true") >> EmptyOperator(task_id="second")
    EmptyOperator(task_id="apart")
