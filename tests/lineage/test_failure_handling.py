"""Attempts and the failure ranking, over the rows that Airflow's own failure and clear code leaves."""

import importlib

import pytest
from airflow.models.taskinstance import TaskInstance, clear_task_instances

from tests.support.airflow_api import DAG, BashOperator
from tests.support.environment import AIRFLOW_3, AIRFLOW_VERSION
from tests.support.samples import ago, ran
from tests.support.stage import utcnow

KEY = ("d", "r", "a")


class Task:
    def __init__(self, stage, retries=5):
        if (2, 9) <= AIRFLOW_VERSION < (3,):
            # A task's notes refer to the users' table, which must be known before a task instance is saved.
            importlib.import_module("airflow.providers.fab.auth_manager.models")
        with DAG("d") as self.dag:
            BashOperator(task_id="a", bash_command="true", retries=retries)
        self.stage = stage
        stage.dag(self.dag)
        stage.run("d", "r")

    def start(self, number, hours_ago):
        start = ago(hours=hours_ago)
        columns = {
            "try_number": number,
            "start_date": start,
            "queued_dttm": start,
            "end_date": None,
            "hostname": f"h{number}",
        }
        self.stage.task(*KEY, state="running", **columns)
        self.stage.event("running", *KEY, dttm=start, try_number=number)
        return self

    def queue(self, number):
        self.stage.task(*KEY, state="queued", queued_dttm=utcnow(), try_number=number - (AIRFLOW_VERSION < (2, 10)))
        return self

    def fail(self):
        with self.stage.session() as session:
            self._instance(session).handle_failure("broken", session=session)
        return self

    def clear(self):
        with self.stage.session() as session:
            clear_task_instances([self._instance(session)], session)
        return self

    def succeed(self, number):
        self.stage.task(*KEY, **ran(utcnow(), 1, try_number=number), hostname=f"h{number}")

    def _instance(self, session):
        instance = session.query(TaskInstance).one()
        instance.task = (self.stage.scheduler_dag("d") if AIRFLOW_3 else self.dag).get_task("a")
        return instance


def lineage(ask):
    return ask("run", dag_id="d", run_id="r")["tasks"][0]


def attempts(ask):
    return [(each["try_number"], each["state"], each["start"] is not None) for each in lineage(ask)["attempts"]]


def failures(ask):
    return sum(row["failures"] for row in ask.rows("failure_ranking"))


def test_a_retry_that_fails_in_the_queue_is_a_try_that_never_started(stage, ask):
    Task(stage).start(1, 3).fail().queue(2).fail().start(3, 1).fail().succeed(4)
    assert attempts(ask) == [(1, "failed", True), (2, "failed", False), (3, "failed", True), (4, "success", True)]
    assert failures(ask) == 3


def test_so_is_a_last_try_that_fails_in_the_queue(stage, ask):
    Task(stage, retries=1).start(1, 3).fail().queue(2).fail()
    assert attempts(ask) == [(1, "failed", True), (2, "failed", False)]
    assert (lineage(ask)["attempts"][1]["hostname"], failures(ask)) == (None, 2)


def test_a_try_that_left_no_record_is_missed_and_not_made_up(stage, ask):
    Task(stage).start(1, 5).start(2, 1).fail().succeed(3)
    assert [each[1] for each in attempts(ask)] == ["failed", "success"]
    assert "counts 3 tries" in lineage(ask)["gaps"][0] and failures(ask) == 1


def test_a_success_that_is_cleared_and_then_skipped_by_a_branch_stays_a_success(stage, ask):
    task = Task(stage).start(1, 2)
    stage.task(*KEY, state="success", end_date=ago(hours=1))
    stage.event("success", *KEY, dttm=stage.task(*KEY).end_date, try_number=1)
    task.clear()
    stage.task(*KEY, **ran(ago(minutes=1), 0, "skipped"))
    assert attempts(ask) == [(1, "success", True)]


@pytest.mark.parametrize("state", ["queued", "running"])
def test_a_sensors_try_starts_at_its_first_poke(stage, ask, state):
    task, first = Task(stage).start(1, 3), ago(hours=3)
    for start in (first, ago(hours=2)):
        stage.reschedule(*KEY, start=start)
    task.queue(1) if state == "queued" else task.start(1, 0)
    assert [(each["try_number"], each["state"], each["start"]) for each in lineage(ask)["attempts"]] == [
        (1, state, first.isoformat())
    ]
