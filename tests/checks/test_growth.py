import re
import shlex
from datetime import timedelta

import pytest
import sqlalchemy as sa

from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.release.cleanup import also_cleaned, cleaned_through
from airflow_meta_plugin.db.statistics import ages
from tests.checks.breaking import execute, paste
from tests.support.asking import viewer
from tests.support.environment import AIRFLOW_3
from tests.support.samples import ago, chain


def log_events(stage, days, each_day=1):
    noon = ago(hours=1)
    stage.insert_many(
        "log", [{"event": "x", "dttm": noon - timedelta(days=day)} for day in days for _ in range(each_day)]
    )


def finding_on(result, table):
    return next(each["summary"] for each in result.findings if each["subject"]["name"] == table)


@pytest.mark.proves("table_growth")
def test_history_that_piles_up_warns_and_the_command_removes_what_it_says(stage, check, configure):
    stage.dag(chain("d", "a"))
    for number, days in enumerate([400, 300, 200, 1]):
        stage.run("d", f"r{number}", "success", start_date=ago(days=days))
        stage.task("d", f"r{number}", "a", state="success", start_date=ago(days=days))
        stage.xcom("d", f"r{number}", "a", timestamp=ago(days=days))
    log_events(stage, [400, 300, 200, *range(7)], each_day=100)
    assert check("table_growth").status == "ok"
    configure(large_table_rows=4)
    result = check("table_growth", who=viewer(without=[Resource.USERS]))
    assert result.status == "warn" and set(result.named) == {"log", "xcom", "task_instance", "dag_run"}
    assert "It has 1,000 rows" in finding_on(result, "log") and "per day: 100." in finding_on(result, "log")
    assert "remove about 300 of them" in finding_on(result, "log") and "never started" in result.fix
    dry_run, for_real = map(shlex.split, result.codes)
    assert dry_run == [*for_real[:-1], "--dry-run"]
    assert "keeps no copy" in result.fix and "free space" in result.fix
    paste(result.codes[1], "delete rows\n")
    assert len(stage.rows("log", event="x")) == 700 and len(stage.rows("dag_run")) == len(stage.rows("xcom")) == 1
    assert "log" not in check("table_growth").named and check("leftover_tables").status == "ok"


@pytest.mark.slow
def test_cleaning_runs_touches_only_the_tables_that_the_advice_names(stage, check, configure, altered_schema):
    stage.dag(chain("d", "a"))
    for number, days in enumerate([400, 300, 200, 1]):
        stage.run("d", f"r{number}", "success", start_date=ago(days=days))
    stage.delete("task_instance", run_id="r3")
    stage.task("d", "r0", "a", state="success", start_date=ago(days=400))
    stage.xcom("d", "r0", "a", timestamp=ago(days=400))
    stage.reschedule("d", "r0", "a")
    configure(large_table_rows=4)
    result = check("table_growth", who=viewer(without=[Resource.USERS]))
    assert result.named == ["dag_run"]
    going, lost = (
        set(re.findall(r"`(\w+)`", re.search(f"{words} (.*?)\\. ", result.fix)[1]))
        for words in ("related rows from", "archived from")
    )
    paste(result.codes[0])
    assert len(stage.rows("dag_run")) == 4
    paste(result.codes[1].replace(" --skip-archive", ""), "delete rows\n")
    archives = [name for name in sa.inspect(stage.engine).get_table_names() if name.startswith("_airflow_deleted__")]
    execute(stage.engine, *(f"DROP TABLE {name}" for name in archives))
    emptied = {name for name in ("task_instance", "xcom", "task_reschedule") if not stage.rows(name)}
    assert len(emptied) == 3 and emptied <= going
    assert emptied - {name.split("__")[1] for name in archives} == emptied & lost


@pytest.mark.airflow(min="2.11")
def test_expired_sessions_can_all_go_now(stage, check, configure):
    def add(name, count, days):
        expiry = ago(days=days).replace(tzinfo=None)
        stage.insert_many("session", [{"session_id": f"{name}{at}", "expiry": expiry} for at in range(count)])

    configure(large_table_rows=20)
    add("live", 24, days=-10)
    add("ended", 4, days=2)
    assert "session" not in check("table_growth").named
    add("expired", 72, days=2)
    result = check("table_growth")
    assert "session" in result.named and "76%, have expired" in finding_on(result, "session")
    command = shlex.split(result.codes[-1])
    assert command[command.index("--tables") + 1] == "session"
    assert ago(days=1).isoformat() < command[command.index("--clean-before-timestamp") + 1] < ago(days=-1).isoformat()


def test_the_largest_table_comes_first(stage, check, configure):
    stage.job(latest_heartbeat=ago(days=400))
    stage.insert_many("log", [{"event": "x", "dttm": ago(days=400), "extra": "x" * 1000}] * 1000)
    if stage.engine.dialect.name == "mysql":
        execute(stage.engine, "ANALYZE TABLE log")
    configure(large_table_bytes=1)
    assert check("table_growth").named[0] == "log"


def test_a_large_table_that_is_cleaned_every_month_is_fine(stage, check, configure):
    log_events(stage, range(115), each_day=10)
    configure(large_table_rows=1000)
    assert check("table_growth").status == "ok"
    configure(retention_days=30)
    assert check("table_growth").named == ["log"]


def test_a_large_table_that_the_command_does_not_cover_says_so(stage, check, configure):
    stage.insert_many("log_template", [{"filename": "x", "elasticsearch_id": "x", "created_at": ago(days=1)}] * 1000)
    configure(large_table_rows=1000)
    result = check("table_growth")
    assert (result.named, result.codes) == (["log_template"], []) and "will not help" in result.fix


def test_a_large_table_is_sampled_to_about_the_right_figures(stage, check, configure, monkeypatch):
    monkeypatch.setattr("airflow_meta_plugin.db.statistics.ages.SAMPLE_ROWS", 6000)
    log_events(stage, reversed(range(200)), each_day=60)
    execute(stage.engine, "ANALYZE TABLE log" if stage.engine.dialect.name == "mysql" else "ANALYZE log")
    configure(large_table_rows=10_000)
    said = finding_on(check("table_growth"), "log")
    assert "in a sample" in said and 40 <= int(re.search(r"or (\d+)%", said)[1]) <= 70


@pytest.mark.parametrize("table, column", [("task_instance", "start_date"), ("xcom", "timestamp")])
def test_a_table_without_an_integer_id_is_sampled_through_its_runs(stage, database, monkeypatch, table, column):
    monkeypatch.setattr(ages, "SAMPLE_ROWS", 999)
    stage.dag(chain("d", "a"))
    for days in (100, 1):
        stage.run("d", f"r{days}")
        stage.task("d", f"r{days}", "a", start_date=ago(days=days))
        stage.xcom("d", f"r{days}", "a", timestamp=ago(days=days))
    with database.read() as reader:
        measured = ages.row_ages(reader, table, column, 1000, ago(days=50), ago(days=0))
    assert (measured.sampled, measured.rows, measured.old_rows) == (True, 1000, 500)


def test_tables_that_shrink_only_with_another_name_that_one(database):
    with database.read() as reader:
        assert cleaned_through(reader, "rendered_task_instance_fields") == "task_instance"
        assert cleaned_through(reader, "serialized_dag") == ("dag_version" if AIRFLOW_3 else None)
        # Airflow would delete these, and with them deferred tasks and DAGs.
        assert cleaned_through(reader, "trigger") is cleaned_through(reader, "dag") is None
    assert {"task_instance", "xcom"} <= set(also_cleaned(["dag_run"]))
