"""Replaces the work in this process's database with that of one case, named in the first argument."""

import itertools
import sys
import time
from datetime import timedelta

from benchmarks.data import dags
from benchmarks.data.bulk import Loader
from benchmarks.data.database import analyze, empty, open_stage, start_components
from benchmarks.data.records import DAY, Records, stamp
from benchmarks.shape import FULL_POOL
from benchmarks.worst_hour import cases
from benchmarks.worst_hour.cases import DAG_ID, run_name, task_name
from tests.support.airflow_api import DAG, BashOperator, ExternalTaskSensor, task, task_group

_SLOTS = 32
_PAUSED, _HOLDER = "paused_source", "holder"
_SOURCE = f"ExternalTaskSensor(task_id=task_id, external_dag_id={_PAUSED!r})"
# No wait ends, and no other limit is reached, while the measurements run.
_WEEK = timedelta(days=7)
_ROOMY = {"max_active_runs": 10_000, "max_active_tasks": 100_000}
# By root cause: the state of the task that waits for it, and that task's arguments.
_HEADS = {
    "pool_full": ("scheduled", {"pool": FULL_POOL}),
    "dag_paused": ("up_for_reschedule", {}),
    "retry_delay": ("up_for_retry", {"retries": 1, "retry_delay": _WEEK}),
    "queue_unserved": ("queued", {"queue": "unserved"}),
}


def _bash(task_id, **arguments):
    return BashOperator(task_id=task_id, bash_command="true", **arguments)


def _in_a_chain(tasks):
    for earlier, later in zip(tasks, tasks[1:]):
        earlier >> later


