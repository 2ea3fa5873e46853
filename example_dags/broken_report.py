"""An Airflow DAG that fails: a retry cannot cure its first task, so the second never runs."""

from example_support import manual_dag, task


@task(retries=1)
def render():
    raise ValueError("The report template names a column, net_revenue, that does not exist.")


@task
def publish(report):
    print(f"Published {report}.")


with manual_dag("broken_report", "A task that fails for good, after one retry") as dag:
    publish(render())
