from datetime import timedelta

import pytest

from airflow_meta_plugin.core.viewer import Resource
from tests.support.asking import viewer
from tests.support.environment import AIRFLOW_VERSION
from tests.support.samples import ago, chain, ran

KEY = ("d", "r", "a")


@pytest.fixture(autouse=True)
def run(stage):
    stage.dag(chain("d", "a"))
    stage.run("d", "r")


def task(ask, **arguments):
    return ask("run", dag_id="d", run_id="r", **arguments)["tasks"][0]


def outcomes(ask, **arguments):
    return [(each["try_number"], each["state"]) for each in task(ask, **arguments)["attempts"]]


def succeed(stage, start, try_number):
    columns = ran(start, 1, try_number=try_number)
    stage.task(*KEY, **columns)
    stage.event("running", *KEY, dttm=start, try_number=try_number)
    stage.event("success", *KEY, dttm=columns["end_date"] + timedelta(milliseconds=20), try_number=try_number)


@pytest.mark.parametrize("without", [[], [Resource.EVENTS]])
def test_tries_seconds_apart_are_each_counted_once(stage, ask, without):
    start = ago(minutes=5)
    for offset in (0, 2):
        stage.failed_try(*KEY, start=start + timedelta(seconds=offset), end=start + timedelta(seconds=offset + 1))
    succeed(stage, start + timedelta(seconds=4), 3)
    assert outcomes(ask, who=viewer(without=without)) == [(1, "failed"), (2, "failed"), (3, "success")]
    attempts = task(ask, who=viewer(without=without))["attempts"]
    assert [each["duration"] for each in attempts] == [1, 1, 1]
    assert all(("log" in each["sources"]) == (not without) for each in attempts)


def test_a_try_that_waits_for_its_retry_is_in_every_table_and_counted_once(stage, ask):
    stage.failed_try(*KEY)
    (attempt,) = task(ask)["attempts"]
    recorded = {table for table in ("task_fail", "task_instance_history") if stage.has(table)}
    assert (attempt["state"], set(attempt["sources"])) == ("failed", {"task_instance", "log", *recorded})


@pytest.mark.parametrize("state", ["scheduled", "queued"])
def test_a_retry_that_has_not_started_is_no_attempt(stage, ask, state):
    stage.failed_try(*KEY)
    stage.task(*KEY, state=state, try_number=2 if AIRFLOW_VERSION >= (2, 10) else 1)
    assert outcomes(ask) == [(1, "failed")] and task(ask)["gaps"] == []


def test_a_running_retry_has_no_end(stage, ask):
    stage.failed_try(*KEY, start=ago(minutes=5))
    stage.task(*KEY, state="running", try_number=2, start_date=ago(minutes=1), end_date=None)
    assert outcomes(ask) == [(1, "failed"), (2, "running")] and task(ask)["attempts"][1]["end"] is None


def test_a_sleeping_sensor_is_on_its_first_try(stage, ask):
    stored = 1 if AIRFLOW_VERSION >= (2, 10) else 0
    stage.task(*KEY, **ran(ago(minutes=5), 1, "up_for_reschedule", try_number=stored))
    assert outcomes(ask) == [(1, "up_for_reschedule")]


@pytest.mark.parametrize("state", ["skipped", "upstream_failed", "success", None])
def test_a_task_that_never_ran_has_no_attempt_although_it_has_dates(stage, ask, state):
    stage.task(*KEY, **ran(ago(minutes=5), 0, state, try_number=0))
    assert outcomes(ask) == []


def test_marking_a_failure_as_success_does_not_rewrite_its_try(stage, ask):
    stage.failed_try(*KEY, retry=False)
    stage.task(*KEY, state="success")
    assert (task(ask)["state"], outcomes(ask)) == ("success", [(1, "failed")])


def test_a_cleared_success_comes_from_the_event_log_or_is_said_to_be_missing(stage, ask):
    succeed(stage, ago(hours=2), 1)
    succeed(stage, ago(hours=1), 2)
    assert outcomes(ask) == [(1, "success"), (2, "success")]
    assert [each["source"] for each in task(ask)["attempts"]] == ["log", "task_instance"]
    blind = task(ask, who=viewer(without=[Resource.EVENTS]))
    assert [each["try_number"] for each in blind["attempts"]] == [2] and "counts 2 tries" in blind["gaps"][0]


def test_events_of_a_deleted_run_with_the_same_id_are_no_attempts(stage, ask):
    for number in (1, 2):
        stage.event("failed", *KEY, dttm=ago(days=3 - number), try_number=number)
    succeed(stage, ago(hours=1), 1)
    assert outcomes(ask) == [(1, "success")]


@pytest.mark.airflow(below="3")
def test_a_lost_try_that_was_reported_twice_is_counted_once(stage, ask):
    failed = stage.failed_try(*KEY, start=ago(minutes=9), retry=False)
    again = {"dag_id": "d", "run_id": "r", "task_id": "a", "map_index": -1, "start_date": failed.start_date}
    stage.insert("task_fail", **again, end_date=ago(minutes=3))
    stage.event("failed", *KEY, dttm=ago(minutes=3), try_number=1)
    assert outcomes(ask) == [(1, "failed")]
    assert ask.rows("failure_ranking")[0]["failures"] == 1


@pytest.mark.airflow(below="2.10")
def test_a_try_whose_number_cannot_be_known_gets_none(stage, ask):
    stage.failed_try(*KEY, start=ago(hours=2))
    stage.delete("log")
    stage.task(*KEY, **ran(ago(hours=1), 1, try_number=3))
    assert outcomes(ask) == [(None, "failed"), (3, "success")]


@pytest.mark.database("mysql")
@pytest.mark.airflow(min="2.10", below="3")
def test_pokes_that_each_took_a_number_belong_to_the_try_that_they_led_to(stage, ask):
    pokes = {number: ago(minutes=60 - number).replace(microsecond=0) for number in (1, 2, 4, 5)}
    for number, start in pokes.items():
        stage.reschedule(*KEY, start=start, try_number=number)
    stage.failed_try(*KEY, start=ago(minutes=57), try_number=3)
    stage.task(*KEY, state="up_for_reschedule", try_number=5, start_date=pokes[5], end_date=pokes[5])
    stage.job()
    sensor = task(ask)
    assert [(each["try_number"], each["state"], each["start"]) for each in sensor["attempts"]] == [
        (3, "failed", pokes[1].isoformat()),
        (5, "up_for_reschedule", pokes[4].isoformat()),
    ]
    assert [each["try_number"] for each in sensor["reschedules"]["items"]] == [3, 3, 5, 5]
    assert ["at each poke" in gap for gap in sensor["gaps"]] == [True]
    stage.reschedule(*KEY, start=pokes[5], until=ago(minutes=-5), try_number=5)
    assert ask("why", dag_id="d", run_id="r", task_id="a")["reasons"][0]["since"] == pokes[4].isoformat()


@pytest.mark.airflow(min="2.10", below="3")
def test_a_poke_keeps_its_number_if_its_try_failed_before_there_was_a_history(stage, ask):
    stage.reschedule(*KEY, start=ago(minutes=30), try_number=1)
    stage.failed_try(*KEY, start=ago(minutes=20))
    stage.delete("task_instance_history", task_id="a")
    stage.task(*KEY, **ran(ago(minutes=10), 5, try_number=2))
    assert [each["try_number"] for each in task(ask)["reschedules"]["items"]] == [1]
    assert task(ask)["attempts"][1]["duration"] == pytest.approx(5)
