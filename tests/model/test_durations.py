"""The check and the query call the same tasks slow."""

import random

import pytest

from tests.support.samples import ago, chain, ran

TASKS = [f"t{number}" for number in range(12)]


def slow_by_each(ask, run_ids):
    """As (run id, task id). The check and the query judge only a task's latest try, unless a run is named."""
    (check,) = ask("checks/slower_tasks")["checks"]
    by_check = {(each["subject"]["run_id"], each["subject"]["task_id"]) for each in check["findings"]}
    by_query = {(row["run_id"], row["task_id"]) for row in ask.rows("slower_tasks")}
    by_run = {(each, row["task_id"]) for each in run_ids for row in ask.rows("slower_tasks", dag_id="d", run_id=each)}
    return by_check, by_query, by_run


@pytest.fixture
def usually_100_seconds(stage):
    stage.dag(chain("d", "a"))
    for number in range(4):
        stage.run("d", f"r{number}", "success")
        stage.task("d", f"r{number}", "a", **ran(ago(hours=20), 100))
    stage.run("d", "today")


@pytest.mark.parametrize(("percent", "slow"), [("", set()), ("250", {("today", "a")})])
def test_one_setting_decides_for_all(stage, ask, usually_100_seconds, monkeypatch, percent, slow):
    monkeypatch.setenv("AIRFLOW__META_PLUGIN__SLOWER_PERCENT", percent)
    stage.task("d", "today", "a", **ran(ago(hours=1), 250))
    assert slow_by_each(ask, ["today"]) == (slow, slow, slow)
    assert len(ask.rows("slower_tasks", percent=200, at_least="30s")) == 1
    assert ask.rows("slower_tasks", percent=200, at_least="3m") == []


def test_a_task_that_resumes_after_9_hours_is_slow_nowhere(stage, ask, usually_100_seconds):
    stage.task("d", "today", "a", state="running", try_number=1, start_date=ago(hours=9), queued_dttm=ago(seconds=5))
    assert slow_by_each(ask, ["today"]) == (set(), set(), set())
    assert ask("run", dag_id="d", run_id="today")["comparison"]["trouble"] is None


@pytest.mark.parametrize("seed", range(3))
def test_they_agree_on_random_histories(stage, ask, seed):
    chance, start, latest = random.Random(seed), ago(hours=2), {}
    stage.dag(chain("d", *TASKS))
    run_ids = [f"r{number}" for number in range(14)]
    for number, run_id in enumerate(run_ids):
        stage.run("d", run_id, "success")
        for place, task_id in enumerate(TASKS):
            # Some tasks have not run lately, so that their history is older than the last 10 runs.
            if number >= len(run_ids) - place % 9:
                continue
            state = chance.choice(["success"] * 5 + ["failed", "skipped"])
            is_last = number == len(run_ids) - place % 9 - 1
            took = chance.choice([150, 250, 400, 900] if is_last else [10, 90, 100, 110])
            deferred = chance.random() < 0.1
            queued = {"queued_dttm": ago(hours=1 if deferred else 3)}
            stage.task("d", run_id, task_id, **ran(start, took, state), **queued)
            if state == "success" and not deferred:
                latest[task_id] = run_id
    judged = {(run_id, task_id) for task_id, run_id in latest.items() if run_id in run_ids[-10:]}
    by_check, by_query, by_run = slow_by_each(ask, {run_id for run_id, _ in judged})
    assert by_check == by_query == by_run & judged
    assert set() < by_query < judged
