"""Locked tables, slow reads and a spent deadline each cost only their own part of an answer."""

import time
from functools import reduce
from operator import rshift

import pytest
import sqlalchemy as sa

from airflow_meta_plugin.core.errors import TooSlow
from airflow_meta_plugin.core.messages import Message
from tests.diagnose.scenes import ago, bash, codes, sensor_source
from tests.support.airflow_api import DAG, ExternalTaskSensor
from tests.support.faults import locked

on_a_server = pytest.mark.database("postgres", "mysql")


@pytest.fixture
def trouble(scene):
    """Its diagnosis reads `log`, `xcom`, `task_reschedule` and `import_error`."""
    # Old enough to be searched for a stall.
    scene.update("job", {}, start_date=ago(days=1))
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


@on_a_server
@pytest.mark.parametrize("table", ["serialized_dag", "slot_pool"])
def test_why_answers_without_a_table_that_its_rules_need(trouble, table):
    with locked(trouble.engine, table):
        answer = trouble.ask("why", dag_id="d", run_id="r")
    assert answer["outlook"] == "unknown" and table in answer["gaps"][0]


def test_a_failed_search_for_a_stall_spoils_only_the_scheduler_check(trouble, monkeypatch):
    def too_slow(reader, *arguments):
        raise TooSlow(Message("Too slow."))

    monkeypatch.setattr("airflow_meta_plugin.model.facts.loading.neglected_runs", too_slow)
    overview = trouble.ask("")
    assert len(overview["groups"]) == 2 and len(overview["gaps"]) == 1
    assert {check["name"]: check["status"] for check in overview["checks"]}["scheduler"] == "unknown"


def test_a_long_cycle_gives_a_short_answer(scene):
    length = 150
    with DAG("d") as dag:
        sensor = ExternalTaskSensor(task_id="t", external_dag_id="other", external_task_id="t")
        reduce(rshift, (bash(f"step{number}") for number in range(length)), sensor)
    scene.add(dag, source=sensor_source())
    scene.set("running")
    with DAG("other") as other:
        ExternalTaskSensor(task_id="t", external_dag_id="d", external_task_id=f"step{length - 1}")
    scene.add(other, source=sensor_source())
    scene.set("running", dag_id="other")
    root = scene.why()["chain"][-1]
    assert (root["code"], len(root["evidence"])) == ("deadlock", 30)
    assert scene.ask.html("why", dag_id="d", run_id="r", task_id="t").count("<li value=") == 20


def test_the_middle_of_a_very_long_chain_is_counted(scene):
    scene.simple(tasks=[f"t{number:03}" for number in range(250)], chain=True, pool="absent")
    scene.set("scheduled", "t000")
    answer = scene.why("d", "r", "t249")
    assert (len(answer["chain"]), answer["chain_left_out"], answer["chain"][-1]["code"]) == (200, 50, "pool_missing")
    assert "230" in scene.ask.command("why", "d", "r", "t249").out
