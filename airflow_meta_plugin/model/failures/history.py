"""How a failed task did in the runs before: is the failure new, recurring or flaky?"""

from __future__ import annotations

import enum
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile
from typing import Any, Collection, NamedTuple, Sequence, Tuple

import sqlalchemy as sa

from airflow_meta_plugin.core.refs import TaskRef
from airflow_meta_plugin.core.times import EARLIEST_PLAUSIBLE
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.records import date_of, dates_of
from airflow_meta_plugin.db.sql.conditions import TASK_KEY, instant, same_run, same_task
from airflow_meta_plugin.db.sql.hints import starting_from
from airflow_meta_plugin.db.sql.reuse import built_once, given, given_list
from airflow_meta_plugin.model.facts.reads import in_batches
from airflow_meta_plugin.model.serialized import load_structures
from airflow_meta_plugin.model.structure import DagStructure
from airflow_meta_plugin.model.tries import FAILED

# `dag_run.id`, and a task id. A mapped task counts as one: an index means another item in each run.
TaskInRun = Tuple[int, str]

RECENT_RUNS = 10
# How far back the last success is looked for: runs for one task, and task instances for all tasks of an answer.
_MOST_RUNS, _MOST_ROWS = 1000, 5000
# So many separate bad spells among the recent runs make a task flaky.
_SPELLS = 2
_AT_ONCE = 200


class Pattern(enum.Enum):
    NEW = "new"
    RECURRING = "recurring"
    FLAKY = "flaky"


class Outcome(NamedTuple):
    """Of a task in one run."""

    run_id: str
    failed: bool
    passed: bool
    # It passed after a failed try.
    retried: bool
    max_tries: int | None
    start: datetime | None
    end: datetime | None
    dag_hash: str | None
    map_indexes: int


@dataclass(frozen=True)
class TaskHistory:
    own: Outcome | None
    # The earlier runs in which it passed or failed, the latest first.
    earlier: list[Outcome]
    # There are older runs than those that were read.
    is_cut: bool

    @property
    def last_success(self) -> Outcome | None:
        return next((each for each in self.earlier if each.passed), None)

    @property
    def failed_in_a_row(self) -> list[Outcome]:
        return list(takewhile(lambda each: each.failed, self.earlier))

    def pattern(self, retries: int | None) -> Pattern:
        """`retries` is the task's setting. A clear raises `max_tries` above it, and a pass after that is no retry's."""

        def needed_a_retry(each: Outcome) -> bool:
            return each.retried and (retries is None or (each.max_tries or 0) <= retries)

        if self.own and needed_a_retry(self.own):
            return Pattern.FLAKY
        if self.failed_in_a_row:
            return Pattern.RECURRING
        recent = self.earlier[:RECENT_RUNS]
        spells = sum(each.failed and not after.failed for after, each in zip(recent, recent[1:]))
        spells += sum(map(needed_a_retry, recent))
        may_pass_again = bool(recent) and needed_a_retry(recent[0]) and not (self.own and self.own.failed)
        return Pattern.FLAKY if spells >= _SPELLS or may_pass_again else Pattern.NEW


