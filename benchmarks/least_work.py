"""Reads that some pages need for the answers that they promise, in their barest form: no such page can be faster."""

from benchmarks.shape import DAGS

LEAST_WORK = {
    "the failed tasks": "SELECT count(start_date) FROM task_instance WHERE state = 'failed'",
    "every run": "SELECT count(coalesce(start_date, queued_at)) FROM dag_run",
    "the tasks of ten runs a DAG": f"""
        SELECT /*+ JOIN_PREFIX(runs) INDEX(tasks ti_dag_run) */ count(duration)
        FROM (SELECT dag_id, run_id FROM dag_run ORDER BY id DESC LIMIT {10 * DAGS}) runs
        JOIN task_instance tasks ON tasks.dag_id = runs.dag_id AND tasks.run_id = runs.run_id""",
}
