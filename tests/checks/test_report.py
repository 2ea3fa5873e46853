import re

import pytest

from airflow_meta_plugin.checks.catalogue import CHECKS
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.release.installed import VERSION
from tests.support.asking import viewer
from tests.support.environment import ROOT
from tests.support.samples import ago, chain
from tests.support.sweep import SECRET, plant_secrets

OUR_PAGE = re.compile(r"(Overview|Failures|Why\?|Timing|Lineage|Checks|Queries|Triage|Tables|Schema) (page|tab)\b")


@pytest.fixture
def incident(stage):
    stage.job(latest_heartbeat=ago(minutes=-10))
    stage.dag(chain("sales", "extract", "load"))
    stage.run("sales", "nightly")
    stage.failed_try("sales", "nightly", "extract")
    stage.task("sales", "nightly", "extract", state="scheduled", pool="absent_pool")
    plant_secrets(stage, "sales", "nightly", "extract")
    stage.dag(chain("broken", "a"), has_import_errors=True)
    stage.import_error("broken.py", f"Traceback:\nValueError: {SECRET}-traceback")


def test_the_report_is_one_document_that_needs_nothing_else(ask, incident):
    html = ask.html("report", dag_id="sales", run_id="nightly")
    assert html.startswith("<!DOCTYPE html>") and html.count("<html") == 1 and "<style>" in html
    assert re.findall(r"""\b(?:href|src|action)=["']?[^>\s]*|<script|url\(|@import""", html) == ['href="data:,"']
    assert all(f'id="check-{name}"' in html for name in CHECKS)
    assert VERSION in html and "Lineage of" in html and "<code>task_instance</code>" in html


def test_the_report_says_why_work_is_stuck(ask, incident):
    stuck = ask.html("report").partition("Health checks")[0]
    assert "pool_missing" in stuck and "absent_pool" in stuck and "import_error" in stuck


def test_the_report_holds_no_secret_and_no_traceback(ask, incident):
    for wanted in ("html", "json"):
        body = ask.get("report", dag_id="sales", run_id="nightly", format=wanted).body
        assert "broken.py" in body and SECRET not in body


def test_the_command_writes_the_same_document(ask, incident, tmp_path):
    file = tmp_path / "report.html"
    finished = ask.command("report", " SALES", "nightly", "--output", str(file))
    assert (finished.status, finished.out) == (0, "") and "Lineage of" in file.read_text()
    bare = ask.command("report").out
    assert bare.startswith("<!DOCTYPE html>") and "Lineage of" not in bare


def test_it_can_be_downloaded(ask):
    response = ask.get("report", format="download")
    assert re.fullmatch(r'attachment; filename="airflow-report-[\d-]+\.html"', response.headers["Content-Disposition"])


def test_a_run_must_be_whole_and_readable(ask, incident):
    assert ask.error("report", dag_id="sales")[0] == ask.error("report", run_id="nightly")[0] == 400
    assert ask.error("report", dag_id="sales", run_id="nightly", who=viewer(["other"]))[0] == 404


def test_a_part_that_may_not_be_read_is_left_out_and_said_to_be(ask, incident):
    html = ask.html("report", dag_id="sales", run_id="nightly", who=viewer(without=[Resource.TASKS, Resource.RUNS]))
    assert "Lineage: left out" in html and "extract" not in html


def test_a_fix_names_our_pages_only_where_they_can_be_opened(stage, ask):
    """A check's words name one of our pages only through `PageOrCommand`."""
    stage.dag(chain("d", *(f"t{number}" for number in range(12))))
    stage.run("d", "r")
    for number in range(12):
        stage.failed_try("d", "r", f"t{number}", start=ago(minutes=6), end=ago(minutes=5), retry=False)
    assert "Failures page" in ask.html("checks/failure_spike")
    report = ask.html("report")
    assert "<code>airflow-meta failures --since 1h</code>" in report and not OUR_PAGE.search(report)
    for file in (ROOT / "airflow_meta_plugin" / "checks").rglob("*.py"):
        text = re.sub(r'"\s+"', "", file.read_text(encoding="utf-8"))
        assert not OUR_PAGE.search(re.sub(r'PageOrCommand\(\s*Message\(".*?"', "", text)), file
