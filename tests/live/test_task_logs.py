"""The logs that a real scheduler and worker write. RECORD_LOGS=1 keeps them for the tests in tests/logs/."""

import os
import sys
from datetime import datetime, timezone
from functools import partial

from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import Viewer
from airflow_meta_plugin.db.database import RequestContext, airflow_database
from airflow_meta_plugin.diagnose.failed.logs.reading import read_logs
from airflow_meta_plugin.sources.logs.tails import FailedTry, Reach
from tests.logs.expected import assert_ending, expected_endings
from tests.support.task_logs import NEAREST_VERSION, record


def test_each_kind_of_failure_is_read_from_its_log(airflow, failed_run, monkeypatch):
    monkeypatch.setenv("AIRFLOW__LOGGING__BASE_LOG_FOLDER", str(airflow.home / "logs"))
    dag_file = airflow.dags_folder / "failures.py"
    request = RequestContext(airflow_database(), Viewer.unrestricted(), datetime.now(timezone.utc))
    expected = expected_endings(NEAREST_VERSION, sys.version_info)
    tries = [FailedTry(Ref.task("failures", "first", task_id), 1, dag_file=str(dag_file)) for task_id in expected]

    def has_ended(wanted):
        return read_logs(request, [wanted], Reach.LOCAL)[wanted].content.kind.value != "unknown"

    # A task's state changes before its last lines are written.
    for wanted in tries:
        airflow.wait_for(partial(has_ended, wanted), f"the end of {wanted.task.task_id}'s log", timeout=60)
    if os.environ.get("RECORD_LOGS"):
        record(airflow.home)
    for wanted, reading in read_logs(request, tries, Reach.LOCAL).items():
        assert_ending(reading.content, expected[wanted.task.task_id], str(dag_file), dag_file.read_text())
