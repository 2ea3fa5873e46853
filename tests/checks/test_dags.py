from datetime import timedelta

import pytest

from tests.support.asking import viewer
from tests.support.environment import AIRFLOW_3
from tests.support.samples import ago, chain

GONE = {"is_stale": True} if AIRFLOW_3 else {"is_active": False}


def test_an_import_error_fails_and_its_traceback_stays_out(stage, ask, check):
    stage.dag(chain("mine", "a"))
    assert check("import_errors").status == "ok"
    stage.import_error("broken.py", "ValueError: marker")
    result = check("import_errors")
    assert result.status == "fail" and result.named[0].endswith("broken.py")
    assert "marker" not in str(result) + ask.html("checks/import_errors")
    assert check("import_errors", who=viewer(["mine"])).findings == []


def test_dags_that_vanish_while_their_files_exist_warn(stage, check):
    stage.dag(chain("fresh", "a"))
    for dag_id in ("one", "two"):
        stage.dag(chain(dag_id, "a"), last_parsed_time=ago(minutes=20), **GONE)
    result = check("stale_dags")
    assert (result.status, sorted(result.named)) == ("warn", ["one", "two"])
    assert "--num-runs" in result.fix and "dag_stale_not_seen_duration" in result.fix
    stage.run("two", "unfinished")
    assert check("stale_dags").status == "fail"


def test_an_active_dag_that_is_no_longer_parsed_warns_unless_airflow_parses_that_rarely(stage, check, configure):
    stage.dag(chain("d", "a"), last_parsed_time=ago(hours=1))
    assert check("stale_dags").named == ["d"]
    configure("dag_processor" if AIRFLOW_3 else "scheduler", min_file_process_interval=3600)
    assert check("stale_dags").status == "ok"


def test_retired_and_broken_dags_are_not_stale(stage, check):
    stage.dag(chain("long_gone", "a"), last_parsed_time=ago(days=30), **GONE)
    stage.dag(chain("paused_first", "a"), paused=True, last_parsed_time=ago(minutes=20), **GONE)
    stage.dag(chain("broken", "a"), last_parsed_time=ago(minutes=20), **GONE)
    stage.import_error("broken.py")
    assert check("stale_dags").status == "ok"


def test_a_file_that_waits_long_for_its_turn_warns_but_a_dead_processor_is_not_slow(stage, check):
    stage.dag(chain("behind", "a"), last_parsed_time=ago(minutes=10))
    stage.dag(chain("other", "a"), last_parsed_time=ago(minutes=9))
    assert check("slow_parsing").status == "ok"
    stage.update("dag", {"dag_id": "other"}, last_parsed_time=ago(minutes=0))
    result = check("slow_parsing")
    assert result.status == "warn" and [name.rpartition("/")[2] for name in result.named] == ["behind.py"]
    section = "dag_processor" if AIRFLOW_3 else "scheduler"
    assert "`behind`" in result.fix and f"`[{section}] parsing_processes`" in result.fix


@pytest.mark.airflow(min="3")
def test_a_file_that_takes_long_to_parse_warns(stage, check):
    stage.dag(chain("d", "a"), last_parse_duration=14)
    assert check("slow_parsing").status == "ok"
    stage.update("dag", {}, last_parse_duration=25)
    result = check("slow_parsing")
    assert result.status == "warn" and "25 s" in result.summary and "15 s" in result.summary
    assert "`d`" in result.fix and "`[core] dagbag_import_timeout`" in result.fix


@pytest.fixture
def every_five_minutes(stage):
    stage.job(start_date=ago(days=2))
    stage.dag(chain("d", "a", schedule=timedelta(minutes=5), max_active_runs=1))
    stage.run("d", "scheduled__old", "success", logical_date=ago(days=1), start_date=ago(days=1), end_date=ago(days=1))

    def due(when):
        stage.update("dag", {}, next_dagrun=when or ago(days=1), next_dagrun_create_after=when)

    return due


def test_a_dag_that_silently_stops_getting_runs_fails(stage, check, every_five_minutes):
    every_five_minutes(None)
    result = check("overdue_dags")
    assert (result.status, result.named) == ("fail", ["d"])
    assert check("overdue_dags", who=viewer(["other"])).findings == []
    stage.run("d", "scheduled__active", logical_date=ago(hours=1))
    assert check("overdue_dags").status == "ok"


def test_a_dag_is_overdue_only_well_past_its_time_and_also_without_a_scheduler(stage, check, every_five_minutes):
    every_five_minutes(ago(seconds=10))
    assert check("overdue_dags").status == "ok"
    every_five_minutes(ago(hours=1))
    assert check("overdue_dags").status == "fail"
    stage.delete("job")
    assert check("overdue_dags").status == "fail"
    stage.update("dag", {}, is_paused=True)
    assert check("overdue_dags").status == "ok"


@pytest.mark.airflow(min="3")
def test_an_unchanged_dag_that_gains_versions_warns(stage, check):
    for dag_id in ("churns", "deployed_often", "churned_last_week"):
        stage.dag(chain(dag_id, "a"))
        code = stage.row("dag_code", dag_id=dag_id)
        created = ago(days=7) if dag_id == "churned_last_week" else ago(hours=1)
        versions = [{"dag_id": dag_id, "version_number": number, "created_at": created} for number in range(2, 501)]
        stage.insert_many("dag_version", versions)
        stage.insert_many(
            "dag_code",
            [
                {
                    **{name: code[name] for name in ("dag_id", "fileloc", "source_code")},
                    "dag_version_id": version.id,
                    "source_code_hash": str(version.version_number)
                    if dag_id == "deployed_often"
                    else code.source_code_hash,
                }
                for version in stage.rows("dag_version", dag_id=dag_id)
                if version.version_number > 1
            ],
        )
    result = check("version_churn")
    assert (result.status, result.named) == ("warn", ["churns"]) and "500 versions" in result.said


@pytest.mark.airflow(below="3")
def test_airflow_2_has_no_versions_to_churn(check):
    assert check("version_churn").status == "not_applicable"
