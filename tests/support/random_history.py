"""Weeks of runs with random tasks, failures, pokes and events, written in nearly the order of their times."""

import random
from datetime import timedelta

from tests.support.samples import chain

TASKS = ("a", "b", "c")
DAG_IDS = [f"dag_{number}" for number in range(8)]
OLDEST_RUN = "run_0"
_RUNS_OF_A_DAG = 15
# Few enough values that times tie.
_STEP = timedelta(minutes=5)


def write_history(stage, now, seed):
    chance = random.Random(seed)
    templates = {dag_id: _templates(stage, dag_id) for dag_id in DAG_IDS}
    rows = {name: [] for name in ("dag_run", "task_instance", "task_fail", "log")}
    for number in range(_RUNS_OF_A_DAG):
        for dag_id, (run, task) in templates.items():
            # One DAG stopped long ago.
            days_ago = _RUNS_OF_A_DAG - number + (30 if dag_id == DAG_IDS[-1] else 0)
            start = now - timedelta(days=days_ago) + chance.randrange(260) * _STEP
            _add_run(rows, chance, run, task, f"run_{number}", start)
    for table, time in (("dag_run", "queued_at"), ("task_instance", None), ("task_fail", "end_date"), ("log", "dttm")):
        if time:
            rows[table].sort(key=lambda row, time=time: row[time] + chance.randrange(6) * _STEP)
        if stage.has(table):
            stage.insert_many(table, [_stored(stage, table, row) for row in rows[table]])
    _add_pokes(stage, chance)


def _templates(stage, dag_id):
    stage.dag(chain(dag_id, *TASKS))
    run, task = stage.run(dag_id, "template"), stage.task(dag_id, "template", TASKS[0])
    stage.delete("task_instance", dag_id=dag_id)
    stage.delete("dag_run", dag_id=dag_id)
    return run, task


def _add_run(rows, chance, run, template, run_id, start):
    # A backfill's date is out of order, and says nothing of when it ran.
    run_type, days_before = chance.choice([("scheduled", 1)] * 4 + [("manual", 0), ("backfill", 400)])
    date = start - timedelta(days=days_before, seconds=len(rows["dag_run"]))
    run = {**run, "run_type": run_type}
    state = chance.choice(["success"] * 6 + ["failed", "failed", "running", "queued"])
    times = {"queued_at": start, "run_after": start, "start_date": None if state == "queued" else start}
    ended = start + 4 * _STEP if state in ("success", "failed") else None
    rows["dag_run"].append({**run, **times, "run_id": run_id, "logical_date": date, "state": state, "end_date": ended})
    for task_id in TASKS:
        key = {"dag_id": run["dag_id"], "run_id": run_id, "task_id": task_id, "map_index": -1}
        began, took = start + chance.randrange(3) * _STEP, chance.choice([10, 10, 12, 15, 45, 200])
        own = None if state == "queued" else chance.choice(["success"] * 7 + ["failed", "skipped", "running"])
        span = {"start_date": began, "end_date": began + timedelta(seconds=took), "duration": took}
        span = span if own else dict.fromkeys(span)
        rows["task_instance"].append({**template, **key, **span, "state": own, "try_number": chance.choice([1, 1, 2])})
        # A skipped task, like an empty operator, logs nothing.
        for event, at in (("running", "start_date"), (own, "end_date")) if own not in (None, "skipped") else ():
            rows["log"].append({**key, "event": event, "dttm": span[at], "logical_date": date, "try_number": 1})
        if own == "failed":
            rows["task_fail"].append({**key, **span})


def _add_pokes(stage, chance):
    pokes = [
        {
            **task,
            "ti_id": task.get("id"),
            "duration": 1,
            **dict.fromkeys(("start_date", "end_date", "reschedule_date"), at),
        }
        for task in stage.rows("task_instance", task_id=TASKS[0])
        if task.start_date
        for at in (task.start_date - ago * _STEP for ago in range(chance.randrange(5)))
    ]
    pokes.sort(key=lambda poke: poke["end_date"] + chance.randrange(6) * _STEP)
    stage.insert_many("task_reschedule", [_stored(stage, "task_reschedule", poke) for poke in pokes])


def _stored(stage, table, row):
    return {name: value for name, value in row.items() if name != "id" and stage.has(table, name)}