class Builder:
    """Each case is a method, which writes its DAGs and then its rows."""

    def __init__(self, stage):
        self.stage, self.now = stage, int(time.time())
        self.loader = Loader(stage)
        self.records = Records(self.loader)

    def run(self, dag_id, number, start, state="running", end=None):
        return self.records.run(dag_id, run_name(number), state, start, end, decided=self.now)

    def fill_the_pool(self, free_slots):
        self.stage.pool(FULL_POOL, _SLOTS + free_slots)
        self.stage.pool("default_pool", 100_000)
        with DAG(_HOLDER, **_ROOMY) as dag:
            holders = [_bash(task_name(number), pool=FULL_POOL) for number in range(_SLOTS)]
        self.stage.dag(dag)
        run = self.run(_HOLDER, 0, self.now - 60)
        for each in holders:
            self.records.task(run, each.task_id, "running", self.now - 30, pool=FULL_POOL)

    def backlog(self, shape):
        with DAG(_PAUSED, schedule=timedelta(days=1)) as source:
            _bash("publish")
        self.stage.dag(source, paused=True)
        serials = itertools.count()
        for root, count in cases.DAGS_BY_ROOT.items():
            dag_ids = [cases.backlog_dag(root, number) for number in range(count)]
            dag = self._backlog_dag(dag_ids[0], root, shape)
            self.stage.dag(dag, source=_SOURCE)
            dags.copy_dag(self.stage, dag_ids[0], dag_ids[1:])
            # Beyond the day that the benchmark allows a task to be queued.
            began = self.now - (2 * DAY if root == "queue_unserved" else DAY // 2)
            for number, dag_id in itertools.product(range(1, shape.earlier_runs + 1), dag_ids):
                self.run(dag_id, -number, began - number * DAY, "success", began - number * DAY + 600)
            for number, dag_id in itertools.product(range(shape.runs_a_dag), dag_ids):
                start = began + (next(serials) if shape.varied else number * 60)
                task_ids = [task_id.replace(dag_ids[0], dag_id) for task_id in dag.task_ids]
                self._backlog_run(self.run(dag_id, number, start), task_ids, root, shape)
            self.loader.flush()

    def _backlog_dag(self, dag_id, root, shape):
        def head(task_id):
            if root != "dag_paused":
                return _bash(task_id, **_HEADS[root][1])
            patience = {"poke_interval": DAY, "timeout": _WEEK.total_seconds()}
            return ExternalTaskSensor(task_id=task_id, external_dag_id=_PAUSED, mode="reschedule", **patience)

        task_ids = [f"{dag_id}_" * shape.varied + task_name(number) for number in range(cases.TASKS_A_DAG)]
        with DAG(dag_id, **_ROOMY) as dag:
            tasks = [(head if shape.all_heads or not at else _bash)(each) for at, each in enumerate(task_ids)]
        if not shape.all_heads:
            _in_a_chain(tasks)
        return dag

    def _backlog_run(self, run, task_ids, root, shape):
        state, arguments = _HEADS[root]
        for position, task_id in enumerate(task_ids):
            at = run["start"] + 5 + (position / 64 if shape.varied else 0)
            if position and not shape.all_heads:
                row = self.records.task(run, task_id, None)
                row["updated_at"] = stamp(at)
            else:
                end = at + 1 if state.startswith("up_for") else None
                row = self.records.task(run, task_id, state, at, end, pool=arguments.get("pool", "default_pool"))
                row["queue"] = arguments.get("queue", "default")
                if state == "up_for_reschedule":
                    self.records.poke(row, at, interval=DAY)
            row["priority_weight"] = 1 if shape.all_heads else len(task_ids) - position

    def mapped(self):
        with DAG(DAG_ID, **_ROOMY) as dag:
            first = task(_echo, task_id="first", pool=FULL_POOL).expand(value=list(range(cases.INDEXES)))
            first >> task(_echo, task_id="second").expand(value=list(range(cases.INDEXES)))
        self.stage.dag(dag)
        run = self._mapped_run(0, cases.INDEXES, ["second"])
        self.records.task(run, "gone", "removed")

    def mapped_group(self):
        @task_group(group_id="group")
        def group(value):
            task(_echo, task_id="last")(task(_echo, task_id="next")(value))

        values = list(range(cases.GROUP_INDEXES))
        with DAG(DAG_ID, **_ROOMY) as dag:
            task(_echo, task_id="first", pool=FULL_POOL).expand(value=values) >> group.expand(value=values)
        self.stage.dag(dag)
        for number in range(cases.GROUP_RUNS):
            self._mapped_run(number, cases.GROUP_INDEXES, ["group.next", "group.last"])

    def _mapped_run(self, number, indexes, later_tasks):
        run = self.run(DAG_ID, number, self.now - 3600 + number)
        for index in range(indexes):
            self.records.task(run, "first", "scheduled", run["start"] + 5, map_index=index, pool=FULL_POOL)
            for task_id in later_tasks:
                self.records.task(run, task_id, None, map_index=index)
        return run

    def task_chain(self):
        with DAG(DAG_ID, **_ROOMY) as dag:
            _in_a_chain([_bash(task_name(number), pool=FULL_POOL) for number in range(cases.CHAIN)])
        self.stage.dag(dag)
        run = self.run(DAG_ID, 0, self.now - 3600)
        for number in range(cases.CHAIN):
            self._link(run, number, is_first=number == 0)

    def late_chain(self):
        with DAG(DAG_ID, **_ROOMY) as dag:
            _in_a_chain([_bash(task_name(number)) for number in range(cases.CHAIN)])
        self.stage.dag(dag)
        for day in range(cases.USUAL_RUNS + 1):
            at, delay = self.now - (cases.USUAL_RUNS + 1 - day) * DAY, 3600 * (day == cases.USUAL_RUNS)
            run = self.run(DAG_ID, day, at, "success", at + 15 * cases.CHAIN + delay)
            for number in range(cases.CHAIN):
                start, at = at + 5, at + 15 + delay * (number == cases.CHAIN // 2)
                self.records.task(run, task_name(number), "success", start, at)

    def run_chain(self):
        with DAG(DAG_ID, **_ROOMY) as dag:
            _bash(task_name(0), pool=FULL_POOL, depends_on_past=True)
        self.stage.dag(dag)
        for number in range(cases.CHAIN):
            self._link(self.run(DAG_ID, number, self.now - 3600 - cases.CHAIN + number), 0, is_first=number == 0)

    def _link(self, run, number, is_first):
        waiting = ("scheduled", run["start"] + 5) if is_first else (None,)
        self.records.task(run, task_name(number), *waiting, pool=FULL_POOL)

    def layers(self):
        with DAG(DAG_ID, **_ROOMY) as dag:
            tasks = [_bash(task_name(number)) for number in range(cases.LAYERS * cases.LAYER_WIDTH)]
        layers = [tasks[first : first + cases.LAYER_WIDTH] for first in range(0, len(tasks), cases.LAYER_WIDTH)]
        # `>>` takes a minute over a million edges.
        for earlier, later in zip(layers, layers[1:]):
            for upstream, downstream in zip(earlier, later):
                upstream.downstream_task_ids.update(each.task_id for each in later)
                downstream.upstream_task_ids.update(each.task_id for each in earlier)
        self.stage.dag(dag)
        run = self.run(DAG_ID, 0, self.now - 3600, "success", self.now - 60)
        for depth, layer in enumerate(layers):
            start = run["start"] + 5 + 60 * depth
            for each in layer:
                self.records.task(run, each.task_id, "success", start, start + 30)


def _echo(value):
    return value


def main(name):
    stage, shape = open_stage(), cases.CASES[name].backlog
    empty(stage)
    start_components(stage)
    builder = Builder(stage)
    builder.fill_the_pool(shape.free_slots if shape else 0)
    if shape:
        builder.backlog(shape)
    else:
        getattr(builder, name.replace("-", "_"))()
    builder.loader.flush()
    analyze(stage)


if __name__ == "__main__":
    main(*sys.argv[1:])
