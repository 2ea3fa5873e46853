"""How long a task usually takes, and when it is slow. The check and the query `slower_tasks` ask here.

A task instance's usual duration is the mean of its last 5 successes in the 9 runs before its own, if there are at
least 3. Each map index is compared with the same index. A try that was deferred is never counted, as its duration
is mostly waiting.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import sqlalchemy as sa

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.refs import Ref, TaskRef
from airflow_meta_plugin.core.settings import Setting, Settings
from airflow_meta_plugin.core.times import EARLIEST_PLAUSIBLE
from airflow_meta_plugin.core.viewer import Scope
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.records import latest_runs_first, run_date
from airflow_meta_plugin.db.sql.conditions import instant, latest_first, same_run, seconds_between, task_key
from airflow_meta_plugin.db.sql.hints import by_date, through_runs
from airflow_meta_plugin.db.tables import Table
from airflow_meta_plugin.model.task_filter import TaskFilter

SLOWER = Setting("slower_percent", 300, "The percentage of its usual duration at which a task is slow.", 100, 1e6)
SLOWER_BY = Setting(
    "slower_by_seconds", 60, "How much longer than usual a task must also take to be slow.", maximum=10 * 365 * 86400
)
_EARLIER_RUNS = 9
_RECENT_RUNS = _EARLIER_RUNS + 1
_MOST_SUCCESSES = 5
FEWEST_SUCCESSES = 3


@dataclass(frozen=True)
class SlowThreshold:
    percent: float
    margin: timedelta

    @classmethod
    def configured(cls, settings: Settings) -> SlowThreshold:
        return cls(settings[SLOWER], timedelta(seconds=settings[SLOWER_BY]))

    def is_reached(self, seconds: Any, usual: Any) -> Any:
        """Takes two numbers, or two SQL expressions."""
        return (seconds * 100 >= usual * self.percent) & (seconds >= usual + self.margin.total_seconds())


class TimedTask(NamedTuple):
    """A row of `slow_tasks`. Durations are in seconds."""

    dag_id: str
    run_id: str
    task_id: str
    map_index: int
    state: str
    start_date: datetime | None
    duration: float | None
    usual_duration: float
    successes_compared: int
    ratio: float | None

    @property
    def ref(self) -> TaskRef:
        return Ref.task(self.dag_id, self.run_id, self.task_id, self.map_index)

    @property
    def summary(self) -> Message:
        times = {"time": timedelta(seconds=self.duration or 0), "usual": timedelta(seconds=self.usual_duration)}
        if self.state == "running":
            return Message("It has run for {time} so far, and usually takes {usual}.", **times)
        return Message("It took {time}, and usually takes {usual}.", **times)


def seconds_taken(ti: Table, now: datetime) -> Any:
    """Of the last try, so far if it is running. NULL if that is unknown."""
    so_far = sa.case((ti.c.start_date >= EARLIEST_PLAUSIBLE, seconds_between(ti.c.start_date, instant(now))))
    return sa.type_coerce(sa.case((ti.c.state == "running", so_far), else_=ti.c.duration), sa.Float)


def slow_tasks(reader: Reader, now: datetime, wanted: TaskFilter, threshold: SlowThreshold) -> Any:
    """The statement for the task instances that are slow, the slowest first."""
    suspects = reader.rows(_possibly_slow(reader, now, wanted, threshold))
    of_suspects = replace(wanted, dags=Scope.of(each.dag_id for each in suspects))
    timed = _timed_tasks(
        reader,
        now,
        of_suspects,
        {each.task_id for each in suspects},
        with_older_runs=any(each.needs_older_runs for each in suspects),
    )
    row = timed.selected_columns
    return timed.where(
        row.state != "failed", threshold.is_reached(row.duration, row.usual_duration), *wanted.on_time(row.start_date)
    ).order_by(*latest_first(row.ratio), row.dag_id, row.task_id, row.map_index)


def _timed_tasks(
    reader: Reader, now: datetime, wanted: TaskFilter, task_ids: set[str], *, with_older_runs: bool = False
) -> Any:
    """The statement for task instances that have a usual duration, as `TimedTask` rows.

    These are the tasks of the run that is asked for, or else each task's latest success or running try in its DAG's
    last 10 runs. If that is not in the latest run, its history may go further back: `with_older_runs` reads that too.
    """
    ti = reader.tables.task_instance
    runs = _numbered_runs(reader, wanted, _RECENT_RUNS + (_EARLIER_RUNS if with_older_runs else 0))
    latest = sa.func.min(runs.c.position).over(partition_by=_same_index(ti)).label("latest")
    columns = (ti.c.state, ti.c.start_date, seconds_taken(ti, now).label("duration"), runs.c.position, latest)
    tries = _comparable_tries(reader, wanted, runs, *task_key(ti), *columns)
    tries = tries.where(ti.c.task_id.in_(sorted(task_ids))).subquery("tries")

    success = _if_succeeded(tries, tries.c.duration)
    earlier = {"partition_by": _same_index(tries), "order_by": tries.c.position, "rows": (1, _MOST_SUCCESSES)}
    timed = (
        sa.select(
            tries,
            sa.func.avg(success, type_=sa.Float).over(**earlier).label("usual_duration"),
            sa.func.count(success).over(**earlier).label("successes_compared"),
        )
        .where(tries.c.position <= tries.c.latest + sa.literal_column(str(_EARLIER_RUNS)))
        .subquery("timed")
    )
    ratio = (timed.c.duration / sa.func.nullif(timed.c.usual_duration, 0, type_=sa.Float)).label("ratio")
    return sa.select(*(timed.c[name] for name in TimedTask._fields[:-1]), ratio).where(
        timed.c.run_id == wanted.run_id if wanted.run_id else timed.c.position == timed.c.latest,
        timed.c.position <= _RECENT_RUNS,
        timed.c.successes_compared >= FEWEST_SUCCESSES,
    )


def _possibly_slow(reader: Reader, now: datetime, wanted: TaskFilter, threshold: SlowThreshold) -> Any:
    """Rules out most tasks without sorting their tries: even their longest is not slow beside their shortest."""
    ti, runs = reader.tables.task_instance, _numbered_runs(reader, wanted, _RECENT_RUNS)
    uneven = threshold.is_reached(sa.func.max(seconds_taken(ti, now)), sa.func.min(_if_succeeded(ti, ti.c.duration)))
    few_and_old = sa.and_(sa.func.min(runs.c.position) > 1, sa.func.count() <= _MOST_SUCCESSES)
    needs_older_runs = sa.false() if wanted.run_id else few_and_old
    tasks = _comparable_tries(
        reader, wanted, runs, ti.c.dag_id, ti.c.task_id, needs_older_runs.label("needs_older_runs")
    )
    return tasks.group_by(*_same_index(ti)).having(uneven | needs_older_runs).distinct()


def _same_index(tasks: Any) -> list[Any]:
    return [tasks.c.dag_id, tasks.c.task_id, tasks.c.map_index]


def _if_succeeded(tasks: Any, value: Any) -> Any:
    # Not a bound value: old SQLAlchemy sends those of a window function and of its frame in the wrong order.
    return sa.case((tasks.c.state == sa.literal_column("'success'"), value))


def _comparable_tries(reader: Reader, wanted: TaskFilter, runs: Any, *columns: Any) -> Any:
    ti = reader.tables.task_instance
    # A task that failed in the run that is asked for still has a usual duration.
    failed_in_this_run = [sa.and_(ti.c.state == "failed", ti.c.run_id == wanted.run_id)] if wanted.run_id else []
    return (
        through_runs(sa.select(*columns), runs)
        .join_from(runs, ti, same_run(ti, runs))
        # Resuming after a deferral queues a task again, but keeps its start.
        .where(ti.c.queued_dttm.is_(None) | (ti.c.queued_dttm <= ti.c.start_date))
        .where(sa.or_(ti.c.state.in_(["success", "running"]), *failed_in_this_run), *wanted.equal(ti, "task_id"))
    )


def _numbered_runs(reader: Reader, wanted: TaskFilter, count: int) -> Any:
    """Each DAG's last `count` runs that have started. `position` 1 is the latest, or the run that is asked for."""
    run = reader.tables.dag_run
    runs = _with_position(run.c.dag_id, run.c.run_id, latest_runs_first(run))
    runs = runs.where(run.c.state != "queued", *wanted.on_dags(run))
    if wanted.run_id:
        chosen = run.alias("chosen")
        not_later = sa.or_(run_date(run) < run_date(chosen), run.c.id <= chosen.c.id)
        runs = runs.join_from(run, chosen, chosen.c.dag_id == run.c.dag_id)
        runs = runs.where(*wanted.equal(chosen, "run_id"), run_date(run) <= run_date(chosen), not_later)
    elif wanted.until:
        runs = runs.where(run.c.start_date <= wanted.until)
    elif run.has("run_after") or reader.dialect == "sqlite":
        # No index has Airflow 3's order of runs, and SQLite has no lateral join.
        cutoff = _cutoffs(run, wanted, count)
        late_enough = cutoff.c.date.is_(None) | (run_date(run) >= cutoff.c.date)
        runs = runs.join_from(cutoff, run, run.c.dag_id == cutoff.c.dag_id).where(late_enough)
    else:
        dags = _dags_with_runs(run, wanted).subquery("dags")
        latest = _latest_by_logical_date(run, dags.c.dag_id, count).lateral("latest")
        runs = _with_position(dags.c.dag_id, latest.c.run_id, [latest.c.date.desc()]).join_from(dags, latest, sa.true())
    numbered = runs.subquery("numbered")
    return sa.select(numbered).where(numbered.c.position <= count).subquery("last_runs")


