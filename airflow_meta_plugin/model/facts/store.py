"""All that one request knows. Facts about the whole installation load on first use, the others in batches."""

from __future__ import annotations

import functools
from collections import defaultdict
from datetime import datetime, timedelta
from functools import cached_property, partial
from operator import attrgetter
from typing import Any, Callable, Iterable, Sequence, TypeVar, cast

import sqlalchemy as sa

from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.payloads import waits
from airflow_meta_plugin.db.records import (
    in_run_state,
    is_live,
    is_pending_requeue,
    reschedule_try_number,
    reschedules_with_tasks,
)
from airflow_meta_plugin.db.release.installed import BEHAVIOUR
from airflow_meta_plugin.db.release.scheduling import scheduler_settings
from airflow_meta_plugin.db.sql.conditions import TASK_KEY
from airflow_meta_plugin.model import liveness
from airflow_meta_plugin.model.facts import assets, past, rows, targets
from airflow_meta_plugin.model.facts.batches import Batch
from airflow_meta_plugin.model.facts.rows import Backfill, Dag, Place, Pokes, Pool, Run, RunTasks, Task, Trigger
from airflow_meta_plugin.model.serialized import NoStructure, StructureKey, load_structures
from airflow_meta_plugin.model.structure import DagStructure, Target

F = TypeVar("F", bound=Callable[..., Any])

# How long the scheduler may take to act on an open gate before that is worth a word.
GRACE = timedelta(minutes=5)
_UNDER_WAY = ("queued", "running", "restarting", "deferred", "awaiting_input")
_ACTIVE_STATES = ("scheduled", *_UNDER_WAY)


def memoized(compute: F) -> F:
    """For a function of facts whose result many subjects need: computes it once a request."""

    @functools.wraps(compute)
    def remembered(facts: Facts, *arguments: Any) -> Any:
        try:
            return facts.memory[compute, arguments]
        except KeyError:
            pass
        result = facts.memory[compute, arguments] = compute(facts, *arguments)
        return result

    return cast(F, remembered)


