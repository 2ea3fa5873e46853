"""Two DAGs with secrets in them, of which the limited user may read only `mine`."""

from tests.support.airflow_api import DAG, BashOperator

for dag_id in ("mine", "theirs"):
    with DAG(dag_id) as dag:
        BashOperator(task_id=f"{dag_id}_task", bash_command="echo s3cr3t-{{ dag_run.conf.get('colour') }}")
    globals()[dag_id] = dag
