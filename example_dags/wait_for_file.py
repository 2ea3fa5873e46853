"""An Airflow DAG whose sensor gives up its slot between pokes, leaving rows in task_reschedule."""

from example_support import BaseSensorOperator, earlier_pokes, manual_dag, task


class LateFileSensor(BaseSensorOperator):
    """Stands in for a file sensor. It counts pokes, not seconds, so a slow machine leaves the same rows."""

    def poke(self, context):
        return earlier_pokes(context) >= 2


@task
def ingest():
    print("Ingested the file.")


with manual_dag("wait_for_file", "A rescheduling sensor that passes on its third poke") as dag:
    # Airflow fails a sensor that is queued again before the executor has reported its last poke. On a busy machine
    # that report takes seconds, hence the interval, and the retry.
    LateFileSensor(task_id="wait", mode="reschedule", poke_interval=10, retries=1) >> ingest()
