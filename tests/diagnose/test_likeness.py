"""Judging one task for all that are like it gives the answers that judging each gives."""

from random import Random

import pytest

from airflow_meta_plugin.diagnose.stuck import judging, likeness
from tests.diagnose import random_cases
from tests.diagnose.scenes import ago, bash, names
from tests.support.airflow_api import DAG, FileSensor
from tests.support.faults import recorded_statements

POOLS = {"small": 2, "unlimited": -1, "closed": 0}
# As in a real backlog, and unlike in `random_cases`, most tasks have not begun.
STATES = [None] * 40 + ["scheduled"] * 10 + ["success", "failed", "skipped", "running", "queued", "up_for_retry"]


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
    alike, spared = likeness._alike, set()
    monkeypatch.setattr(likeness, "_alike", lambda *given: (spared.add(pair) or pair for pair in alike(*given)))

    by_example = answers(scene)
    monkeypatch.setattr(likeness, "_alike", lambda *given: ())

    assert by_example == answers(scene)
    assert len(spared) >= 10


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


def test_tasks_of_one_full_pool_differ_by_the_slots_that_they_need(scene):
    scene.pool("p", 1)
    scene.simple(tasks=("holder", "small", "large"), pool="p")
    scene.set("running", "holder")
    scene.set("scheduled", "small")
    scene.set("scheduled", "large", pool_slots=2)
    assert scene.groups() == [("pool_too_small", 1), ("pool_full", 1)]


def test_tasks_with_limits_of_their_own_are_judged_apart(scene):
    scene.simple(tasks=("a", "b"), max_active_tis_per_dag=1)
    scene.run("d", "earlier")
    for task_id in "ab":
        scene.set("running", task_id, "earlier")
        scene.set("scheduled", task_id)
    assert scene.groups() == [("max_active_tis_per_dag", 1)] * 2


@pytest.mark.parametrize("depth", [1, 2])
def test_where_branches_meet_a_task_follows_the_one_that_its_rule_waits_for(scene, depth):
    scene.pool("closed", 0)
    with DAG("d") as dag:
        ends = [bash("stuck", pool="closed"), bash("busy")]
        for level in range(depth):
            ends = [end >> bash(f"after_{level}_{side}") for side, end in enumerate(ends)]
        ends >> bash("needs_both")
        ends >> bash("needs_one", trigger_rule="one_success")
    scene.add(dag)
    scene.set("scheduled", "stuck")
    scene.set("running", "busy")
    (group,) = scene.ask("")["groups"]
    assert set(names(group["affected"])) == {"stuck", "needs_both", *(f"after_{level}_0" for level in range(depth))}


def test_of_equal_causes_the_overview_names_the_one_that_why_names(scene):
    scene.pool("p", 2)
    with DAG("d") as dag:
        for task_id in ("s1", "s2"):
            FileSensor(task_id=task_id, filepath="/never", pool="p")
        bash("t", pool="p")
    scene.add(dag)
    scene.set("running", "s1", start_date=ago(minutes=10))
    scene.set("running", "s2", start_date=ago(minutes=50))
    scene.set("scheduled")
    (root,) = [group["root"] for group in scene.ask("")["groups"] if "t" in names(group["affected"])]
    assert root["subject"] == scene.why()["chain"][-1]["subject"]


def test_why_does_not_read_the_backlog_for_tasks_that_it_does_not_wait_for(scene):
    with DAG("d") as dag:
        [bash("a"), bash("b")] >> bash("t")
        bash("other")
        bash("another")
    scene.add(dag)
    for task_id, state in {"a": "running", "b": "running", "other": "scheduled", "another": "scheduled"}.items():
        scene.set(state, task_id)
    with recorded_statements(scene.engine) as statements:
        assert scene.ask("why", dag_id="d", run_id="r", task_id="t")["chain"][0]["code"] == "upstream_pending"
    assert len([each for each in statements if "task_instance.pool_slots" in each]) == 1


def test_gates_read_no_column_that_tasks_of_one_sort_differ_in(scene, monkeypatch):
    """Fails for a new rule that `likeness.py` does not know of."""
    scene.pool("p", 1)
    scene.simple(tasks=("holder", "a", "b"), pool="p")
    for task_id, state in {"holder": "running", "a": "scheduled", "b": "scheduled"}.items():
        scene.set(state, task_id)
    gates, read = likeness.scheduled_gates, set()

    class Watched:
        def __init__(self, task):
            self._task = task

        def __getattr__(self, name):
            read.add(name)
            return getattr(self._task, name)

    monkeypatch.setattr(likeness, "scheduled_gates", lambda facts, run, task: gates(facts, run, Watched(task)))
    assert scene.groups() == [("pool_full", 2)]
    only_for_wording = {"ref", "key", "scheduled_dttm", "updated_at"}
    assert read - only_for_wording == {"dag_id", "run_id", "pool", "pool_slots", "executor"}
