"""Failed tries, one by one. `model/tries.py` counts them."""

from __future__ import annotations

from datetime import datetime
from typing import Any, Collection, NamedTuple

import sqlalchemy as sa

from airflow_meta_plugin.core.refs import Ref, TaskRef
from airflow_meta_plugin.core.viewer import Scope
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.payloads.executor import STATE_MISMATCH
from airflow_meta_plugin.db.records import date_of, its_task_instance
from airflow_meta_plugin.db.sql.conditions import in_scope, same_run, same_task, task_key
from airflow_meta_plugin.db.sql.hints import starting_from
from airflow_meta_plugin.db.sql.reuse import among_given_tasks, built_once, ids_of
from airflow_meta_plugin.db.tables import Tables
from airflow_meta_plugin.model.failures.later_runs import passed_later, with_last_passes
from airflow_meta_plugin.model.failures.recent import newest_reports, recent_runs, rows_of_runs
from airflow_meta_plugin.model.task_filter import TaskFilter
from airflow_meta_plugin.model.tries import FAILED, failed_in_the_queue, most_failures

# Of the newest tries, how many are looked at to choose those that matter most.
MOST_TRIES = 5000
_YES, _NO = sa.literal_column("1"), sa.literal_column("0")


class Try(NamedTuple):
    task: TaskRef
    # None if the remaining records do not tell.
    number: int | None
    start: datetime | None
    end: datetime | None
    host: str | None
    never_started: bool
    # No try has followed it.
    is_latest: bool
    passed_in_a_later_run: bool
    # The rest describes its task instance and its run, as they are now.
    state: str | None
    max_tries: int | None
    queue: str | None
    queued: datetime | None
    latest_end: datetime | None
    latest_host: str | None
    job_id: int | None
    run_key: int
    run_date: datetime | None
    logical_date: datetime | None
    run_state: str | None
    run_start: datetime | None
    run_end: datetime | None
    data_interval_start: datetime | None
    data_interval_end: datetime | None
    dag_file: str | None
    owners: str | None

    @property
    def is_skipped(self) -> bool:
        return self.is_latest and self.state == "skipped"

    @property
    def is_unresolved(self) -> bool:
        return self.is_latest and self.state != "up_for_retry" and not self.passed_in_a_later_run


class _Source(NamedTuple):
    table: Any
    # The try's number, start, end and host, and whether it failed in the queue.
    columns: list[Any]
    conditions: list[Any]


class Listing(NamedTuple):
    # The unresolved first, then the newest.
    tries: list[Try]
    truncated: bool
    has_every_unresolved: bool


def latest_tries(reader: Reader, tasks: Collection[TaskRef]) -> dict[TaskRef, Try]:
    """The last try of each task instance, whether or not it failed."""
    rows = reader.rows(_latest_tries(reader), **ids_of(tasks))
    wanted = set(tasks)
    return {each.task: each for each in map(_try, rows) if each.task in wanted}


@built_once
def _latest_tries(reader: Reader) -> Any:
    tables, ti = reader.tables, reader.tables.task_instance
    statement = _with_context(tables, sa.select(*_latest(tables), _NO.label("passed")).select_from(ti))
    return statement.where(*among_given_tasks(ti))


def failed_between(
    reader: Reader, wanted: TaskFilter, readable_events: Scope, most: int, *, only_recent_runs: bool = False
) -> Listing:
    """Also has the tasks that a failed run may have cut off: only the DAG's `dagrun_timeout` tells.

    With `only_recent_runs`, what it reads does not grow with history. `recent_runs` says what that leaves out.
    """
    tables = reader.tables
    reported = []
    if tables.has("task_fail") and only_recent_runs:
        reported = newest_reports(tables.task_fail, wanted)
    elif tables.has("task_fail"):
        reported = wanted.on_time_of_writing(reader, tables.task_fail, "end_date")
    runs = recent_runs(tables, wanted, reported) if only_recent_runs else None
    rows = reader.rows(_unresolved_first(reader, _ended(reader, wanted, runs)).limit(most + 1))
    tries = [_try(row[:-1]) for row in rows]
    if tables.has("task_fail"):
        sources = [_from_task_fail(tables, reported)]
    else:
        sources = [_from_history(reader, wanted, runs)]
        sources += [_from_the_log(tables, wanted, readable_events)] if readable_events.permitted else []
    # The unresolved come first, so there is only so much room left.
    room = max(0, most - sum(each.is_unresolved for each in tries))
    tries += _earlier_tries(reader, wanted, sources, room + 1)
    tries.sort(key=lambda each: (each.is_unresolved, each.end), reverse=True)
    past_the_newest = bool(rows) and rows[0].examined >= MOST_TRIES
    complete = not past_the_newest and not any(each.is_unresolved for each in tries[most:])
    return Listing(tries[:most], past_the_newest or len(tries) > most, complete)


