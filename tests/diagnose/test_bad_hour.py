"""Locked tables, slow reads and a spent deadline each cost only their own part of an answer."""

import time

import pytest
import sqlalchemy as sa

from tests.diagnose.scenes import ago, codes
from tests.support.faults import locked

on_a_server = pytest.mark.database("postgres", "mysql")


@pytest.fixture
def trouble(scene):
    """Its diagnosis reads `log`, `xcom`, `task_reschedule` and `import_error`."""
    scene.pool("closed", 0)
    scene.simple(tasks=("done", "t", "queued", "asleep"), pool="closed")
    scene.set("success", "done")
    scene.set("scheduled")
    scene.set("queued", "queued", queued_dttm=ago(hours=1))
    scene.set("up_for_reschedule", "asleep")
    assert sorted(scene.groups()) == [("pool_closed", 1), ("queued_not_started", 1)]
    return scene


@on_a_server
@pytest.mark.parametrize(
    "table", [pytest.param("log", marks=pytest.mark.airflow(min="2.10")), "xcom", "task_reschedule", "import_error"]
)
def test_a_locked_table_is_named_and_the_rest_shows(trouble, table):
    with locked(trouble.engine, table):
        overview = trouble.ask("")
        why = trouble.ask("why", dag_id="d", run_id="r")
    assert sorted(group["root"]["code"] for group in overview["groups"]) == ["pool_closed", "queued_not_started"]
    assert why["outlook"] == "needs_action"
    for answer in (overview, why):
        assert table in answer["gaps"][0] and "lock" in answer["gaps"][0]
    statuses = {check["name"]: check["status"] for check in overview["checks"]}
    assert statuses["stuck_queued"] == statuses["pool_pressure"] == "fail"


@on_a_server
def test_with_tasks_unreadable_the_components_and_dags_still_show(trouble):
    trouble.simple("broken", run=None)
    trouble.update("dag", {"dag_id": "broken"}, has_import_errors=True)
    trouble.kill("SchedulerJob")
    with locked(trouble.engine, "task_instance"):
        overview = trouble.ask("")
    assert {group["root"]["code"] for group in overview["groups"]} == {"scheduler_down", "import_error"}
    assert "task_instance" in overview["gaps"][0]
    statuses = {check["name"]: check["status"] for check in overview["checks"]}
    assert (statuses["scheduler"], statuses["stuck_queued"]) == ("fail", "unknown")


@on_a_server
def test_an_overview_with_a_gap_is_not_healthy(scene):
    scene.simple()
    with locked(scene.engine, "task_instance"):
        overview = scene.ask("")
    assert (overview["groups"], overview["healthy"]) == ([], False)


@pytest.fixture
def clock(monkeypatch):
    """Moves the monotonic clock on, as if that much work had been done."""
    real, skipped = time.monotonic, []
    monkeypatch.setattr(time, "monotonic", lambda: real() + sum(skipped))
    return skipped.append


def skip_on_judging(monkeypatch, clock, task_id):
    from airflow_meta_plugin.diagnose.stuck import judging

    judge = judging.judge_task

    def slowly(facts, run, task):
        if task.task_id == task_id:
            clock(17)
        return judge(facts, run, task)

    monkeypatch.setattr(judging, "judge_task", slowly)


def test_the_deadline_ends_our_own_work_and_says_that_it_was_ours(scene, monkeypatch, clock):
    scene.simple(tasks="abcdt", chain=True)
    scene.set("failed", "a")
    skip_on_judging(monkeypatch, clock, "d")
    answer = scene.ask("why", dag_id="d", run_id="r", task_id="t")
    assert (codes(answer["chain"]), answer["outlook"]) == (["upstream_pending"] * 2 + ["unexplained"], "unknown")
    assert "request_timeout_seconds" in answer["gaps"][0] and "database is slow" not in answer["gaps"][0]


def test_a_late_overview_shows_what_it_found_and_counts_the_rest(scene, monkeypatch, clock):
    scene.pool("closed", 0)
    for dag_id, task_id in (("first", "slow"), ("second", "t")):
        scene.simple(dag_id, tasks=[task_id], pool="closed")
        scene.set("scheduled", task_id, dag_id=dag_id)
    skip_on_judging(monkeypatch, clock, "slow")
    overview = scene.ask("")
    assert [(group["root"]["code"], group["count"]) for group in overview["groups"]] == [("pool_closed", 1)]
    assert (overview["not_examined"], overview["healthy"]) == (1, False)


def test_a_deadline_that_the_database_used_up_says_so(trouble, clock):
    def read_slowly(connection, cursor, statement, *_):
        if "task_instance" in statement:
            clock(21)

    sa.event.listen(trouble.engine, "after_cursor_execute", read_slowly)
    try:
        overview = trouble.ask("")
    finally:
        sa.event.remove(trouble.engine, "after_cursor_execute", read_slowly)
    assert "database is slow" in overview["gaps"][0]