class Facts:
    def __init__(self, reader: Reader, now: datetime) -> None:
        self._reader = reader
        self._tables = reader.tables
        self.now = now
        self.settings = scheduler_settings()
        self.thresholds = liveness.thresholds()
        self.memory: dict[Any, Any] = {}
        self._knows_every_dag = False
        # Where a key is a number, it is `dag_run.id`.
        self.dags: Batch[str, Dag | None] = Batch(self._dags, None)
        self.runs: Batch[tuple[str, str], Run | None] = Batch(self._runs, None)
        self.runs_at: Batch[tuple[str, datetime], Run | None] = Batch(self._runs_at, None)
        self.runs_around: Batch[tuple[str, datetime], list[Run]] = Batch(partial(past.runs_around, reader), [])
        self.last_runs: Batch[str, Run | None] = Batch(self._last_runs, None)
        self.previous: Batch[Run, Run | None] = Batch(partial(self._previous, True), None)
        self.previous_automatic: Batch[Run, Run | None] = Batch(partial(self._previous, False), None)
        self.ran_before: Batch[tuple[int, str], bool] = Batch(partial(past.ran_before, reader), False)
        self.tasks: Batch[int, RunTasks] = Batch(self._tasks, {})
        self.structures: Batch[StructureKey, DagStructure | NoStructure] = Batch(
            partial(load_structures, reader), NoStructure.MISSING
        )
        self.decisions: Batch[int, waits.Decisions] = Batch(partial(waits.decisions, reader), waits.Decisions())
        self.targets: Batch[tuple[int, str, int], Target | None] = Batch(
            partial(targets.rendered_targets, reader), None
        )
        self.asset_conditions: Batch[Dag, assets.Condition | None] = Batch(self._asset_conditions, None)
        self.runs.know({(run.dag_id, run.run_id): run for runs in self.live_runs.values() for run in runs})

    def close(self) -> None:
        """Frees the rows at once. Batches refer back to the facts, which would leave them to the garbage collector."""
        vars(self).clear()

    def load_wanted(self) -> None:
        for batch in [each for each in vars(self).values() if isinstance(each, Batch)]:
            batch.load()

    def is_recent(self, time: datetime | None) -> bool:
        return time is not None and self.now - time < GRACE

    def structure_key(self, run: Run) -> StructureKey:
        """The version that the scheduler uses for a live run, or that an ended run's tasks used."""
        if run.is_live or run.created_dag_version_id is None:
            return run.dag_id, run.created_dag_version_id if run.bundle_version else None
        return run.dag_id, _newest_version(self, run)

    def structure(self, run: Run) -> DagStructure | None:
        structure = self.structures[self.structure_key(run)]
        return structure if isinstance(structure, DagStructure) else None

    def stored_name(self, table: str, column: str) -> tuple[str, str]:
        stored = self._tables[table]
        return stored.name, stored.stored_name(column)

    def has_column(self, table: str, column: str) -> bool:
        return self._tables[table].has(column)

    def all_dags(self) -> list[Dag]:
        dags = rows.read_dags(self._reader, sa.true())
        self.dags.know(dags)
        self._knows_every_dag = True
        return sorted(dags.values(), key=lambda dag: dag.dag_id)

    @cached_property
    def components(self) -> dict[str, liveness.Component]:
        return liveness.components(self._reader, self.now)

    @cached_property
    def live_runs(self) -> dict[str, list[Run]]:
        """By DAG, oldest first."""
        by_dag: dict[str, list[Run]] = {}
        for run in rows.read_runs(self._reader, is_live(self._tables.dag_run)):
            by_dag.setdefault(run.dag_id, []).append(run)
        return by_dag

    @cached_property
    def tasks_under_way(self) -> list[Task]:
        """All that may hold a slot, whatever the state of their runs."""
        return rows.read_tasks(self._reader, self._tables.task_instance.c.state.in_(_UNDER_WAY))

    @cached_property
    def scheduled_tasks(self) -> list[Task]:
        return rows.read_tasks(self._reader, self._tables.task_instance.c.state == "scheduled")

    @cached_property
    def places(self) -> Sequence[Place | Task]:
        """The scheduled tasks, with only what orders them: one task's place in a long line needs no more."""
        return sorted(self._all("task_instance", Place, self._tables.task_instance.c.state == "scheduled"))

    def load_running_runs(self, dag_ids: set[str]) -> None:
        """The tasks of these DAGs' running runs. Also fills the three lists above, so that no task is read twice."""
        ti, run = self._tables.task_instance, self._tables.dag_run
        idle = sa.or_(ti.c.state.is_(None), ti.c.state.notin_(_ACTIVE_STATES))
        ids = {
            (dag_id, each.run_id): each.id
            for dag_id in dag_ids
            for each in self.live_runs[dag_id]
            if each.state == "running"
        }
        of_dags = sa.true() if dag_ids == self.live_runs.keys() else run.c.dag_id.in_(dag_ids)
        others = rows.read_tasks_of_runs(self._reader, sa.and_(in_run_state(run, "running"), of_dags), idle)
        active = rows.read_tasks(self._reader, ti.c.state.in_(_ACTIVE_STATES))
        self.tasks_under_way = [task for task in active if task.state != "scheduled"]
        self.places = self.scheduled_tasks = [task for task in active if task.state == "scheduled"]
        of_runs = [*others, *(task for task in active if task[:2] in ids)]
        self.tasks.know({key: {} for key in ids.values()})
        self.tasks.know(self._by_run(sorted(of_runs, key=attrgetter("key"))))
        self.decisions.want(ids.values())

    @cached_property
    def pools(self) -> dict[str, Pool]:
        return {pool.pool: pool for pool in self._all("slot_pool", Pool)}

    @cached_property
    def triggers(self) -> dict[int, Trigger]:
        return {trigger.id: trigger for trigger in self._all("trigger", Trigger)}

    @cached_property
    def awaited(self) -> dict[int, waits.Awaited]:
        return waits.awaited_by_triggers(self._reader)

    @cached_property
    def queued_updates(self) -> dict[str, dict[int, datetime]]:
        return assets.queued_updates(self._reader)

    @cached_property
    def backfills(self) -> dict[int, Backfill]:
        ids = {run.backfill_id for runs in self.live_runs.values() for run in runs if run.backfill_id}
        return {each.id: each for each in self._all("backfill", Backfill, self._tables.backfill.c.id.in_(ids))}

    @cached_property
    def first_backfill_runs(self) -> set[int]:
        link = self._tables.backfill_dag_run
        first = sa.select(link.c.dag_run_id).where(link.c.backfill_id.in_(list(self.backfills)))
        return set(self._reader.values(first.where(link.c.sort_ordinal == 1)))

    @cached_property
    def live_backfill_jobs(self) -> list[Any]:
        job = self._tables.job
        return self._reader.rows(
            sa.select(job.c.id, job.c.dag_id)
            .where(job.c.job_type == "BackfillJob", job.c.state == "running")
            .where(job.c.latest_heartbeat > self.now - self.thresholds.task_heartbeat.length)
        )

    @cached_property
    def bundle_teams(self) -> dict[str | None, str]:
        link = self._tables.dag_bundle_team
        return {row[0]: row[1] for row in self._reader.rows(sa.select(link.c.dag_bundle_name, link.c.team_name))}

    @cached_property
    def pokes(self) -> dict[Any, Pokes]:
        """Of each sensor that sleeps, or is awake for a look."""
        ti, reschedule = self._tables.task_instance, self._tables.task_reschedule
        current_try = ti.c.try_number
        if not BEHAVIOUR.numbers_tries_when_scheduled:
            current_try += sa.case((ti.c.state == "running", 0), else_=1)
        of_try = reschedule_try_number(self._reader) >= current_try
        key = rows.columns(ti, TASK_KEY)
        statement = (
            sa.select(
                *key, sa.func.min(sa.case((of_try, reschedule.c.start_date))), sa.func.max(reschedule.c.reschedule_date)
            )
            .select_from(reschedules_with_tasks(self._tables))
            .where(ti.c.state.in_(["up_for_reschedule", "running"]))
            .group_by(*key)
        )
        return {tuple(row[:4]): Pokes(*row[4:]) for row in self._reader.rows(statement)}

    def started(self, task: Task) -> datetime | None:
        """When a sensor's try began. Each look overwrites `start_date`."""
        pokes = self.pokes.get(task.key)
        return (pokes and pokes.first) or task.start_date

    @cached_property
    def open_questions(self) -> dict[Any, datetime]:
        """When each deferred task that waits for a person asked."""
        if not self._tables.has("hitl_detail"):
            return {}
        ti, question = self._tables.task_instance, self._tables.hitl_detail
        asked = question.c.created_at if question.has("created_at") else ti.c.start_date
        unanswered = (question.c.ti_id == ti.c.id, question.c.responded_at.is_(None), ti.c.state == "deferred")
        return self._by_task(sa.func.max(asked), lambda keys: keys.where(*unanswered))

    @cached_property
    def requeues(self) -> dict[Any, int]:
        """How often this try of each queued task was queued again, which renews `queued_dttm`."""
        ti, log = self._tables.task_instance, self._tables.log
        if not log.has("try_number"):
            return {}
        return self._by_task(
            sa.func.count(), lambda keys: keys.where(ti.c.state == "queued", is_pending_requeue(log, ti))
        )

    def _by_task(self, aggregate: Any, narrowed: Callable[[Any], Any]) -> dict[Any, Any]:
        key = rows.columns(self._tables.task_instance, TASK_KEY)
        return {
            tuple(row[:4]): row[4] for row in self._reader.rows(narrowed(sa.select(*key, aggregate)).group_by(*key))
        }

    def _all(self, table: str, kind: Any, *conditions: Any) -> list[Any]:
        statement = sa.select(*rows.columns(self._tables[table], kind._fields)).where(*conditions)
        return [kind._make(row) for row in self._reader.rows(statement)]

    def _dags(self, dag_ids: set[str]) -> dict[str, Dag]:
        return {} if self._knows_every_dag else rows.read_dags(self._reader, self._tables.dag.c.dag_id.in_(dag_ids))

    def _runs(self, keys: set[tuple[str, str]]) -> dict[tuple[str, str], Run]:
        run = self._tables.dag_run
        among = (run.c.dag_id.in_({key[0] for key in keys}), run.c.run_id.in_({key[1] for key in keys}))
        return {(each.dag_id, each.run_id): each for each in rows.read_runs(self._reader, *among)}

    def _runs_at(self, dates: set[tuple[str, datetime]]) -> dict[tuple[str, datetime], Run]:
        found = past.runs_at(self._reader, dates)
        self._will_visit(found.values())
        return found

    def _last_runs(self, dag_ids: set[str]) -> dict[str, Run]:
        found = past.last_runs(self._reader, dag_ids)
        self.runs.know({(run.dag_id, run.run_id): run for run in found.values()})
        return found

    def _previous(self, with_manual: bool, runs: set[Run]) -> dict[Run, Run | None]:
        # Each live run of the DAG may wait for the one before, so ask for them all at once.
        runs = runs.union(*(self.live_runs.get(dag_id, ()) for dag_id in {run.dag_id for run in runs}))
        found = past.previous_runs(self._reader, [run.id for run in runs], with_manual=with_manual)
        self._will_visit(found.values())
        return {run: found.get(run.id) for run in runs}

    def _will_visit(self, runs: Iterable[Run]) -> None:
        by_key = {(run.dag_id, run.run_id): run for run in runs}
        self.runs.know(by_key)
        self.tasks.want(run.id for run in by_key.values())

    def _tasks(self, run_keys: set[int]) -> dict[int, RunTasks]:
        self.decisions.want(run.id for runs in self.live_runs.values() for run in runs if run.id in run_keys)
        return self._by_run(rows.read_tasks_of_runs(self._reader, self._tables.dag_run.c.id.in_(run_keys)))

    def _by_run(self, tasks: list[Task]) -> dict[int, RunTasks]:
        by_run: dict[tuple[str, str], RunTasks] = defaultdict(dict)
        for task in tasks:
            by_run[task[:2]].setdefault(task.task_id, {})[task.map_index] = task
        return {cast(Run, self.runs[key]).id: tasks for key, tasks in by_run.items()}

    def _asset_conditions(self, dags: set[Dag]) -> dict[Dag, assets.Condition | None]:
        found = assets.conditions(self._reader, dags)
        return {dag: found.get(dag.dag_id) for dag in dags}


@memoized
def _newest_version(facts: Facts, run: Run) -> Any:
    # Version ids are UUIDs that sort by time.
    newest = max(filter(None, {task.dag_version for task in every_task(facts.tasks[run.id])}), default=None)
    # On Airflow 3.1 an id is read as text or as a UUID, depending on the database.
    return newest and type(run.created_dag_version_id)(newest)


def every_task(tasks: RunTasks) -> list[Task]:
    return [task for indexes in tasks.values() for task in indexes.values()]
