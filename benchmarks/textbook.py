"""The SQL that troubleshooting guides give for the same questions: one table, sorted, with no bound."""

from tests.support.environment import AIRFLOW_3

# The server does all of the work, and sends none of the rows.
_NO_ROWS = "LIMIT 1 OFFSET 1000000000"

TEXTBOOK = {"event_log": f"SELECT dttm, event, dag_id, task_id, owner FROM log ORDER BY dttm DESC {_NO_ROWS}"}
# On Airflow 3, `job` has three rows.
if not AIRFLOW_3:
    TEXTBOOK["job_heartbeats"] = (
        f"SELECT id, job_type, state, latest_heartbeat, hostname FROM job ORDER BY latest_heartbeat DESC {_NO_ROWS}"
    )
LATEST_TASKS = """SELECT dag_id, run_id, task_id FROM task_instance WHERE start_date IS NOT NULL
    ORDER BY start_date DESC, dag_id, run_id, task_id, map_index LIMIT 100"""
