"""Airflow 2 on SQLite runs each task inside the scheduler's loop, which stops its heartbeat."""

import json
import subprocess
from datetime import datetime, timedelta, timezone

import pytest

from tests.support.environment import BIN

pytestmark = [pytest.mark.live, pytest.mark.database("sqlite"), pytest.mark.airflow(below="3")]

DAG_FILE = """
from tests.support.airflow_api import DAG, BashOperator

with DAG("sequential") as dag:
    BashOperator(task_id="long", bash_command="until [ -e {release} ]; do sleep 1; done")
"""


def test_a_long_task_does_not_fail_the_scheduler_check(airflow, tmp_path):
    release = tmp_path / "release"
    (airflow.dags_folder / "sequential.py").write_text(DAG_FILE.format(release=release))
    airflow.wait_for_dag("sequential")
    airflow.trigger("sequential", "r")
    try:
        airflow.wait_for_task("sequential", "r", "long", "running")

        def silence():
            beats = [job.latest_heartbeat for job in airflow.db.rows("job", job_type="SchedulerJob")]
            return datetime.now(timezone.utc) - max(beats)

        airflow.wait_for(lambda: silence() > timedelta(seconds=35), "the scheduler to pass its threshold")
        done = subprocess.run(
            [BIN / "airflow-meta", "check", "scheduler", "--format", "json"], env=airflow.env, capture_output=True
        )
        assert (done.returncode, json.loads(done.stdout)["checks"][0]["status"]) == (0, "warn")
    finally:
        release.touch()
    airflow.wait_for_task("sequential", "r", "long", "success")
