"""Reads that some pages need for the answers that they promise, in their barest form: no such page can be faster."""

from benchmarks.shape import DAGS

_FAILED_TASKS = "SELECT count(start_date) FROM task_instance WHERE state = 'failed'"


def _tasks_of(runs):
    return f"""SELECT /*+ JOIN_PREFIX(runs) INDEX(tasks ti_dag_run) */ count(duration)
        FROM (SELECT dag_id, run_id FROM dag_run {runs}) runs
        JOIN task_instance tasks ON tasks.dag_id = runs.dag_id AND tasks.run_id = runs.run_id"""


# By the name of the case. For any other page, the time of its own statements stands in.
BARE_READS = {
    "failed_tasks": _FAILED_TASKS,
    "latest_tasks": _FAILED_TASKS,
    "recent_runs": "SELECT count(coalesce(start_date, queued_at)) FROM dag_run",
    "slower_tasks": _tasks_of(f"ORDER BY id DESC LIMIT {10 * DAGS}"),
}
