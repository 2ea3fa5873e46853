import pytest

from tests.support.samples import ago, chain, column


@pytest.mark.airflow(below="3")
def test_an_sla_miss_is_joined_to_its_run_if_there_is_one(stage, ask):
    stage.dag(chain("d", "a"))
    run = stage.run("d", "r")
    for hours, date in ((1, run.logical_date), (2, ago(days=1))):
        stage.insert("sla_miss", dag_id="d", task_id="a", logical_date=date, timestamp=ago(hours=hours))
    assert column(ask.rows("sla_misses"), "run_id") == ["r", None]
    assert "sla_misses" in ask("queries/missed_deadlines")["unavailable"]


@pytest.mark.airflow(min="3")
def test_airflow_3_says_why_it_has_no_sla_misses(ask):
    result = ask("queries/sla_misses")
    assert result["rows"] == [] and result["empty"] is None and "removed SLAs" in result["unavailable"]
    assert "removed SLAs" in ask.get("queries/sla_misses", format="csv").body


@pytest.mark.airflow(min="3.2")
def test_only_missed_deadlines_are_listed(stage, ask):
    stage.dag(chain("d", "a"))
    for run_id, missed in (("late", True), ("in_time", False)):
        callback = stage.insert("callback", type="triggerer", fetch_method="import_path", data={}, priority_weight=1)
        run = stage.run("d", run_id)
        stage.insert("deadline", dagrun_id=run.id, deadline_time=ago(hours=1), missed=missed, callback_id=callback)
    assert column(ask.rows("missed_deadlines"), "run_id") == ["late"]
