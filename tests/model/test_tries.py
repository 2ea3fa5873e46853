from datetime import datetime, timedelta, timezone

import pytest

from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.model.tries import failed_without_starting
from tests.support.airflow_api import DAG, EmptyOperator

KEY = ("etl", "first", "load")


def at(minutes):
    return datetime(2024, 1, 1, tzinfo=timezone.utc) + timedelta(minutes=minutes)


def fail_in_the_queue(stage, queued):
    """As the scheduler does on the executor's word. Before 2.10, a last try that fails there gets no number."""
    task = stage.task(*KEY)
    number = task.try_number + stage.has("task_instance_history")
    stage.task(*KEY, state="failed", try_number=number, queued_dttm=queued, end_date=at(10))
    if stage.has("task_fail"):
        key = {name: task[name] for name in ("dag_id", "run_id", "task_id", "map_index")}
        stage.insert("task_fail", **key, start_date=task.start_date, end_date=at(10))


def first_try_never_started(stage):
    fail_in_the_queue(stage, at(0))


def scheduler_gave_up(stage):
    stage.task(*KEY, state="failed", try_number=1, queued_dttm=at(0), start_date=at(10), end_date=at(10), hostname="")


def retry_never_started(stage):
    stage.failed_try(*KEY, start=at(1), end=at(2), hostname="worker-1")
    fail_in_the_queue(stage, at(5))


def ran_and_failed(stage):
    stage.failed_try(*KEY, start=at(1), end=at(2), queued_dttm=at(0), hostname="worker-1", retry=False)


def failed_after_resuming(stage):
    stage.failed_try(*KEY, start=at(1), end=at(10), queued_dttm=at(9), hostname="worker-1", retry=False)


def retry_failed_after_resuming(stage):
    stage.failed_try(*KEY, start=at(-5), end=at(-4), hostname="worker-1")
    failed_after_resuming(stage)


def marked_failed_before_it_was_queued(stage):
    stage.task(*KEY, state="failed", start_date=at(10), end_date=at(10), hostname="")


NEVER_STARTED = (first_try_never_started, scheduler_gave_up, retry_never_started)
OTHERS = (ran_and_failed, failed_after_resuming, retry_failed_after_resuming, marked_failed_before_it_was_queued)


@pytest.fixture(params=NEVER_STARTED + OTHERS)
def never_started(request, stage):
    with DAG("etl") as dag:
        EmptyOperator(task_id="load")
    stage.dag(dag)
    stage.run("etl", "first")
    request.param(stage)
    return request.param in NEVER_STARTED


def test_the_queue_is_blamed_only_for_a_try_that_never_started(never_started, database):
    task, other = Ref.task(*KEY), Ref.task(*KEY, 0)
    with database.read() as reader:
        assert failed_without_starting(reader, [task, other]) == ({task} if never_started else set())
        assert failed_without_starting(reader, [other]) == set()


def test_lineage_shows_no_start_for_the_same_tries(never_started, ask):
    (task,) = ask("run", dag_id="etl", run_id="first")["tasks"]
    starts = [attempt["start"] for attempt in task["attempts"]]
    assert starts.count(None) == never_started and None not in starts[:-1]


def test_the_ranking_and_the_badge_count_the_same_tries(never_started, ask, request):
    expected = 2 if request.node.callspec.id.startswith("retry") else 1
    (node,) = ask("run", dag_id="etl", run_id="first")["graph"]["tasks"]
    assert node["badges"]["failed_tries"] == ask.rows("failure_ranking", since=at(-60))[0]["failures"] == expected
