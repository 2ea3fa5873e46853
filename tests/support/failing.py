"""Failed tries in the staged database, with their logs."""

from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.sources.logs.tails import FailedTry
from tests.support.airflow_api import DAG, BashOperator
from tests.support.samples import ago
from tests.support.task_logs import recorded_logs, write_log


class Failing:
    """Stages failed tries with the logs that a real worker wrote."""

    def __init__(self, stage, ask):
        self.stage, self.ask = stage, ask

    def dag(self, dag_id="etl", dag_arguments=None, **arguments):
        with DAG(dag_id, **(dag_arguments or {})) as dag:
            BashOperator(task_id="load", bash_command="true", **arguments)
        return self.stage.dag(dag, owners=f"owner_of_{dag_id}")

    def __call__(self, log=None, dag_id="etl", run_id="r", retry=False, message=None, end=None, **columns):
        """`log` is a recorded task's id. `message` replaces the message of `printed_then_raised`."""
        if not self.stage.rows("dag", dag_id=dag_id):
            self.dag(dag_id)
        if not self.stage.rows("dag_run", dag_id=dag_id, run_id=run_id):
            self.stage.run(dag_id, run_id, "running" if retry else "failed")
        task = self.stage.failed_try(dag_id, run_id, "load", end=end or ago(minutes=5), retry=retry, **columns)
        if message:
            log = recorded_logs()["printed_then_raised"].replace(b"the real error", message.encode())
        if log:
            write_log(FailedTry(Ref.task(dag_id, run_id, "load"), task.try_number), log)
        return task

    def reason(self, dag_id="etl", run_id="r", **parameters):
        return self.ask("why", dag_id=dag_id, run_id=run_id, task_id="load", **parameters)["reasons"][0]

    def failure(self, *ids, **parameters):
        return self.reason(*ids, **parameters)["failure"]

    def groups(self, **parameters):
        return self.ask("failures", **parameters)["groups"]
