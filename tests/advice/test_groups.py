"""One script for the tasks that failed for one cause."""

import re

from tests.support.airflow_api import DAG, BashOperator
from tests.support.samples import ago


def test_the_script_has_the_oldest_run_first_and_no_task_of_another_cause(fail):
    fail.dag("a")
    fail.dag("b")
    for dag_id, run_id, days in (("a", "new", 1), ("b", "middle", 2), ("a", "old", 3), ("b", "other", 4)):
        fail.stage.run(dag_id, run_id, "failed", logical_date=ago(days=days))
        fail(dag_id=dag_id, run_id=run_id, message="disk is full" if run_id == "other" else "database is down")
    outage, other = fail.groups()
    dates = re.findall(r"--start-date (\S+)", outage["command"])
    assert len(dates) == 3 and dates == sorted(dates) and "reruns 3 tasks in 3 runs" in outage["fix"]
    assert other["command"] not in outage["command"]
    assert outage["command"] in fail.ask.command("failures").out


def test_a_task_that_has_passed_since_is_left_out_and_counted(fail):
    fail(dag_id="a", message="database is down")
    fail(dag_id="b", message="database is down")
    fail.stage.run("b", "later", "success")
    fail.stage.task("b", "later", "load", state="success", end_date=ago(minutes=1))
    [group] = fail.groups()
    assert group["command"].endswith(" a") and "\n" not in group["command"] and "leaves out 1 task" in group["fix"]
    fail.stage.task("a", "r", "load", state="success")
    assert {(each["fix"], each["command"]) for each in fail.groups()} == {("", None)}


def test_a_script_stops_at_its_budget_and_says_what_is_left(fail, monkeypatch):
    monkeypatch.setattr("airflow_meta_plugin.diagnose.advice.groups._MOST_RUNS", 2)
    for dag_id in "abc":
        fail(dag_id=dag_id, message="database is down")
    [group] = fail.groups()
    assert len(group["command"].splitlines()) == 2 and "leaves out 1 more" in group["fix"]


def test_the_budget_counts_every_map_index(fail, monkeypatch):
    monkeypatch.setattr("airflow_meta_plugin.diagnose.advice.groups._MOST_TASKS", 5)
    for dag_id in "abc":
        with DAG(dag_id) as dag:
            BashOperator(task_id="load", bash_command="true")
            BashOperator.partial(task_id="each").expand(bash_command=["true"])
        fail.stage.dag(dag)
        fail(dag_id=dag_id, message="database is down")
        for index in range(3):
            fail.stage.task(dag_id, "r", "each", map_index=index, state="success")
    [group] = fail.groups()
    assert len(group["command"].splitlines()) == 2 and "leaves out 1 more" in group["fix"]
