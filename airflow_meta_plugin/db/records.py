"""Joins and conditions for data that Airflow versions store differently."""

from __future__ import annotations

from typing import Any, Callable, Literal

import sqlalchemy as sa

from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.release.installed import BEHAVIOUR
from airflow_meta_plugin.db.sql.conditions import same_run, same_task
from airflow_meta_plugin.db.tables import Table, Tables

# What the scheduler logs when it requeues a task that no worker picked up.
REQUEUED_EVENT = "stuck in queued reschedule"


def run_date(run: Table) -> Any:
    """The column that orders a DAG's runs. On Airflow 3 a run need not have a logical date."""
    return run.c.run_after if run.has("run_after") else run.c.logical_date


def date_of(run: Any) -> Any:
    """What "the run before" goes by, and what a log's path holds. On Airflow 3 a run need not have a logical date."""
    return sa.func.coalesce(run.c.logical_date, run.c.run_after) if run.has("run_after") else run.c.logical_date


def dates_of(run: Any) -> list[tuple[Any, Any]]:
    """`date_of` in parts that can use the index on the logical date: each column, with the runs that go by it."""
    undated = [(run.c.run_after, run.c.logical_date.is_(None))] if run.has("run_after") else []
    return [(run.c.logical_date, sa.true()), *undated]


def in_run_state(run: Table, state: Literal["running", "queued"]) -> Any:
    """A condition on the run's state. The state is a SQL literal, so that its partial index can be used."""
    return run.c.state == sa.literal_column(f"'{state}'")


def is_live(run: Table) -> Any:
    return sa.or_(in_run_state(run, "running"), in_run_state(run, "queued"))


def latest_runs_first(run: Table) -> list[Any]:
    """The ORDER BY for one DAG's runs, newest first.

    Airflow 2's logical dates are unique, and a second sort key would stop MySQL from using their index.
    """
    return [run.c.run_after.desc(), run.c.id.desc()] if run.has("run_after") else [run.c.logical_date.desc()]


def xcoms_of_run(tables: Tables, dag_id: str, run_id: str) -> Any:
    """A condition for one run's XComs. It uses the primary key; the `dag_id` index would read those of all runs."""
    run = tables.dag_run
    run_key = sa.select(run.c.id).where(run.c.dag_id == dag_id, run.c.run_id == run_id)
    return tables.xcom.c.dag_run_id == run_key.scalar_subquery()


def its_task_instance(reader: Reader, records: Any) -> Any:
    """The condition that joins `task_instance` to rows with its key, at one look-up each.

    Left to itself PostgreSQL may take an index without `map_index`, and read all indexes of a mapped task for each row.
    Asking for them in order makes it take the key, and `ctid` leads back to that row.
    """
    ti = reader.tables.task_instance
    if reader.dialect != "postgresql":
        return same_task(records, ti)
    keyed = ti.alias("by_key")
    found = (
        sa.select(sa.literal_column("by_key.ctid"))
        .where(same_run(keyed, records), keyed.c.task_id == records.c.task_id)
        .where(keyed.c.map_index >= records.c.map_index)
        .order_by(keyed.c.map_index)
        .limit(1)
        .correlate_except(keyed.source)
    )
    is_the_same = sa.case((same_task(records, ti), sa.true()), else_=sa.false())
    return sa.and_(sa.literal_column("task_instance.ctid") == found.scalar_subquery(), is_the_same)


def reschedules_with_tasks(tables: Tables) -> Any:
    """`task_reschedule` joined to `task_instance`."""
    reschedule, ti = tables.task_reschedule, tables.task_instance
    on = reschedule.c.ti_id == ti.c.id if reschedule.has("ti_id") else same_task(reschedule, ti)
    return sa.join(reschedule.source, ti.source, on)


