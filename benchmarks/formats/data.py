"""Fills this process's database at the scale in the first argument."""

import gc
import sys
import time
from datetime import datetime, timedelta, timezone

from benchmarks.data.bulk import Loader
from benchmarks.data.dags import copy_dag
from benchmarks.data.database import analyze, open_stage, start_components
from benchmarks.data.records import DAY, Records
from benchmarks.formats import shape
from benchmarks.formats.shape import LIVE_RUN, run_name
from tests.support.airflow_api import DAG, BashOperator

_BRANCH_LENGTH = 10
_ONE_FAILS_IN = 25


def _chains(dag_id, tasks, schedule):
    with DAG(dag_id, schedule=schedule, max_active_tasks=1000) as dag:
        made = [BashOperator(task_id=f"task_{number:04}", bash_command="true") for number in range(tasks)]
    for number in range(1, tasks):
        made[number - 1 if number % _BRANCH_LENGTH else 0] >> made[number]
    return dag


class Builder:
    def __init__(self, stage, scale):
        self.stage, self.scale, self.now = stage, scale, int(time.time())
        self.loader = Loader(stage)
        self.records = Records(self.loader)
        # Each kind of DAG: the ids, the tasks as (id, map index), and the runs a day.
        self.kinds = []

    def dags(self):
        scale, heavy = self.scale, shape.HEAVY_RUNS_A_DAY
        self._alike("small", shape.SMALL_DAGS * scale, 2, 1)
        self._alike("frequent", shape.FREQUENT_DAGS, 2, shape.FREQUENT_RUNS_A_DAY * scale)
        self._alike("wide", shape.WIDE_DAGS, shape.WIDE_TASKS * scale, heavy)
        with DAG("mapped", schedule=timedelta(days=1) / heavy) as mapped:
            BashOperator.partial(task_id="each").expand(bash_command=["true"])
        self._write(mapped)
        self.kinds.append((["mapped"], [("each", index) for index in range(shape.INDEXES * scale)], heavy))

    def _alike(self, kind, count, tasks, runs_a_day):
        dag_ids = [f"{kind}_{number}" for number in range(count)]
        dag = self._write(_chains(dag_ids[0], tasks, timedelta(days=1) / runs_a_day))
        copy_dag(self.stage, dag_ids[0], dag_ids[1:])
        self.kinds.append((dag_ids, [(task_id, -1) for task_id in dag.task_ids], runs_a_day))

    def _write(self, dag):
        now = datetime.fromtimestamp(self.now, timezone.utc)
        # Nothing falls due while the measurements run.
        return self.stage.dag(dag, next_dagrun=now, next_dagrun_create_after=now + timedelta(days=1))

    def day(self, days_ago):
        began = self.now - (days_ago + 1) * DAY - 3600
        for dag_ids, tasks, runs_a_day in self.kinds:
            for number in range(runs_a_day):
                for position, dag_id in enumerate(dag_ids):
                    # The first of the frequent DAGs, and one index of the mapped one, fail every time.
                    fails = dag_id in ("frequent_0", "mapped") or (days_ago + number + position) % _ONE_FAILS_IN == 0
                    start = began + number * DAY // runs_a_day
                    self._ended_run(dag_id, run_name(days_ago, number), start, tasks, fails)
        self.loader.flush()

    def _ended_run(self, dag_id, run_id, start, tasks, fails):
        run = self.records.run(dag_id, run_id, "failed" if fails else "success", start, start + 40 * _BRANCH_LENGTH)
        for number, (task_id, map_index) in enumerate(tasks):
            state = "failed" if fails and number == len(tasks) - 1 else "success"
            at = start + 5 + 30 * (number % _BRANCH_LENGTH + (number >= _BRANCH_LENGTH))
            self.records.task(run, task_id, state, at, at + 20, map_index=map_index)

    def live_run(self):
        """Of a wide DAG, late, with each branch at its third task."""
        start = self.now - 3000
        run = self.records.run("wide_0", LIVE_RUN, "running", start, decided=self.now)
        for number in range(shape.WIDE_TASKS * self.scale):
            depth, task_id = number % _BRANCH_LENGTH, f"task_{number:04}"
            at = start + 5 + 30 * (depth + (number >= _BRANCH_LENGTH))
            if depth < 2:
                self.records.task(run, task_id, "success", at, at + 20)
            else:
                self.records.task(run, task_id, *(("running", at) if depth == 2 else (None,)))
        self.loader.flush()


def main(scale):
    # The rows hold no cycles, and looking for some would take longer than making them.
    gc.disable()
    stage = open_stage()
    start_components(stage)
    stage.pool("default_pool", 10_000)
    builder = Builder(stage, int(scale))
    builder.dags()
    for days_ago in reversed(range(shape.DAYS)):
        builder.day(days_ago)
    builder.live_run()
    analyze(stage)


main(*sys.argv[1:])
