"""The fixtures stage what they say, and the markers select what they say."""

import os
import subprocess
import sys
from datetime import datetime, timedelta, timezone

import pytest
import sqlalchemy as sa
from airflow import settings

from tests.support.airflow_api import AIRFLOW_VERSION, DAG, Asset, BashOperator, EmptyOperator
from tests.support.environment import ROOT, airflow_environment
from tests.support.servers import MissingServerError, find_binary

NOON = datetime(2024, 5, 1, 12, tzinfo=timezone.utc)
LOAD = ("etl", "first", "load")


def etl(**arguments):
    with DAG("etl", **arguments) as dag:
        extract = EmptyOperator(task_id="extract")
        extract >> BashOperator(task_id="load", bash_command="true", retries=2, pool="warehouse")
        BashOperator.partial(task_id="fan").expand(bash_command=EmptyOperator(task_id="plan").output)
    return dag


@pytest.fixture
def run(stage):
    stage.dag(etl())
    return stage.run("etl", "first")


def test_airflow_uses_the_chosen_database(stage, database_server):
    assert stage.engine.url == sa.engine.make_url(database_server.url("staged"))
    assert stage.engine.dialect.name.startswith(database_server.kind)


def test_the_callers_airflow_settings_are_dropped(monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONFIG", "production.cfg")
    assert "AIRFLOW_CONFIG" not in airflow_environment("home", "sqlite://")


def test_a_further_database_is_empty(database_server):
    engine = sa.create_engine(database_server.create_database("further"), poolclass=sa.pool.NullPool)
    assert sa.inspect(engine).get_table_names() == []


def test_a_missing_server_is_named():
    with pytest.raises(MissingServerError, match="no-such-server"):
        find_binary("no-such-server")


def test_reset_gives_the_fresh_database_back(stage):
    fresh = {name: stage.rows(name) for name in stage.tables}
    assert [pool.pool for pool in fresh["slot_pool"]] == ["default_pool"]
    assert (fresh["connection"], fresh["dag"], fresh["ab_user"]) == ([], [], [])
    stage.dag(etl())
    stage.run("etl", "first")
    stage.failed_try(*LOAD)
    stage.pool("default_pool", 0)
    stage.update("alembic_version", {}, version_num="other")
    stage.reset()
    assert {name: stage.rows(name) for name in stage.tables} == fresh


def test_foreign_keys_hold_after_a_reset(stage, run):
    stage.delete("dag_run", run_id="first")
    assert stage.rows("task_instance") == []


def test_a_dag_is_written_with_its_code_and_can_be_rewritten(stage):
    stage.dag(etl(), paused=True, fileloc="team/etl.py")
    assert stage.row("dag").is_paused
    assert stage.row("dag_code").fileloc == os.path.join(settings.DAGS_FOLDER, "team/etl.py")
    stage.dag(etl(max_active_runs=3), fileloc="team/etl.py")
    assert not stage.row("dag").is_paused
    assert stage.scheduler_dag("etl").max_active_runs == 3


@pytest.mark.airflow(min="2.4")
def test_a_dags_assets_are_written(stage):
    stage.dag(DAG("consumer", schedule=[Asset("file:///orders")]))
    assert stage.row("asset" if AIRFLOW_VERSION >= (3,) else "dataset").uri == "file:///orders"
    assert stage.run("consumer", "fed", run_type="asset_triggered").run_type.endswith("set_triggered")


def test_a_run_gets_its_task_instances(stage, run):
    assert (run.state, run.run_type) == ("running", "manual")
    assert {task.task_id for task in stage.rows("task_instance", state=None)} == {"extract", "load", "plan", "fan"}
    assert (stage.task(*LOAD).pool, stage.task(*LOAD).max_tries) == ("warehouse", 2)
    assert stage.run("etl", "<b> 2").logical_date == run.logical_date + timedelta(days=1)


@pytest.mark.parametrize("schedule", ["0 12 * * *", timedelta(days=1)])
def test_a_scheduled_run_takes_its_date_and_columns(stage, schedule):
    stage.dag(etl(schedule=schedule))
    stage.run("etl", "daily", state="failed", logical_date=NOON, run_type="scheduled", end_date=NOON)
    run = stage.row("dag_run", logical_date=NOON)
    assert (run.state, run.run_type, run.data_interval_start, run.end_date) == ("failed", "scheduled", NOON, NOON)


@pytest.mark.airflow(min="3")
def test_a_run_may_have_no_logical_date(stage, run):
    assert stage.run("etl", "undated", logical_date=None).logical_date is None


def test_map_indexes_replace_the_unexpanded_row(stage, run):
    stage.task("etl", "first", "fan", 0, state="success")
    stage.task("etl", "first", "fan", 1, state="failed")
    states = {task.map_index: task.state for task in stage.rows("task_instance", task_id="fan")}
    assert states == {0: "success", 1: "failed"}


def test_a_mistyped_task_or_column_is_an_error(stage, run):
    with pytest.raises(LookupError, match="lode"):
        stage.task("etl", "first", "lode", state="failed")
    with pytest.raises(KeyError, match="evnt"):
        stage.insert_many("log", [{"evnt": "paused"}])


def test_failed_tries_leave_this_versions_records(stage, run):
    assert stage.failed_try(*LOAD, start=NOON).state == "up_for_retry"
    last = stage.failed_try(*LOAD, retry=False)
    assert (last.state, last.try_number) == ("failed", 2)
    retried = "up_for_retry" if AIRFLOW_VERSION >= (3,) else "failed"
    events = stage.rows("log", logical_date=run.logical_date)
    assert [row.event for row in events] == ["running", retried, "running", "failed"]
    if AIRFLOW_VERSION < (3,):
        assert [row.duration for row in stage.rows("task_fail")] == [10, 10]
    if AIRFLOW_VERSION >= (2, 10):
        earlier = stage.row("task_instance_history")
        assert (earlier.try_number, earlier.state, earlier.start_date, earlier.duration) == (1, "failed", NOON, 10)


def test_small_records_are_written(stage, run):
    stage.reschedule(*LOAD, until=NOON)
    stage.xcom(*LOAD, key="rows", value={"count": 3})
    stage.pool("warehouse", 4)
    stage.import_error("broken.py")
    stage.insert_many("log", [{"event": "paused", "logical_date": NOON}] * 3)
    assert stage.row("job", id=stage.job("TriggererJob")).job_type == "TriggererJob"
    assert stage.row("task_reschedule").reschedule_date == NOON
    assert stage.row("xcom", key="rows").value in ({"count": 3}, b'{"count": 3}')
    assert stage.row("slot_pool", pool="warehouse").slots == 4
    assert stage.row("import_error").filename.endswith("broken.py")
    assert len(stage.rows("log", logical_date=NOON)) == 3


def test_secrets_are_stored_encrypted(stage):
    stage.connection("crm", password="hunter2")
    stage.variable("token", "hunter2")
    assert stage.row("connection").password.startswith("gAAAA")
    assert stage.row("variable").val.startswith("gAAAA")


SAMPLE_TESTS = """
import pytest

@pytest.mark.airflow(min="2.3", below="99")
@pytest.mark.database("sqlite", "mysql")
def test_applies(): pass

@pytest.mark.airflow(min="99")
def test_too_old(): pass

@pytest.mark.airflow(below="2.3")
def test_too_new(): pass

@pytest.mark.database("postgres")
def test_other_database(): pass

def test_skips(): pytest.skip()

@pytest.mark.xfail
def test_expected_to_fail(): assert False
"""


def test_markers_deselect_and_skips_fail(tmp_path):
    (tmp_path / "test_sample.py").write_text(SAMPLE_TESTS)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "tests.conftest", str(tmp_path)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert "2 failed, 1 passed, 3 deselected" in done.stdout
    assert done.returncode == 1
