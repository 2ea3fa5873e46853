"""Which failures a later run has resolved, against the definition, on random histories."""

import random

import pytest

from tests.support.airflow_api import DAG, BashOperator
from tests.support.environment import AIRFLOW_3
from tests.support.samples import ago

TASK_IDS = ("first", "second")
RUNS = 8


def is_resolved(failure, tries):
    return any(
        each["task_id"] == failure["task_id"]
        and each["state"] == "success"
        and each["date"] > failure["date"]
        and (each["kind"] == failure["kind"] or each["end"] >= failure["end"])
        for each in tries
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_failure_is_resolved_by_a_later_pass_of_its_run_type_or_one_that_ran_after_it(stage, ask, seed):
    chance = random.Random(seed)
    with DAG("etl") as dag:
        for task_id in TASK_IDS:
            BashOperator(task_id=task_id, bash_command="true")
    stage.dag(dag)
    tries = []
    # In no order, so that a run's id says nothing of its date.
    for hours in chance.sample(range(1, 20), RUNS):
        kind, date = chance.choice(["scheduled", "manual"]), ago(hours=hours)
        run_id, is_undated = f"{kind}__{hours}", AIRFLOW_3 and kind == "manual" and chance.random() < 0.6
        stage.run(
            "etl", run_id, "failed", *((None,) if is_undated else (date,)), **{"run_after": date} if is_undated else {}
        )
        for task_id in TASK_IDS:
            state, end = chance.choice(["failed", "failed", "success"]), ago(minutes=chance.randrange(5, 500))
            stage.task("etl", run_id, task_id, state=state, try_number=1, start_date=ago(hours=9), end_date=end)
            tries.append({"task_id": task_id, "state": state, "kind": kind, "date": date, "end": end})
    found = {group["failure"]["subject"]["task_id"]: group["unresolved"] for group in ask("failures")["groups"]}
    failures = [each for each in tries if each["state"] == "failed"]
    expected = {
        task_id: sum(each["task_id"] == task_id and not is_resolved(each, tries) for each in failures)
        for task_id in TASK_IDS
    }
    assert found == expected
