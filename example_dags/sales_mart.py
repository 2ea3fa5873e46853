"""Two Airflow DAGs that share a pool of one slot. The demo gives them a past in which one held up the other."""

from example_support import manual_dag, task


@task
def step():
    print("Done.")


with manual_dag("sales_mart", "Late whenever an export holds its pool") as sales_mart:
    extracts = [step.override(task_id=f"extract_{source}")() for source in ("shop", "stores")]
    extracts >> step.override(task_id="merge", pool="reporting")() >> step.override(task_id="publish")()

with manual_dag("bulk_export", "Holds the pool for as long as it runs") as bulk_export:
    step.override(task_id="dump", pool="reporting")()
