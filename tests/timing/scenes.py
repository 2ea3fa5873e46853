"""Runs with known times. Every time is given in seconds from when the run was due."""

from collections import Counter
from datetime import timedelta

import pytest

from tests.support.airflow_api import DAG, BashOperator
from tests.support.environment import AIRFLOW_3, AIRFLOW_VERSION
from tests.support.samples import ago

DAY = timedelta(days=1)
# Of each task in a usual run: until it is queued, in the queue, and running.
SCHEDULING, QUEUE, WORK = 2, 3, 60
STEP = SCHEDULING + QUEUE + WORK


def daily(dag_id, **arguments):
    return DAG(dag_id, schedule=DAY, **arguments)


def bash(task_id, **arguments):
    return BashOperator(task_id=task_id, bash_command="true", **arguments)


class Run:
    """A run that is created and starts one second after it is due."""

    def __init__(self, stage, dag_id, run_id, due, run_type="scheduled", logical_date=None, started=1):
        self.stage, self.key, self.due = stage, (dag_id, run_id), due
        self.ids = {"dag_id": dag_id, "run_id": run_id}
        is_scheduled = run_type == "scheduled"
        date = logical_date or (due - DAY if is_scheduled else due)
        columns = {"data_interval_start": date, "data_interval_end": date + DAY} if is_scheduled else {}
        if AIRFLOW_3:
            columns["run_after"] = date + DAY if run_type == "backfill" else due
        stage.run(dag_id, run_id, logical_date=date, run_type=run_type, **columns)
        self.set(queued_at=1 if is_scheduled else 0, start_date=started)

    def at(self, seconds):
        return None if seconds is None else self.due + timedelta(seconds=seconds)

    def set(self, **columns):
        times = {name: self.at(value) for name, value in columns.items() if name.endswith(("_at", "_date"))}
        self.stage.update("dag_run", self.ids, **{**columns, **times})
        return self

    def end(self, seconds, state="success"):
        return self.set(state=state, end_date=seconds)

    def task(self, task_id, queued, start, end, state="success", scheduled=None, map_index=-1, **columns):
        """Sets the row as its latest try leaves it. Returns its end."""
        row = self.stage.task(*self.key, task_id, map_index)
        times = {"queued_dttm": self.at(queued), "start_date": self.at(start), "end_date": self.at(end)}
        if AIRFLOW_3:
            times["scheduled_dttm"] = self.at(queued if scheduled is None else scheduled)
        is_counted = start is not None or (AIRFLOW_VERSION >= (2, 10) and state in ("scheduled", "queued"))
        columns.setdefault("try_number", row.try_number + is_counted)
        duration = end - start if None not in (start, end) else None
        self.stage.task(*self.key, task_id, map_index, state=state, duration=duration, **times, **columns)
        return end

    def step(self, task_id, ready, held=0, queue=QUEUE, work=WORK, **columns):
        queued = ready + SCHEDULING + held
        return self.task(
            task_id, queued, queued + queue, queued + queue + work, scheduled=ready + SCHEDULING, **columns
        )

    def chain(self, *task_ids, ready=1):
        for task_id in task_ids:
            ready = self.step(task_id, ready)
        return ready

    def failed(self, task_id, ready, work=WORK, retry=True):
        queued = ready + SCHEDULING
        times = {name: self.at(queued) for name in ("queued_dttm", *["scheduled_dttm"] * AIRFLOW_3)}
        start, end = self.at(queued + QUEUE), self.at(queued + QUEUE + work)
        self.stage.failed_try(*self.key, task_id, start=start, end=end, retry=retry, **times)
        return queued + QUEUE + work

    def poke(self, task_id, start):
        self.stage.reschedule(*self.key, task_id, start=self.at(start), end=self.at(start + 1), try_number=1)

    def clear(self, at, *task_ids):
        """With Airflow's own code. The run then starts again two seconds later."""
        from airflow.models.taskinstance import TaskInstance, clear_task_instances

        with self.stage.session() as session:
            tasks = session.query(TaskInstance).filter_by(**self.ids).filter(TaskInstance.task_id.in_(task_ids)).all()
            dag = {} if AIRFLOW_3 else {"dag": self.stage.scheduler_dag(self.key[0])}
            clear_task_instances(tasks, session, **dag)
        self.set(state="running", queued_at=at, start_date=at + 2, end_date=None)
        return at + 2


def with_history(stage, dag, due=None, days=3, usual=None, **run):
    """Stages the DAG with usual runs on the days before, and gives the run that was due at `due`."""
    due = due or ago(hours=6)
    stage.dag(dag)
    order = [task.task_id for task in dag.topological_sort()] if usual is None else None
    for day in range(days, 0, -1):
        earlier = Run(stage, dag.dag_id, f"day{day}", due - day * DAY)
        earlier.end((usual(earlier) if usual else earlier.chain(*order)) + 1)
    return Run(stage, dag.dag_id, "today", due, **run)


def timing(ask, run, **options):
    """The answer, whose parts must add up."""
    answer = ask("timing", **run.ids, **options)
    assert sum(part["seconds"] for part in answer["parts"]) == pytest.approx(answer["seconds"])
    return answer


def by_kind(answer, task_id=...):
    totals = Counter()
    for part in answer["parts"]:
        if task_id is ... or (part["subject"] or {}).get("task_id") == task_id:
            totals[part["kind"]] += round(part["seconds"])
    return dict(+totals)


def path(answer):
    names = [each["subject"].get("task_id") for each in answer["parts"]]
    return [name for place, name in enumerate(names) if name and names[place - 1 : place] != [name]]


def part(answer, kind):
    """The longest of that kind."""
    return max((each for each in answer["parts"] if each["kind"] == kind), key=lambda each: each["seconds"])
