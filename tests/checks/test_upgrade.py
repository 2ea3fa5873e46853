import pickle

import pytest

from tests.checks.breaking import delete_without_cascade, execute
from tests.support.samples import ago, chain

on_airflow_2 = pytest.mark.airflow(below="3")


@pytest.fixture
def run(stage):
    stage.dag(chain("d", "a"))
    return stage.run("d", "r")


@on_airflow_2
def test_an_xcom_too_large_to_migrate_fails(stage, check, run, configure):
    for number, value in enumerate(["x" * 60_000, None, True, -1.5, float("nan"), [1], {"a": "\0"}]):
        stage.xcom("d", "r", "a", key=f"k{number}", value=value)
    configure(large_xcom_bytes=50_000)
    assert (check("large_xcoms").status, check("upgrade_blockers").status) == ("warn", "ok")
    configure(upgrade_xcom_bytes=55_000)
    result = check("upgrade_blockers")
    assert (result.status, result.named) == ("fail", ["a"]) and "`k0` takes 60 kB" in result.said


@on_airflow_2
@pytest.mark.slow
@pytest.mark.database("postgres")
def test_an_xcom_near_the_limit_of_jsonb_fails_by_default(stage, check, run):
    stage.xcom("d", "r", "a")
    with stage.engine.begin() as connection:
        connection.exec_driver_sql(
            """UPDATE xcom SET value = convert_to('"' || repeat('x', 268000000) || '"', 'UTF8')"""
        )
    assert check("upgrade_blockers").status == "fail"


@on_airflow_2
@pytest.mark.parametrize("stored, status", [(pickle.dumps({1}), "warn"), (b"file://bucket/key", "fail"), (b"", "fail")])
def test_an_xcom_that_is_not_json_is_reported_without_its_value(stage, check, run, stored, status):
    stage.xcom("d", "r", "a")
    stage.update("xcom", {}, value=stored)
    result = check("upgrade_blockers")
    assert result.status == status and "bucket" not in str(result)


@on_airflow_2
def test_reschedules_without_their_task_fail(stage, check, run):
    stage.reschedule("d", "r", "a")
    assert check("upgrade_blockers").status == "ok"
    delete_without_cascade(stage.engine, "task_instance", "task_id = 'a'")
    result = check("upgrade_blockers")
    assert (result.status, result.named) == ("fail", ["task_reschedule"])


@pytest.mark.airflow(min="2.4", below="3")
def test_a_dataset_uri_longer_than_airflow_3_stores_fails(stage, check):
    for length, status in ((1500, "ok"), (1501, "fail")):
        stage.insert("dataset", uri="x" * length, extra={}, created_at=ago(days=1), updated_at=ago(days=1))
        assert check("upgrade_blockers").status == status


@pytest.mark.airflow(min="3")
def test_airflow_3_has_nothing_to_block(check):
    assert check("upgrade_blockers").status == "not_applicable"


@on_airflow_2
@pytest.mark.proves("upgrade_blockers")
def test_the_statements_delete_just_the_records_whose_task_is_gone(stage, check, run):
    stage.run("d", "kept")
    for run_id in ("r", "kept"):
        stage.reschedule("d", run_id, "a")
    delete_without_cascade(stage.engine, "task_instance", "run_id = 'r'")
    execute(stage.engine, *check("upgrade_blockers").codes)
    assert check("upgrade_blockers").status == "ok" and len(stage.rows("task_reschedule")) == 1
