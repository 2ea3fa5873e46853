"""The DAGs: Airflow serializes one of each kind, and the ordinary one is copied."""

import hashlib
import json
import uuid
from datetime import timedelta

from benchmarks.shape import BRANCHES, DAGS, FULL_POOL, NEVER_RUN, STEPS, dag_name
from tests.support.airflow_api import DAG, BashOperator, FileSensor
from tests.support.environment import AIRFLOW_3

TABLES = ("dag", "dag_version", "serialized_dag", "dag_code") if AIRFLOW_3 else ("dag", "serialized_dag", "dag_code")


def write_dags(stage, now):
    # Nothing falls due while the measurements run.
    due = now + timedelta(days=1)
    stage.dag(_ordinary(dag_name(0)), next_dagrun=now, next_dagrun_create_after=due)
    copy_dag(stage, dag_name(0), [*map(dag_name, range(1, DAGS)), *NEVER_RUN])
    with DAG("mapped") as mapped:
        BashOperator.partial(task_id="each").expand(bash_command=["true"])
    with DAG("sensor") as sensor:
        FileSensor(task_id="wait", filepath="/never", mode="reschedule", timeout=30 * 86_400)
    stage.dag(mapped)
    stage.dag(sensor)
    with DAG("minutely", schedule="* * * * *") as minutely:
        BashOperator(task_id="tick", bash_command="true")
    stage.dag(minutely, paused=True)
    stage.run("minutely", "scheduled__last", "success", now.replace(second=0) - timedelta(days=365))


def _ordinary(dag_id):
    with DAG(dag_id, schedule=timedelta(days=1), max_active_tasks=64, default_args={"retries": 1}) as dag:
        last = BashOperator(task_id="start", bash_command="true") >> [
            BashOperator(task_id=name, bash_command="true", pool=FULL_POOL) for name in BRANCHES
        ]
        for name in STEPS:
            last = last >> BashOperator(task_id=name, bash_command="true")
    return dag


def copy_dag(stage, original, dag_ids):
    """The original's id is replaced wherever it occurs, also in task ids."""
    for table in TABLES:
        by_file = table == "dag_code" and not AIRFLOW_3
        key = {"fileloc": stage.row("dag", dag_id=original).fileloc} if by_file else {"dag_id": original}
        row = stage.row(table, **key)
        stage.insert_many(table, [_copy(table, row, original, dag_id) for dag_id in dag_ids])


def _copy(table, row, original, dag_id):
    def renamed(name, value):
        if name in ("id", "dag_version_id"):
            owner = "dag_version" if name == "dag_version_id" else table
            return uuid.uuid5(uuid.NAMESPACE_URL, f"{owner}/{dag_id}")
        if name == "fileloc_hash":
            return int(hashlib.md5(dag_id.encode()).hexdigest()[:14], 16)
        if name == "dag_hash":
            return hashlib.md5(dag_id.encode()).hexdigest()
        if isinstance(value, (str, dict)):
            return json.loads(json.dumps(value).replace(original, dag_id))
        return value

    return {name: renamed(name, value) for name, value in row.items()}
