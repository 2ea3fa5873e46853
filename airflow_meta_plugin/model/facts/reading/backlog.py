"""All live runs, each with a summary of its tasks that SQL has counted.

A backlog can have tens of thousands of runs. They are kept as plain tuples, which the garbage collector ignores.
"""

from __future__ import annotations

from datetime import datetime
from itertools import groupby
from operator import itemgetter
from typing import Any, Hashable, Iterable, Iterator, NamedTuple, Tuple

import sqlalchemy as sa

from airflow_meta_plugin.core.states import FINISHED
from airflow_meta_plugin.core.viewer import Scope
from airflow_meta_plugin.db.concurrency import let_other_threads_run
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.records import in_run_state, is_live
from airflow_meta_plugin.db.sql.conditions import in_scope, same_run
from airflow_meta_plugin.db.sql.digest import digest
from airflow_meta_plugin.db.sql.hints import through_runs
from airflow_meta_plugin.db.tables import Table
from airflow_meta_plugin.model.facts.rows import Run, oldest_runs_first

# A task's id, map index, state, pool, slots and executor, whether it changed recently, and whether it has started.
TaskPattern = Tuple[Any, ...]


class RunSummary(NamedTuple):
    # Equal for two runs whose tasks have the same ids, states, pools and executors, and changed equally recently.
    digest: Hashable = None
    unfinished: int = 0
    # When the longest wait of a task with a state began.
    since: datetime | None = None
    # Of the tasks that wait for a retry: when the first and the last failed, and how many set their own delay.
    first_failure: datetime | None = None
    last_failure: datetime | None = None
    own_delays: int = 0


_NO_TASKS = RunSummary()
_RUNS_AT_A_TIME = 100


class Backlog:
    """Runs are known by `dag_run.id`."""

    def __init__(self, reader: Reader) -> None:
        run = reader.tables.dag_run
        rows = reader.each(oldest_runs_first(reader, is_live(run)))
        # Sorted here, since MySQL's order can mix two DAGs whose ids differ only in case.
        self._runs = {row[0]: row for row in sorted(rows, key=itemgetter(1))}
        # Oldest first.
        self.by_dag: dict[str, tuple[int, ...]] = {
            dag_id: tuple(row[0] for row in own) for dag_id, own in groupby(self._runs.values(), itemgetter(1))
        }
        self._summaries: dict[int, tuple[Any, ...]] = {}

    def read_summaries(self, reader: Reader, dags: Scope, recently: datetime) -> None:
        self._summaries = {row[0]: row[1:] for row in reader.each(_summaries(reader, dags, recently))}

    def has(self, run_key: int) -> bool:
        return run_key in self._runs

    def run(self, run_key: int) -> Run:
        return Run._make(self._runs[run_key])

    def runs(self, run_keys: Iterable[int]) -> Iterator[Run]:
        for position, key in enumerate(run_keys, 1):
            yield self.run(key)
            if position % _RUNS_AT_A_TIME == 0:
                let_other_threads_run()

    def summary(self, run_key: int) -> RunSummary:
        """Empty for a run that is queued, or has no tasks."""
        return RunSummary._make(self._summaries.get(run_key, _NO_TASKS))


def task_patterns(reader: Reader, run_keys: list[int], recently: datetime) -> dict[int, list[TaskPattern]]:
    """What the digests of these runs are made of."""
    ti, run = reader.tables.task_instance, reader.tables.dag_run
    runs = sa.select(run.c.id, run.c.dag_id, run.c.run_id).where(run.c.id.in_(run_keys)).distinct().subquery("runs")
    found: dict[int, list[TaskPattern]] = {key: [] for key in run_keys}
    for row in reader.each(through_runs(sa.select(runs.c.id, *_pattern(ti, recently)).where(same_run(ti, runs)), runs)):
        found[row[0]].append(row[1:])
    return found


def _pattern(ti: Table, recently: datetime) -> list[Any]:
    scheduled = _first_of(ti, "scheduled_dttm", "updated_at")
    touched = (_first_of(ti, "updated_at") > recently) | (ti.c.end_date > recently)
    recency = sa.case(
        (ti.c.state.in_(FINISHED), sa.case((ti.c.end_date > recently, 1), else_=0)),
        (ti.c.state == "scheduled", sa.case((scheduled > recently, 1), (scheduled <= recently, 0))),
        else_=sa.case((touched, 1), else_=0),
    )
    has_started = sa.case((ti.c.start_date.is_(None), 0), else_=1)
    return [
        ti.c.task_id,
        ti.c.map_index,
        ti.c.state,
        ti.c.pool,
        ti.c.pool_slots,
        ti.optional("executor"),
        recency,
        has_started,
    ]


def _summaries(reader: Reader, dags: Scope, recently: datetime) -> Any:
    ti, run = reader.tables.task_instance, reader.tables.dag_run
    finished, retrying = ti.c.state.in_(FINISHED), ti.c.state == "up_for_retry"
    waiting_since = sa.case(
        (finished | ti.c.state.is_(None), sa.null()),
        (ti.c.state == "scheduled", _first_of(ti, "scheduled_dttm", "updated_at")),
        (ti.c.state == "queued", ti.c.queued_dttm),
        else_=ti.c.start_date,
    )
    failure = sa.case((retrying, ti.c.end_date))
    own_delay = ti.c.end_date.is_(None) | _first_of(ti, "retry_delay_override").isnot(None)
    statement = (
        sa.select(
            run.c.id,
            digest(reader, *_pattern(ti, recently)),
            sa.func.count(sa.case((finished, sa.null()), else_=1)),
            sa.func.min(waiting_since, type_=ti.c.start_date.type),
            sa.func.min(failure),
            sa.func.max(failure),
            sa.func.count(sa.case((retrying & own_delay, 1))),
        )
        .where(same_run(ti, run), in_run_state(run, "running"), in_scope(run.c.dag_id, dags))
        .group_by(run.c.id)
    )
    return through_runs(statement, run)


def _first_of(ti: Table, *names: str) -> Any:
    """The first of these columns that this Airflow has, and that is not NULL."""
    present = [ti.c[name] for name in names if ti.has(name)]
    if not present:
        return sa.case((sa.false(), ti.c.start_date))
    return sa.func.coalesce(*present) if len(present) > 1 else present[0]