def _ended(reader: Reader, wanted: TaskFilter, runs: Any) -> Any:
    """The key and the end of each task instance that is failed, or may have been cut off."""
    ti, run = reader.tables.task_instance, reader.tables.dag_run
    if runs is not None:
        ti = rows_of_runs(reader, runs, ti, ("state", "start_date", "end_date"))
    failed = sa.and_(ti.c.state.in_(FAILED), *wanted.on_time(ti.c.end_date))
    was_under_way = ti.c.end_date.is_(None) | (ti.c.end_date > ti.c.start_date)
    skipped = (ti.c.state == "skipped") & ti.c.start_date.isnot(None)
    run_failed = sa.and_(run.c.state == "failed", *wanted.on_time(run.c.end_date))
    # Marking a run as failed skips its tasks, and leaves no failed task behind.
    other = reader.tables.task_instance.alias("other")
    has_failed = sa.select(_YES).select_from(other).where(same_run(other, run), other.c.state == "failed").limit(1)
    was_marked = has_failed.correlate_except(other.source).scalar_subquery().is_(None)
    run_failed &= was_under_way | was_marked
    keys = sa.select(*task_key(ti)).where(*wanted.on_dags(ti))
    if runs is not None:
        run_end = sa.select(run.c.end_date).where(same_run(run, ti), run_failed).correlate(ti).scalar_subquery()
        end = sa.case((failed, ti.c.end_date), (skipped, run_end))
        return keys.add_columns(end.label("ended")).where(end.isnot(None)).subquery("ended")
    of_failed_runs = starting_from(keys.join_from(run, ti, same_run(run, ti)), run)
    return sa.union_all(
        keys.add_columns(ti.c.end_date.label("ended")).where(failed),
        of_failed_runs.add_columns(run.c.end_date.label("ended")).where(run_failed, skipped),
    ).subquery("ended")


def _unresolved_first(reader: Reader, ended: Any) -> Any:
    tables = reader.tables
    ti = tables.task_instance
    newest = sa.select(ended).order_by(ended.c.ended.desc()).limit(MOST_TRIES).subquery("newest_ended")
    newest = with_last_passes(tables, newest)
    # Only its DAG tells whether a task that was skipped without starting matters, so it must not crowd out the rest.
    never_ran = (ti.c.state == "skipped") & (ti.c.start_date == ti.c.end_date)
    resolved = sa.case(
        ((ti.c.state == "up_for_retry") | never_ran, _YES), (passed_later(tables, newest), _YES), else_=_NO
    )
    passed = resolved.label("passed")
    statement = _with_context(
        tables, sa.select(*_latest(tables), passed).join_from(newest, ti, its_task_instance(reader, newest))
    )
    statement = statement.add_columns(sa.func.count().over().label("examined"))
    return starting_from(statement, newest).order_by(passed, newest.c.ended.desc(), *task_key(ti))


def _latest(tables: Tables) -> list[Any]:
    ti, run = tables.task_instance, tables.dag_run
    end = sa.case((ti.c.state == "skipped", run.c.end_date), else_=ti.c.end_date)
    in_the_queue = sa.case((failed_in_the_queue(tables), _YES), else_=_NO)
    return [*task_key(ti), most_failures(tables), ti.c.start_date, end, ti.c.hostname, in_the_queue, _YES.label("last")]


def _with_context(tables: Tables, of_tries: Any) -> Any:
    ti, run, dag = tables.task_instance, tables.dag_run, tables.dag
    of_task = (
        ti.c.state,
        ti.c.max_tries,
        ti.c.queue,
        ti.c.queued_dttm,
        ti.c.end_date,
        ti.c.hostname,
        ti.optional("job_id"),
    )
    of_run = (run.c.id, date_of(run), run.c.logical_date, run.c.state, run.c.start_date, run.c.end_date)
    columns = (*of_task, *of_run, run.c.data_interval_start, run.c.data_interval_end, dag.c.fileloc, dag.c.owners)
    labelled = (column.label(f"context_{position}") for position, column in enumerate(columns))
    return of_tries.add_columns(*labelled).join(run, same_run(ti, run)).outerjoin(dag, dag.c.dag_id == ti.c.dag_id)


def _try(row: Any) -> Try:
    dag_id, run_id, task_id, map_index, number, start, end, host, never_started, is_latest, passed, *context = row
    # A try that never starts keeps the start and the host of the try before.
    start, host = (None, None) if never_started else (start, host or None)
    task = Ref.task(dag_id, run_id, task_id, map_index)
    return Try(task, number, start, end, host, bool(never_started), bool(is_latest), bool(passed), *context)