def histories(reader: Reader, tasks: Collection[TaskInRun]) -> dict[TaskInRun, TaskHistory]:
    """Reads the recent runs of each, and further back only for those that passed in none of them."""
    found = _read(reader, list(tasks), RECENT_RUNS)
    sizes = {
        key: each.own.map_indexes if each.own else 1
        for key, each in found.items()
        if each.is_cut and not each.last_success
    }
    lacking = [key for key, size in sizes.items() if size * RECENT_RUNS < _MOST_ROWS]
    depth = min(_MOST_RUNS, _MOST_ROWS // max(1, sum(map(sizes.__getitem__, lacking))))
    return {**found, **_read(reader, lacking, depth)} if depth > RECENT_RUNS else found


def patterns(reader: Reader, tasks: Sequence[TaskRef]) -> list[Pattern | None]:
    """None where the run is gone."""
    if not tasks:
        return []
    run, dag_ids = reader.tables.dag_run, {task.dag_id for task in tasks}
    runs = sa.select(run.c.dag_id, run.c.run_id, run.c.id).where(run.c.dag_id.in_(dag_ids))
    rows = reader.rows(runs.where(run.c.run_id.in_({task.run_id for task in tasks})))
    run_keys = {(row.dag_id, row.run_id): row.id for row in rows}
    keys = [(run_keys.get((task.dag_id, task.run_id), 0), task.task_id) for task in tasks]
    past, dags = _read(reader, keys, RECENT_RUNS), load_structures(reader, [(dag_id, None) for dag_id in dag_ids])
    found: list[Pattern | None] = []
    for task, key in zip(tasks, keys):
        dag = dags[task.dag_id, None]
        structure = dag.tasks.get(task.task_id) if isinstance(dag, DagStructure) else None
        found.append(past[key].pattern(structure.retries if structure else None) if key in past else None)
    return found


def _read(reader: Reader, tasks: list[TaskInRun], depth: int) -> dict[TaskInRun, TaskHistory]:
    rows: dict[TaskInRun, list[Any]] = {}
    for batch in in_batches(tasks, _AT_ONCE):
        runs = list({key for key, _ in batch})
        for row in reader.rows(_outcomes(reader), tasks=batch, runs=runs, count=len(batch), depth=depth):
            rows.setdefault((row.of_run, row.task_id), []).append(row)
    found = {}
    for key, own_and_earlier in rows.items():
        outcomes = {row.id: _outcome(row) for row in own_and_earlier}
        own = outcomes.pop(key[0], None)
        earlier = [each for each in outcomes.values() if each.failed or each.passed]
        found[key] = TaskHistory(own, earlier, is_cut=bool(own_and_earlier[0].is_cut))
    return found


def _outcome(row: Any) -> Outcome:
    run_id, any_failed, any_passed, any_unfinished, any_retried, *rest = row[3:-1]
    passed = bool(any_passed and not any_failed and not any_unfinished)
    return Outcome(run_id, bool(any_failed), passed, passed and bool(any_retried), *rest)


@built_once
def _outcomes(reader: Reader) -> Any:
    tables = reader.tables
    run, asked = tables.dag_run, _asked(reader)
    ti, is_of_run = _rows_of_task(reader, asked)
    record = tables["task_fail" if tables.has("task_fail") else "task_instance_history"]
    failed_before = sa.exists().where(same_task(record, ti)).correlate_except(record.source)
    if record.has("state"):
        failed_before = failed_before.where(record.c.state.in_(FAILED))

    oldest = [each for each in asked.c if each.name.startswith("oldest")]

    def any_row(condition: Any) -> Any:
        return sa.func.max(sa.case((condition, 1), else_=0))

    of_task = (
        any_row(ti.c.state == "failed").label("failed"),
        any_row(ti.c.state == "success").label("passed"),
        any_row(ti.c.state.notin_(["success", "skipped", "removed"])).label("unfinished"),
        any_row((ti.c.try_number > 1) & (ti.c.state == "success") & failed_before).label("retried"),
        sa.func.max(ti.c.max_tries).label("max_tries"),
        sa.func.max(ti.c.start_date).label("start"),
        sa.func.max(ti.c.end_date).label("end"),
        (sa.func.max(run.c.dag_hash) if run.has("dag_hash") else sa.null()).label("dag_hash"),
        sa.func.count().label("map_indexes"),
        any_row(sa.or_(*(each.isnot(None) for each in oldest))).label("is_cut"),
    )
    floors = [sa.func.coalesce(each, instant(EARLIEST_PLAUSIBLE)) for each in oldest]
    in_range = sa.or_(
        *(
            sa.and_(run.c.dag_id == asked.c.dag_id, applies, date <= asked.c.date, *(date >= each for each in floors))
            for date, applies in dates_of(run)
        )
    )
    keys = (asked.c.of_run, asked.c.task_id, run.c.id, run.c.run_id)
    statement = (
        sa.select(*keys, *of_task)
        .join_from(asked, run, in_range)
        .join(ti, is_of_run)
        .group_by(*keys)
        .order_by(sa.func.max(date_of(run)).desc(), run.c.id.desc())
    )
    return starting_from(statement, asked, run.source)


def _rows_of_task(reader: Reader, asked: Any) -> tuple[Any, Any]:
    """The asked task's rows, and the condition that joins them to `dag_run`."""
    run, ti = reader.tables.dag_run, reader.tables.task_instance
    is_of_run = same_run(ti, run) & (ti.c.task_id == asked.c.task_id)
    if reader.dialect != "postgresql":
        return ti, is_of_run
    # Given a plain join, PostgreSQL may read the task's whole history first. The offset rules that out.
    columns = (ti.c[name] for name in (*TASK_KEY, "state", "try_number", "max_tries", "start_date", "end_date"))
    return sa.select(*columns).where(is_of_run).correlate_except(ti.source).offset(0).lateral("of_run"), sa.true()


def _asked(reader: Reader) -> Any:
    """Each task with the range of dates to read. The limit makes the database work these out once."""
    run, ti = reader.tables.dag_run.alias("asked_run"), reader.tables.task_instance.alias("asked_task")
    before = reader.tables.dag_run.alias("before_it")
    pairs = (
        sa.select(run.c.id.label("of_run"), run.c.dag_id, ti.c.task_id, date_of(run).label("date"))
        .join_from(run, ti, same_run(run, ti))
        .where(run.c.id.in_(given_list("runs")), sa.tuple_(run.c.id, ti.c.task_id).in_(given_list("tasks")))
        .distinct()
        .subquery("pairs")
    )
    oldest = [
        sa.select(date)
        .where(before.c.dag_id == pairs.c.dag_id, applies, date <= pairs.c.date)
        .order_by(before.c.dag_id.desc(), date.desc())
        .offset(given("depth"))
        .limit(1)
        .scalar_subquery()
        .label(f"oldest_{position}")
        for position, (date, applies) in enumerate(dates_of(before))
    ]
    return sa.select(pairs, *oldest).limit(given("count")).subquery("asked")
