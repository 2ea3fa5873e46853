"""On random runs the parts add up: to the delays that were staged, and to the whole whatever the rows hold."""

import random
from collections import Counter
from datetime import datetime, timedelta, timezone

import pytest

from tests.support.airflow_api import BashOperator, PythonSensor
from tests.support.environment import AIRFLOW_3
from tests.support.samples import ago
from tests.timing.scenes import DAY, QUEUE, SCHEDULING, WORK, Run, bash, by_kind, daily, timing

RULES = ("all_success", "all_done", "none_failed", "one_success")
RETRY_DELAY = 100
STATES = (None, "scheduled", "queued", "running", "deferred", "up_for_retry", "up_for_reschedule", "restarting")
STATES += ("success", "success", "failed", "skipped", "upstream_failed", "removed")


def random_dag(chance):
    with daily("d", default_args={"retries": 2, "retry_delay": timedelta(seconds=RETRY_DELAY)}) as dag:
        tasks = []
        for number in range(7):
            upstream = chance.sample(tasks, min(len(tasks), chance.randint(0, 3)))
            own = {"task_id": f"t{number}", "trigger_rule": chance.choice(RULES)}
            if number == 2:
                tasks.append(BashOperator.partial(**own).expand(bash_command=["true"]))
            elif number == 4:
                tasks.append(PythonSensor(python_callable=bool, mode="reschedule", **own))
            else:
                tasks.append(bash(**own))
            upstream >> tasks[-1]
    return dag


def play(run, task, ready, chance, map_index):
    """Runs the task with a random delay. Gives its end, and what its time went on."""
    extra = chance.randint(20, 2000) + chance.random()
    usual = Counter(scheduling=SCHEDULING, queue_wait=QUEUE, running=WORK)
    delay = "poke" if task.task_id == "t4" else chance.choice(["queue", "work", *["retry", "defer"] * (map_index < 0)])
    if delay == "poke":
        run.task("t4", ready + extra, ready + extra + 1, ready + extra + 2)
        run.poke("t4", ready + 2)
        return ready + extra + 2, Counter(scheduling=2, sensor_wait=extra)
    if delay == "defer":
        end = run.task(task.task_id, ready + 2 + extra, ready + 2, ready + 12 + extra)
        return end, Counter(scheduling=2, sensor_wait=extra, running=10)
    if delay == "retry":
        retried = run.failed(task.task_id, ready, work=extra) + RETRY_DELAY
        return run.step(task.task_id, retried), usual + Counter(retries=retried - ready)
    kind, option = ("queue_wait", {"queue": QUEUE + extra}) if delay == "queue" else ("running", {"work": WORK + extra})
    return run.step(task.task_id, ready, map_index=map_index, **option), usual + Counter({kind: extra})


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 15))])
def test_each_kind_is_what_was_staged_along_the_true_path(stage, ask, seed):
    chance = random.Random(seed)
    dag = stage.dag(random_dag(chance))
    run, ended = Run(stage, "d", "r", ago(hours=12)), {}
    for task in dag.topological_sort():
        upstream = [each for task_id in task.upstream_task_ids for each in ended[task_id]]
        pick = min if task.trigger_rule == "one_success" else max
        ready, before = pick(upstream, key=lambda each: each[0], default=(1, Counter(run_wait=1)))
        own = [play(run, task, ready, chance, index) for index in (range(3) if task.task_id == "t2" else [-1])]
        ended[task.task_id] = [(end, before + spent) for end, spent in own]
    end, expected = max((each for own in ended.values() for each in own), key=lambda each: each[0])
    run.end(end)
    found = by_kind(timing(ask, run))
    # The few seconds before and after a failed try may count as part of it.
    slack = 4 + 5 * sum(row.try_number > 1 for row in stage.rows("task_instance"))
    assert {kind: found.get(kind, 0) for kind in {*found, *expected}} == {
        kind: pytest.approx(expected[kind], abs=slack) for kind in {*found, *expected}
    }


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 8))])
def test_whatever_the_rows_hold_the_parts_follow_each_other_from_due_to_end(stage, ask, seed):
    chance = random.Random(seed)
    dag = stage.dag(random_dag(chance))
    stage.job()
    runs = [
        Run(stage, "d", f"r{day}", ago(hours=1) - 2 * day * DAY, chance.choice(["scheduled", "manual"]))
        for day in range(5)
    ]
    # MySQL's TIMESTAMP holds only the years 1970 to 2038.
    years = (1971, 2037) if stage.engine.dialect.name == "mysql" else (1, 1970, 1999, 2500, 9999)
    absurd = [None, None, *(datetime(year, 1, 2, tzinfo=timezone.utc) for year in years)]

    def times(run, *names):
        plausible = sorted(run.at(chance.choice([chance.uniform(0, 4000), 100])) for _ in names)
        return {name: chance.choice(absurd) if chance.random() < 0.2 else each for name, each in zip(names, plausible)}

    def scramble(run, states):
        stage.update(
            "dag_run", run.ids, state=chance.choice(states), **times(run, "queued_at", "start_date", "end_date")
        )
        for task_id in dag.task_ids:
            columns = times(run, *["scheduled_dttm"] * AIRFLOW_3, "queued_dttm", "start_date", "end_date")
            key = {**run.ids, "task_id": task_id}
            stage.update("task_instance", key, state=chance.choice(STATES), try_number=chance.randint(0, 3), **columns)

    for run in runs:
        run.failed("t1", chance.randint(0, 2000))
        run.poke("t4", chance.randint(0, 4000))
        scramble(run, ["success"])
    for run in runs * 2:
        scramble(run, ["success", "success", "failed", "running", "queued"])
        answer = timing(ask, run)
        edges = [answer["due"], *(each["end"] for each in answer["parts"])]
        assert [each["start"] for each in answer["parts"]] == edges[:-1]
        assert answer["end"] in (None, edges[-1])
        assert all(each["seconds"] > 0 and (each["usual_seconds"] or 0) >= 0 for each in answer["parts"])
        expected = answer["expected_end"]
        assert expected is None or expected["earliest"] < expected["latest"]
    for page, ids in (("timing", runs[0].ids), ("timing", {"dag_id": "d"}), ("timing", {}), ("why", runs[0].ids)):
        ask.html(page, **ids)