def reschedules_by_task(reader: Reader, of_tasks: Callable[[Table], Any]) -> tuple[Any, Any, Table]:
    """The FROM clause for sensor reschedules, the reschedules in it, and the table with their DAG, run and task ids.

    `of_tasks` gives the condition on a table of tasks that the caller adds too.
    With stale statistics, PostgreSQL runs a plain join by reading all of a run's tasks again for each reschedule.
    """
    poke, ti = reader.tables.task_reschedule, reader.tables.task_instance
    if not (poke.has("ti_id") or numbers_each_poke(reader)):
        return poke.source, poke, poke
    if reader.dialect != "postgresql":
        return reschedules_with_tasks(reader.tables), poke, ti
    if not any(index.columns[:1] == ["ti_id"] for index in reader.schema.indexes(poke.name)):
        return _in_one_scan(poke, ti, of_tasks), poke, ti
    columns = (poke.c.id, poke.c.start_date, poke.c.end_date, poke.c.reschedule_date)
    # The offset keeps the planner from turning this into a plain join, so it has to start from the tasks.
    own = sa.select(*columns).where(poke.c.ti_id == ti.c.id).offset(0).lateral("own_pokes")
    return sa.join(ti.source, own, sa.true()), own, ti


def _in_one_scan(poke: Table, ti: Table, of_tasks: Callable[[Table], Any]) -> Any:
    """Airflow 3.1 has no index that leads from a task to its reschedules."""
    wanted, keyed = ti.alias("wanted"), ti.alias("by_key")
    # IS TRUE makes PostgreSQL hash the ids once. `ctid` then leads it from each reschedule to its task.
    is_wanted = poke.c.ti_id.in_(sa.select(wanted.c.id).where(of_tasks(wanted))).is_(sa.true())
    found = sa.select(sa.literal_column("by_key.ctid")).where(keyed.c.id == poke.c.ti_id).correlate(poke.source)
    return sa.join(
        poke.source, ti.source, is_wanted & (sa.literal_column("task_instance.ctid") == found.scalar_subquery())
    )


def numbers_each_poke(reader: Reader) -> bool:
    """Whether a sensor's `try_number` rises at each poke, and so counts more tries than there were."""
    return BEHAVIOUR.mysql_numbers_each_poke and reader.dialect == "mysql"


def reschedule_try_number(reader: Reader) -> Any:
    """The try number that a reschedule belongs to, corrected where Airflow raises it at each poke."""
    tables = reader.tables
    poke, ti = tables.task_reschedule, tables.task_instance
    if not poke.has("try_number"):
        return ti.c.try_number
    if not numbers_each_poke(reader):
        return poke.c.try_number
    history, fail = tables.task_instance_history, tables.task_fail
    ended_as = sa.select(sa.func.min(history.c.try_number)).where(
        same_task(history, poke), history.c.try_number >= poke.c.try_number
    )
    # A try that failed before an upgrade to 2.10 is not in the history.
    failed_since = sa.exists().where(same_task(fail, poke), fail.c.end_date.between(poke.c.end_date, ti.c.start_date))
    without_history = sa.case((failed_since.correlate_except(fail.source), poke.c.try_number), else_=ti.c.try_number)
    return sa.func.coalesce(ended_as.correlate(poke.source).scalar_subquery(), without_history).label("try_number")


def is_pending_requeue(log: Table, ti: Table) -> Any:
    """A condition for the requeue events of a task's current try, unless the task has run since."""
    later = log.alias("later")
    ran = sa.exists().where(same_task(later, log), later.c.event == "running", later.c.dttm > log.c.dttm)
    conditions = [same_task(log, ti), log.c.try_number == ti.c.try_number, log.c.event == REQUEUED_EVENT, ~ran]
    if ti.has("last_heartbeat_at"):
        # Airflow 3.1 logs no `running` event.
        conditions.append(sa.or_(ti.c.last_heartbeat_at.is_(None), ti.c.last_heartbeat_at < log.c.dttm))
    return sa.and_(*conditions)


def logged_for_run(log: Table, run_id: Any, logical_date: Any) -> list[Any]:
    """Mutually exclusive conditions for a run's `log` rows: by run id, or by logical date where a row has no run id."""
    by_date = log.c.logical_date == logical_date
    if not log.has("run_id"):
        return [by_date]
    return [log.c.run_id == run_id, sa.and_(log.c.run_id.is_(None), by_date)]


def error_is_about(error: Table, dag: Table) -> Any:
    """Joins `import_error` to the DAGs that its file used to define."""
    if not dag.has("relative_fileloc"):
        return dag.c.fileloc == error.c.filename
    return sa.and_(dag.c.bundle_name == error.c.bundle_name, dag.c.relative_fileloc == error.c.filename)
