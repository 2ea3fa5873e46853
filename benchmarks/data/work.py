"""What the DAGs did: a run a day each, one huge mapped task, one tireless sensor, and the work that is live now."""

import itertools

from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.sources.logs.tails import FailedTry
from benchmarks.data.records import DAY
from benchmarks.shape import (
    BRANCHES,
    DAGS,
    FULL_POOL,
    LIVE_RUNS,
    MAP_INDEXES,
    OUTAGE_CAUSES,
    OUTAGE_TRIES,
    POKES,
    STEPS,
    TASK_IDS,
    dag_name,
    daily_run,
    live_run,
)
from tests.support.task_logs import recorded_logs, write_log

_TOOK, _RUN_TOOK = 30, 900


def day_start(now, days_ago):
    return now - _RUN_TOOK - (days_ago + 1) * DAY


def one_day(records, now, days_ago):
    """One run in ten fails, one task in fifty is retried, and one in four leaves an XCom."""
    for number in range(DAGS):
        start = day_start(now, days_ago) + number * DAY // DAGS
        luck = number + days_ago * 7
        fails_at = STEPS[luck // 10 % len(STEPS)] if luck % 10 == 0 else None
        state = "failed" if fails_at else "success"
        run = records.run(dag_name(number), daily_run(days_ago), state, start, start + _RUN_TOOK)
        _finished_tasks(records, run, luck, fails_at)


def _finished_tasks(records, run, luck, fails_at):
    failed = False
    for position, task_id in enumerate(TASK_IDS):
        start = run["start"] + 70 + 80 * (min(position, 1) + max(position - len(BRANCHES), 0))
        if failed:
            records.task(run, task_id, "upstream_failed", start, start)
            continue
        pool = FULL_POOL if task_id in BRANCHES else "default_pool"
        retried = (luck * len(TASK_IDS) + position) % 49 == 0
        if retried:
            records.retried_try(run, task_id, start - 40, start - 20, pool)
        failed = task_id == fails_at
        end = start + _TOOK + luck % 5
        task = records.task(run, task_id, "failed" if failed else "success", start, end, 1 + retried, pool=pool)
        if position == 0:
            records.poke(task, start - 65)
        if position % 4 == 0 and not failed:
            records.xcom(run, task, end)


def mapped_run(records, now):
    start = now - DAY // 2
    run = records.run("mapped", "manual__wide", "failed", start, start + MAP_INDEXES + _TOOK)
    for index in range(MAP_INDEXES):
        state = "failed" if index % 500 == 499 else "success"
        task = records.task(run, "each", state, start + index, start + index + _TOOK, map_index=index)
        if index % 4 == 0:
            records.xcom(run, task, start + index + _TOOK)


def sensor_run(records, now):
    start = now - 60 * POKES
    run = records.run("sensor", "manual__patient", "running", start)
    task = records.task(run, "wait", "up_for_reschedule", now - 60, now - 59)
    for poked in range(start, now, 60):
        records.poke(task, poked)
        records.event(run, task, "running", poked)


def live_work(records, now, batch):
    """Each batch is 250 runs with 2,500 running, queued or scheduled tasks."""
    states = [state for state, runs in LIVE_RUNS.items() for _ in range(runs)]
    for number, state in zip(itertools.count(batch * len(states)), states):
        start = now - 600 + batch
        run = records.run(dag_name(number % DAGS), live_run(batch), "running", start)
        records.task(run, "start", "success", start + 5, start + 5 + _TOOK)
        for task_id in BRANCHES:
            records.task(run, task_id, state, start + 60, pool=FULL_POOL)
        for task_id in STEPS:
            records.task(run, task_id, None)


def outage(records, now):
    """In each DAG a task fails twice. The logs are a real one, each with a message of its own."""
    recorded = recorded_logs()["printed_then_raised"]
    for number in range(OUTAGE_TRIES // 2):
        start = now - 120
        run = records.run(dag_name(number), "manual__outage", "failed", start, start + 100)
        records.retried_try(run, "start", start + 5, start + 20, "default_pool")
        records.task(run, "start", "failed", start + 60, start + 90, try_number=2)
        for task_id in TASK_IDS[1:]:
            records.task(run, task_id, "upstream_failed", start + 95, start + 95)
        for attempt in (1, 2):
            message = OUTAGE_CAUSES[number % len(OUTAGE_CAUSES)].format(2 * number + attempt)
            wanted = FailedTry(Ref.task(run["dag_id"], run["run_id"], "start"), attempt)
            write_log(wanted, recorded.replace(b"the real error", message.encode()))