def _earlier_tries(reader: Reader, wanted: TaskFilter, sources: list[_Source], most: int) -> list[Try]:
    """Those that another try, or a clear, has followed."""
    tables = reader.tables
    ti = tables.task_instance
    statements = []
    for table, columns, conditions in sources:
        own = (*task_key(ti), *(each.label(f"own_{position}") for position, each in enumerate(columns)))
        of_tries = sa.select(*own, _NO.label("last"), _NO.label("passed")).join_from(
            table, ti, its_task_instance(reader, table)
        )
        statement = _with_context(tables, of_tries).where(*wanted.on_dags(table), *conditions)
        # `task_fail` is written in the order of time, and its key lets the database stop at the limit.
        newest_first = (table.c.id if table.name == "task_fail" else columns[2]).desc()
        statements.append(sa.select(starting_from(statement, table).order_by(newest_first).limit(most).subquery()))
    tries = map(_try, reader.rows(sa.union_all(*statements)))
    # The scheduler can report one try twice.
    return list({(each.task, each.number or each.end): each for each in tries}.values())


def _from_history(reader: Reader, wanted: TaskFilter, runs: Any) -> _Source:
    history, ti = reader.tables.task_instance_history, reader.tables.task_instance
    names = ("try_number", "start_date", "end_date", "hostname")
    if runs is not None:
        history = rows_of_runs(reader, runs, history, (*names, "state", "queued_dttm"))
    in_the_queue = history.c.start_date.is_(None) & history.c.queued_dttm.isnot(None)
    columns = [history.c[name] for name in names]
    is_latest = ti.c.state.in_(FAILED) & (ti.c.try_number == history.c.try_number)
    conditions = [history.c.state.in_(FAILED), history.c.try_number > 0, *wanted.on_time(history.c.end_date)]
    conditions.append(sa.case((is_latest, _YES), else_=_NO) == _NO)
    return _Source(history, [*columns, sa.case((in_the_queue, _YES), else_=_NO)], conditions)


def _from_the_log(tables: Tables, wanted: TaskFilter, readable: Scope) -> _Source:
    """A try that fails in the queue, and is retried, may not be copied to the history."""
    log, history, ti = tables.log, tables.task_instance_history, tables.task_instance
    archived = sa.exists().where(same_task(history, log), history.c.try_number == log.c.try_number)
    conditions = [log.c.event == STATE_MISMATCH, in_scope(log.c.dag_id, readable), *wanted.on_time(log.c.dttm)]
    # The start and the host of such a try are ignored. These only give them a type.
    columns = [log.c.try_number, log.c.dttm, log.c.dttm, ti.c.hostname, _YES]
    return _Source(log, columns, [*conditions, log.c.try_number < ti.c.try_number, ~archived])


def _from_task_fail(tables: Tables, in_period: list[Any]) -> _Source:
    """Its rows have no try number. They can be numbered if no try between them succeeded or was reported twice."""
    fail, other, ti = tables.task_fail, tables.task_fail.alias("other"), tables.task_instance

    def others(*conditions: Any) -> Any:
        counted = sa.select(sa.func.count()).select_from(other).where(same_task(other, fail), *conditions)
        return counted.correlate_except(other.source).scalar_subquery()

    number = sa.case((others() == most_failures(tables), others(other.c.end_date <= fail.c.end_date)))
    host = sa.null()
    if tables.has("task_instance_history"):
        history = tables.task_instance_history
        its_copy = (same_task(history, fail), history.c.start_date == fail.c.start_date)

        def archived(column: Any) -> Any:
            found = sa.select(sa.func.min(column)).where(*its_copy, history.c.end_date >= fail.c.end_date)
            return found.correlate_except(history.source).scalar_subquery()

        number, host = sa.func.coalesce(archived(history.c.try_number), number), archived(history.c.hostname)
    # Rows that share a start are either retries that failed in the queue, or one lost try that was reported again.
    repeats_a_start = others(other.c.start_date == fail.c.start_date, other.c.end_date < fail.c.end_date) > 0
    since_queued = ti.c.queued_dttm.is_(None) | (ti.c.queued_dttm <= fail.c.end_date)
    same_try = (ti.c.end_date == fail.c.end_date) | ((ti.c.start_date == fail.c.start_date) & since_queued)
    is_listed = sa.case(
        (ti.c.state.in_(FAILED) & same_try, _NO),
        (repeats_a_start & (others() > most_failures(tables)), _NO),
        else_=_YES,
    )
    in_the_queue = sa.case((fail.c.start_date.is_(None) | repeats_a_start, _YES), else_=_NO)
    conditions = [*in_period, is_listed == _YES]
    return _Source(fail, [number, fail.c.start_date, fail.c.end_date, host, in_the_queue], conditions)
