"""A task that only a working triggerer can finish."""

from datetime import timedelta

from tests.support.airflow_api import AIRFLOW_3, DAG, BaseOperator

if AIRFLOW_3:
    from airflow.providers.standard.triggers.temporal import TimeDeltaTrigger
else:
    from airflow.triggers.temporal import TimeDeltaTrigger


class Nap(BaseOperator):
    def execute(self, context):
        self.defer(trigger=TimeDeltaTrigger(timedelta(seconds=1)), method_name="wake")

    def wake(self, context, event=None):
        return "awake"


with DAG("harness_deferral") as dag:
    Nap(task_id="nap")
