"""`why`, `failures` and lineage name each kind of failure that a real scheduler and worker produce."""

import json

import pytest

from airflow_meta_plugin.db.release.installed import BEHAVIOUR
from tests.live.test_lineage import page
from tests.support.environment import AIRFLOW_3

KINDS = {
    "chained": "exception",
    "no_connection": "exception",
    "template": "exception",
    "exit_code": "exit_code",
    "printed_then_killed": "killed",
    "execution_timeout": "execution_timeout",
    "sensor_timeout": "sensor_timeout",
    "marked_failed": "marked_failed",
    "trigger_failed": "trigger_failed",
}


def kinds_by_task(groups):
    return {task["task_id"]: group["failure"]["kind"] for group in groups for task in group["affected"]}


def test_each_kind_is_named(airflow, failed_run):
    admin, run = airflow.login("admin"), {"dag_id": "failures", "run_id": "first"}

    def listed():
        return kinds_by_task(page(admin, "failures", dag_id="failures")["groups"])

    # A task's state changes before its last lines are written.
    airflow.wait_for(lambda: "unknown" not in map(listed().get, KINDS), "the logs to end", timeout=60)
    assert {task_id: kind for task_id, kind in listed().items() if task_id in KINDS} == KINDS
    reasons = {task_id: page(admin, "why", **run, task_id=task_id)["reasons"][0] for task_id in KINDS}
    assert {task_id: reason["failure"]["kind"] for task_id, reason in reasons.items()} == KINDS
    assert reasons["execution_timeout"]["failure"]["limit_seconds"] == 1
    assert admin.get(airflow.url + reasons["chained"]["log"]).status_code == 200
    # Airflow 2.3's REST API writes no event.
    assert ("`admin`" in reasons["marked_failed"]["summary"]) == BEHAVIOUR.numbers_tries_when_scheduled

    [retried] = page(admin, "run", **run, task_id="retried")["tasks"]
    tries = [(each["failure"]["try_number"], each["failure"]["error"]["type"]) for each in retried["attempts"]]
    assert tries == [(1, "RuntimeError"), (2, "RuntimeError")]
    groups = page(admin, "failures", dag_id="failures")["groups"]
    [same_error] = [each for each in groups if "retried" in kinds_by_task([each])]
    assert (same_error["count"], same_error["unresolved"]) == (3, 2)


def test_a_pass_on_the_third_try_is_flaky_and_resolved(airflow, example_runs):
    [group] = page(airflow.login("admin"), "failures", dag_id="flaky_api")["groups"]
    assert (group["failure"]["pattern"], group["failure"]["error"]["type"]) == ("flaky", "ConnectionError")
    assert group["unresolved"] == 0 and group["count"] >= 2


@pytest.fixture
def impatient_scheduler(airflow):
    settings = {
        f"AIRFLOW__SCHEDULER__{BEHAVIOUR.task_heartbeat_setting.upper()}": "30",
        "AIRFLOW__SCHEDULER__MIN_FILE_PROCESS_INTERVAL": "20",
    }
    before = dict(airflow.env)
    for environment in ({**before, **settings}, before):
        airflow.stop("scheduler")
        airflow.env.clear()
        airflow.env.update(environment)
        airflow.start("scheduler")
        if environment is not before:
            yield


def command(airflow, *arguments):
    return json.loads(airflow.meta(*arguments, "--format", "json").stdout)


@pytest.mark.slow
def test_the_kinds_that_take_the_scheduler_to_notice(airflow, impatient_scheduler):
    kinds = {"failures_timed_out": "run_timeout", "not_on_workers": "never_started", "failures_lost": "heartbeat_lost"}
    for dag_id in kinds:
        airflow.trigger(dag_id, "first")
        # Losing a worker can disturb the others, so that comes last.
        assert airflow.wait_for_run(dag_id, "first").state == "failed"
    reasons = {dag_id: command(airflow, "why", dag_id, "first")["chain"][-1] for dag_id in kinds}
    assert {dag_id: reason["failure"]["kind"] for dag_id, reason in reasons.items()} == kinds
    groups = command(airflow, "failures")["groups"]
    assert {each["dags"][0]: each["failure"]["kind"] for each in groups if each["dags"][0] in kinds} == kinds
    assert reasons["failures_timed_out"]["failure"]["limit_seconds"] == 20
    # Only Airflow 3 writes a task log before it imports the DAG.
    assert bool(reasons["not_on_workers"]["log"]) == AIRFLOW_3


@pytest.mark.slow
def test_an_edit_inside_a_callable_is_seen(airflow):
    file = airflow.dags_folder / "edited_body.py"
    source = (
        '"""An Airflow DAG."""\n'
        "from tests.support.airflow_api import DAG, PythonOperator\n"
        "def load():\n    return 1 / DIVISOR\n"
        'with DAG("edited_body") as dag:\n    PythonOperator(task_id="load", python_callable=load)\n'
    )
    for run_id, divisor in (("passes", "1"), ("fails", "0")):
        text = source.replace("DIVISOR", divisor)
        file.write_text(text)
        airflow.wait_for(
            lambda text=text: text in [row.source_code for row in airflow.sql("SELECT source_code FROM dag_code")],
            "the file to be recorded",
        )
        airflow.trigger("edited_body", run_id)
        airflow.wait_for_run("edited_body", run_id)
    failure = command(airflow, "why", "edited_body", "fails")["chain"][-1]["failure"]
    assert (failure["pattern"], failure["last_success"]["run_id"], failure["code_changed"]) == ("new", "passes", True)
