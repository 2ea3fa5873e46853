"""The times of earlier tries and first pokes, which a task instance's own row no longer has."""

from __future__ import annotations

from collections import defaultdict
from datetime import datetime
from typing import Any, Collection, NamedTuple

import sqlalchemy as sa

from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.records import REQUEUED_EVENT, reschedule_try_number, reschedules_by_task
from airflow_meta_plugin.db.sql.conditions import same_task, task_key
from airflow_meta_plugin.db.sql.reuse import built_once, given, given_list, of_given_run
from airflow_meta_plugin.db.tables import Table
from airflow_meta_plugin.model.facts.rows import Run, TaskKey
from airflow_meta_plugin.model.tries import RECORDS_OF_TRIES


class EarlierTry(NamedTuple):
    # These are None in a row of `task_fail`.
    try_number: int | None
    max_tries: int | None
    scheduled_dttm: datetime | None
    queued_dttm: datetime | None
    state: str | None
    start_date: datetime | None
    end_date: datetime | None
    # Of the task instance. Only a clear raises it.
    max_tries_now: int | None


def earlier_tries(reader: Reader, runs: Collection[Run]) -> dict[TaskKey, list[EarlierTry]]:
    """For runs of one DAG. A try can have a row in both tables, and may be the task instance's current one."""
    found = defaultdict(list)
    for row in reader.each(_earlier_tries(reader), **_ids(runs)):
        found[row[:4]].append(EarlierTry._make(row[4:]))
    return dict(found)


@built_once
def _earlier_tries(reader: Reader) -> Any:
    ti = reader.tables.task_instance

    def of(records: Table) -> Any:
        own = [records.optional(name) for name in EarlierTry._fields[:-1]]
        statement = sa.select(*task_key(ti), *own, ti.c.max_tries.label("max_tries_now"))
        return statement.where(same_task(records, ti), _of_given_runs(ti))

    # The history first, as the first part of a union gives the columns their types.
    return sa.union_all(*map(of, _records(reader)[::-1]))


def first_pokes(reader: Reader, runs: Collection[Run]) -> dict[TaskKey, list[datetime]]:
    """For runs of one DAG: when each try of a rescheduled sensor first poked, oldest first."""
    found = defaultdict(list)
    for row in reader.each(_first_pokes(reader), **_ids(runs)):
        found[row[:4]].append(row[5])
    return dict(found)


@built_once
def _first_pokes(reader: Reader) -> Any:
    source, poke, owner = reschedules_by_task(reader, _of_given_runs)
    each = sa.select(*task_key(owner), reschedule_try_number(reader), poke.c.start_date)
    pokes = each.select_from(source).where(_of_given_runs(owner)).subquery("pokes")
    of_try, first = list(pokes.c)[:5], sa.func.min(pokes.c.start_date)
    return sa.select(*of_try, first).group_by(*of_try).order_by(first)


def requeue_times(reader: Reader, run: Run, task_ids: Collection[str]) -> dict[TaskKey, list[datetime]]:
    """When the scheduler queued these tasks again, as no worker had taken them."""
    log, found = reader.tables.log, defaultdict(list)
    if log.has("try_number"):
        of_tasks = (log.c.dag_id == run.dag_id, log.c.run_id == run.run_id, log.c.task_id.in_(sorted(task_ids)))
        for row in reader.each(sa.select(*task_key(log), log.c.dttm).where(*of_tasks, log.c.event == REQUEUED_EVENT)):
            found[row[:4]].append(row[4])
    return dict(found)


def first_start_of_given_run(reader: Reader) -> Any:
    """An expression for when a task of the run first started, in any try."""
    ti = reader.tables.task_instance
    earlier = (sa.select(each.c.start_date).where(same_task(each, ti), of_given_run(ti)) for each in _records(reader))
    starts = sa.union_all(sa.select(ti.c.start_date).where(of_given_run(ti)), *earlier).subquery("starts")
    return sa.select(sa.func.min(starts.c.start_date)).scalar_subquery()


def _records(reader: Reader) -> list[Table]:
    return [reader.tables[name] for name in RECORDS_OF_TRIES if reader.tables.has(name)]


def _of_given_runs(table: Table) -> Any:
    return (table.c.dag_id == given("dag_id")) & table.c.run_id.in_(given_list("runs"))


def _ids(runs: Collection[Run]) -> dict[str, Any]:
    return {"dag_id": next(iter(runs)).dag_id, "runs": [run.run_id for run in runs]}
