"""A run that stays stuck for as long as the browser tests keep its pool closed."""

from tests.support.airflow_api import DAG, BashOperator, EmptyOperator

with DAG("behind_a_closed_pool") as dag:
    load = BashOperator(task_id="load", bash_command="true", pool="browser_pool")
    EmptyOperator(task_id="start") >> load >> EmptyOperator(task_id="finish")
