"""Judging one task for all that are like it gives the answers that judging each gives."""

from random import Random

import pytest

from airflow_meta_plugin.explain import judging, likeness
from tests.explain import random_cases
from tests.explain.scenes import bash
from tests.support.airflow_api import DAG

POOLS = {"small": 2, "unlimited": -1, "closed": 0}
# As in a real backlog, and unlike in `random_cases`, most tasks have not begun.
STATES = [None] * 16 + ["scheduled"] * 6 + ["success", "failed", "skipped", "running", "queued", "up_for_retry"]


def plain_dag(random, dag_id):
    with DAG(dag_id, schedule="@daily", max_active_tasks=random.choice([2, 50, 50])) as dag:
        made = [random_cases.items().operator]
        for number in random.sample(range(10), 10):
            unusual = random.random() < 0.25
            arguments = random_cases.task_arguments(random, [*POOLS, "absent"], mapped=False) if unusual else {}
            new = bash(f"t{number}", **{"pool": random.choice(["small", "small", "default_pool"]), **arguments})
            for upstream in random.sample(made[-3:], min(len(made), random.choice([0, 1, 1, 1, 2]))):
                upstream >> new
            made.append(new)
    return dag


def answers(scene):
    """Without the lengths of waits, which change from one request to the next."""
    groups = [
        (group["root"]["code"], group["root"]["subject"], group["outlook"], group["count"], group["affected"])
        for group in scene.ask("", limit=1000)["groups"]
    ]
    runs = [scene.ask("why", dag_id=run.dag_id, run_id=run.run_id) for run in scene.rows("dag_run")[::3]]
    chains = [[(step["code"], step["subject"], step["outlook"]) for step in run["chain"]] for run in runs]
    return groups, chains, [run["parts"] for run in runs]


@pytest.mark.parametrize("seed", range(6))
def test_answers_are_those_of_judging_every_task(scene, monkeypatch, seed):
    random = Random(seed)
    monkeypatch.setattr(random_cases, "STATES", STATES)
    for name, slots in POOLS.items():
        scene.pool(name, slots)
    priorities = iter(random.sample(range(5000), 5000))
    dags = [plain_dag(random, "a"), plain_dag(random, "b"), random_cases.random_dag(random, "c", list(POOLS))]
    for dag in dags:
        random_cases.stage_runs(scene, random, dag, priorities)
    if seed % 3 == 0:
        scene.kill("SchedulerJob")
    sorts, found = likeness._sorts, {}
    monkeypatch.setattr(likeness, "_sorts", lambda facts, *run: found.update({run: sorts(facts, *run)}) or found[run])

    by_example = answers(scene)
    monkeypatch.setattr(likeness, "_sorts", lambda facts, *run: {})

    assert by_example == answers(scene)
    assert sum(len(each) - len(set(each.values())) for each in found.values()) >= 10


def test_one_task_is_judged_for_a_fan_out_and_two_for_a_chain(scene, monkeypatch):
    scene.pool("closed", 0)
    with DAG("d") as dag:
        fan, steps = ([bash(f"{name}{number}", pool="closed") for number in range(9)] for name in ("fan", "step"))
        for before, step in zip([fan, *steps], steps):
            before >> step
    scene.add(dag)
    for task in fan:
        scene.set("scheduled", task.task_id)
    judge, judged = judging.judge_task, set()
    monkeypatch.setattr(judging, "judge_task", lambda *given: judged.add(given[-1].task_id) or judge(*given))

    assert scene.groups() == [("pool_closed", 18)]
    assert judged == {"fan0", "step0", "step1"}