def _with_position(dag_id: Any, run_id: Any, order: list[Any]) -> Any:
    return sa.select(dag_id, run_id, sa.func.row_number().over(partition_by=dag_id, order_by=order).label("position"))


def _dags_with_runs(runs: Table, wanted: TaskFilter) -> Any:
    run = runs.alias("each_dag")
    return sa.select(run.c.dag_id).where(*wanted.on_dags(run)).group_by(run.c.dag_id)


def _latest_by_logical_date(runs: Table, dag_id: Any, count: int) -> Any:
    run = runs.alias("late")
    return (
        by_date(sa.select(run.c.run_id, run_date(run).label("date")), run)
        .where(run.c.dag_id == dag_id, run.c.state != "queued", run.c.logical_date.isnot(None))
        .order_by(run.c.logical_date.desc())
        .limit(count)
        .correlate(dag_id.table)
    )


def _cutoffs(runs: Table, wanted: TaskFilter, count: int) -> Any:
    """For each DAG, a date that `count` of its runs reach, so that older runs need no sorting. NULL if it has fewer."""
    dags = _dags_with_runs(runs, wanted)
    some = _latest_by_logical_date(runs, dags.selected_columns.dag_id, count).subquery("some_runs")
    date = sa.select(sa.case((sa.func.count() == count, sa.func.min(some.c.date)))).scalar_subquery()
    return dags.add_columns(date.label("date")).subquery("cutoffs")
