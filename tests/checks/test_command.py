import json
import subprocess

import pytest
import sqlalchemy as sa

from airflow_meta_plugin.checks.catalogue import CHECKS
from tests.checks.breaking import reading_from
from tests.support.environment import ROOT
from tests.support.samples import ago, chain


@pytest.fixture
def warning(stage):
    stage.dag(chain("some_dag", "some_task"))
    stage.run("some_dag", "r")
    stage.task("some_dag", "r", "some_task", state="running", start_date=ago(hours=3))


@pytest.fixture
def database_down(database, monkeypatch, tmp_path):
    """The server, or on SQLite the folder, has no such database."""
    absent = str(tmp_path / "absent.db") if database.engine.dialect.name == "sqlite" else "absent"
    with reading_from(sa.create_engine(database.engine.url.set(database=absent)), database, monkeypatch):
        yield


@pytest.mark.parametrize(
    "arguments, status",
    [
        (["schema_version", " Long-Running "], 0),
        (["long_running", "--fail-on", "WARN"], 1),
        (["schema_version", "--fail-on", "warn"], 0),
        (["schema_version", "scheduler"], 1),
        (["schema_version", "scheduler", "--skip", "scheduler"], 0),
        (["scheduler", "--skip", "scheduler"], 2),
        (["schedular"], 2),
        (["--fail-on", "never"], 2),
    ],
)
def test_the_exit_status(ask, warning, arguments, status):
    assert ask.command("check", *arguments).status == status


def test_a_check_that_could_not_run_exits_1(ask, configure):
    configure(long_running_seconds="-1")
    assert ask.command("check", "long_running").status == 1


def test_the_command_gives_what_the_page_does(ask, warning):
    finished = ask.command("check", "--format", "json", "--scans", "no")
    names = [each["name"] for each in json.loads(finished.out)["checks"]]
    assert names == [each["name"] for each in ask("checks", scans="no")["checks"]]
    assert "long_running" in names and "orphan_rows" not in names
    text = ask.command("check").out
    assert all(name in text for name in CHECKS) and "some_dag / r / some_task" in text


def test_an_unknown_check_suggests_the_nearest(ask):
    status, message = ask.error("checks/schedular")
    assert status == 404 and "`scheduler`" in message


def test_with_the_database_down_it_exits_3_and_replaces_old_metrics(ask, database_down, tmp_path):
    metrics = tmp_path / "airflow.prom"
    metrics.write_text("airflow_meta_up 1\n")
    assert ask.command("check", "--format", "prometheus", "--output", str(metrics)).status == 3
    assert metrics.read_text().endswith("\nairflow_meta_up 0\n")
    assert ask.command("check", "upgrade_blockers").status == ask.command("report").status == 3
    assert ask.get("checks").status == ask.get("checks", format="prometheus").status == 503


def test_an_output_file_that_cannot_be_written_is_bad_usage(ask, tmp_path):
    finished = ask.command("check", "schema_version", "--output", str(tmp_path / "absent" / "file"))
    assert finished.status == 2 and "No such file" in finished.err and list(tmp_path.iterdir()) == []


def test_metrics_have_no_label_from_a_dag(ask, warning):
    metrics = ask.get("checks", format="prometheus").body
    assert 'airflow_meta_check_status{check="long_running",status="warn"} 1\n' in metrics
    assert 'airflow_meta_check_status{check="long_running",status="ok"} 0\n' in metrics
    assert 'airflow_meta_check_findings{check="long_running"} 1\n' in metrics
    assert "some_" not in metrics


def promtool(*arguments, text=None):
    finished = subprocess.run(["promtool", *arguments], input=text, capture_output=True, text=True, cwd=ROOT)
    assert finished.returncode == 0, finished.stdout + finished.stderr


@pytest.mark.needs("promtool")
def test_promtool_accepts_the_metrics(stage, ask, warning):
    stage.job()
    promtool("check", "metrics", text=ask.command("check", "--format", "prometheus").out)


@pytest.mark.needs("promtool")
def test_promtool_accepts_the_metrics_of_a_database_that_is_down(ask, database_down):
    promtool("check", "metrics", text=ask.command("check", "--format", "prometheus").out)


@pytest.mark.needs("promtool")
def test_the_alert_rules_fire_when_they_should():
    promtool("check", "rules", "docs/alerts.yml")
    promtool("test", "rules", "tests/checks/alert_cases.yml")
