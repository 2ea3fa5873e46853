"""A real scheduler decides which dates get a run, and `why --date` must agree."""

import json
import random
from datetime import datetime, timedelta, timezone

import pytest

from tests.missing.test_against_airflow import CHANGES

pytestmark = [pytest.mark.live, pytest.mark.slow]

HEAD = """
from datetime import datetime, timedelta
import pendulum
from tests.diagnose.scenes import with_intervals
from tests.support.airflow_api import DAG, EmptyOperator

def airflow_dag(dag_id, **arguments):
    with DAG(dag_id, is_paused_upon_creation=False, **arguments) as dag:
        EmptyOperator(task_id="t")
    globals()[dag_id] = dag

with DAG(
    "moving", schedule=with_intervals(timedelta(minutes=10)), start_date=datetime.now(), is_paused_upon_creation=False
) as moving:
    EmptyOperator(task_id="t")
airflow_dag("latest_only", schedule="0 0 * * *")
"""


def why(airflow, *arguments):
    return json.loads(airflow.meta("why", *arguments, "--format", "json").stdout)


def test_the_dates_are_those_that_the_scheduler_chose(airflow):
    rng, source, dag_ids = random.Random(7), HEAD, []
    for number, (zone, change) in enumerate(CHANGES):
        cron = f"{rng.choice([0, 30])} {rng.choice(['0', '1', '2', '2,14'])} * * *"
        day = f"pendulum.parse({change!r}, tz={zone!r})"
        dates = f"start_date={day}.subtract(days=2), end_date={day}.add(days=2)"
        dag_ids.append(f"dated_{number}")
        source += f"airflow_dag({dag_ids[-1]!r}, schedule={cron!r}, catchup=True, {dates})\n"
    file = airflow.dags_folder / "dated.py"
    file.write_text(source)
    client = airflow.login("admin")

    def about(dag_id, date):
        parameters = {"dag_id": dag_id, "date": date.isoformat(), "format": "json"}
        return client.get("/diagnostics/why", params=parameters).json()

    try:
        for dag_id in dag_ids:
            airflow.wait_for_dag(dag_id)
            airflow.wait_for(lambda each=dag_id: not airflow.db.row("dag", dag_id=each).next_dagrun, "the last run")
            runs = sorted(airflow.db.rows("dag_run", dag_id=dag_id), key=lambda run: run.logical_date)
            assert len(runs) >= 4
            for run in runs:
                assert about(dag_id, run.logical_date)["subject"]["run_id"] == run.run_id
            for run, hours in ((run, hours) for run in runs[1:-1] for hours in (-1, 1)):
                assert about(dag_id, run.logical_date + timedelta(hours=hours))["chain"][0]["code"] == "off_schedule"
            # Without them, each date must still be known as one that the schedule has.
            for run in runs[1:-1]:
                airflow.wait_for_run(dag_id, run.run_id)
                airflow.sql("DELETE FROM dag_run WHERE id = :id", id=run.id)
                assert about(dag_id, run.logical_date)["logical_date"] == run.logical_date.isoformat()
            skipped = why(airflow, dag_id)["schedule"]["skipped"]
            assert skipped == [run.logical_date.isoformat() for run in reversed(runs[1:-1])]
        airflow.wait_for(lambda: airflow.db.rows("dag_run", dag_id="latest_only"), "the latest run")
        assert why(airflow, "latest_only", "--date", "5 days ago")["chain"][0]["code"] == "catchup_off"
        tomorrow = (datetime.now(timezone.utc) + timedelta(days=2)).date().isoformat()
        assert why(airflow, "latest_only", "--date", tomorrow)["chain"][0]["code"] == "not_due"
        assert why(airflow, "moving")["chain"][0]["code"] == "start_date_moves"
    finally:
        airflow.api("PATCH", "/dags/moving", json={"is_paused": True})
