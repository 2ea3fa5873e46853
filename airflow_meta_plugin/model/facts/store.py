"""The facts that one request has loaded. Plain data: `loading.py` fills it, and rules only read it."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, Callable, Hashable, Sequence, TypeVar, cast

from airflow_meta_plugin.core.refs import RunRef, TaskRef
from airflow_meta_plugin.db.payloads.sensor_source import Sensors
from airflow_meta_plugin.db.payloads.waits import Awaited, Decisions
from airflow_meta_plugin.db.release.scheduling import SchedulerSettings, scheduler_settings
from airflow_meta_plugin.db.release.thresholds import Thresholds
from airflow_meta_plugin.model.facts.reading.assets import Condition
from airflow_meta_plugin.model.facts.reading.queues import Activity
from airflow_meta_plugin.model.facts.rows import (
    Backfill,
    BackfillJob,
    Dag,
    Pokes,
    Pool,
    Run,
    RunKey,
    RunTasks,
    Task,
    TaskKey,
    Trigger,
    every_task,
)
from airflow_meta_plugin.model.liveness import Component
from airflow_meta_plugin.model.serialized import NoStructure, StructureKey
from airflow_meta_plugin.model.structure import DagStructure, Target, TaskStructure
from airflow_meta_plugin.sources.broker import BrokerReport

if TYPE_CHECKING:
    from airflow_meta_plugin.model.facts.next_pass import NextPass

F = TypeVar("F", bound=Callable[..., Any])

# How long the scheduler may take to act on an open gate before that is worth a word.
GRACE = timedelta(minutes=5)
_NO_DECISIONS = Decisions()


def memoized(compute: F) -> F:
    """For a function of facts whose result many subjects need: computes it once a request."""

    @functools.wraps(compute)
    def remembered(facts: Facts, *arguments: Hashable) -> Any:
        key = compute, arguments
        if key not in facts.memo:
            facts.memo[key] = compute(facts, *arguments)
        return facts.memo[key]

    return cast(F, remembered)


@dataclass(eq=False)
class Facts:
    """Where a key is a number, it is `dag_run.id`. A value of None means that there is no such row."""

    now: datetime
    # From the plugin's settings.
    longest_queued: timedelta
    longest_running: timedelta
    longest_stall: timedelta
    thresholds: Thresholds
    settings: SchedulerSettings = field(default_factory=scheduler_settings)
    memo: dict[Hashable, Any] = field(default_factory=dict)

    dags: dict[str, Dag | None] = field(default_factory=dict)
    structures: dict[StructureKey, DagStructure | NoStructure] = field(default_factory=dict)
    asset_conditions: dict[str, Condition | None] = field(default_factory=dict)
    # Oldest first.
    live_runs: dict[str, list[Run]] = field(default_factory=dict)
    last_runs: dict[str, Run | None] = field(default_factory=dict)

    runs: dict[RunKey, Run | None] = field(default_factory=dict)
    runs_at: dict[tuple[str, datetime], Run | None] = field(default_factory=dict)
    runs_around: dict[tuple[str, datetime], list[Run]] = field(default_factory=dict)
    # The run before, and the one before that was not triggered by hand.
    previous: dict[int, Run | None] = field(default_factory=dict)
    previous_automatic: dict[int, Run | None] = field(default_factory=dict)
    backfills: dict[int, Backfill | None] = field(default_factory=dict)
    first_backfill_runs: set[int] = field(default_factory=set)

    tasks: dict[int, RunTasks] = field(default_factory=dict)
    # These hold entries only for the runs and tasks that have any.
    decisions: dict[int, Decisions] = field(default_factory=dict)
    targets: dict[tuple[int, str, int], Target] = field(default_factory=dict)
    sensor_sources: dict[StructureKey, Sensors] = field(default_factory=dict)
    # Whether the source takes `start_date` from the clock.
    moving_starts: dict[StructureKey, bool] = field(default_factory=dict)
    # From the logs of sensors whose source does not tell. Empty where no log did either.
    poked_dates: dict[tuple[int, str, int], Sequence[datetime]] = field(default_factory=dict)
    # The ids of the tasks that returned nothing to map over.
    empty_inputs: dict[int, set[str]] = field(default_factory=dict)
    ran_before: set[tuple[int, str]] = field(default_factory=set)
    pokes: dict[TaskKey, Pokes] = field(default_factory=dict)
    # Sleeping tasks that look put back by a worker without their DAG. None until any may be.
    rescheduled_unrendered: set[TaskKey] | None = None
    failed_in_queue: set[TaskRef] = field(default_factory=set)

    # The rest is about the whole installation. Reading one that is not loaded is an AttributeError.
    components: dict[str, Component] = field(init=False)
    # Empty unless the scheduler is stalled. The value is since when the run has waited.
    neglected_runs: dict[RunRef, datetime] = field(init=False)
    # Its executor runs tasks inside its loop, and one of them is alive.
    scheduler_may_be_busy: bool = False
    needs_triggerer: bool = field(init=False)
    pools: dict[str, Pool] = field(init=False)
    bundle_teams: dict[str | None, str] = field(init=False)
    # All that may hold a slot, whatever the state of their runs.
    tasks_under_way: list[Task] = field(init=False)
    next_pass: NextPass = field(init=False)
    # How often the current try of a queued task was queued again, which renews `queued_dttm`.
    requeues: dict[TaskKey, int] = field(init=False)
    # None if it cannot be read.
    activity: list[Activity] | None = field(init=False)
    # None if it was not asked, or told nothing.
    broker: BrokerReport | None = field(init=False)
    # Empty unless a worker has answered.
    executor_ids: dict[TaskKey, str] = field(init=False)
    triggers: dict[int, Trigger] = field(init=False)
    awaited: dict[int, Awaited] = field(init=False)
    # When each deferred task that waits for a person asked.
    open_questions: dict[TaskKey, datetime] = field(init=False)
    # By consuming DAG and asset id: when the update was queued.
    queued_updates: dict[str, dict[int, datetime]] = field(init=False)
    live_backfill_jobs: list[BackfillJob] = field(init=False)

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

    def task_structure(self, run: Run, task_id: str) -> TaskStructure | None:
        structure = self.structure(run)
        return structure.tasks.get(task_id) if structure else None

    def decisions_of(self, run: Run) -> Decisions:
        return self.decisions.get(run.id, _NO_DECISIONS)

    def rows_of(self, run: Run, task: TaskRef) -> list[Task]:
        """One task instance or, for a ref without a map index, all of that task. Empty if it has no row."""
        indexes = self.tasks[run.id].get(task.task_id, {})
        if task.map_index is None:
            return list(indexes.values())
        return [indexes[task.map_index]] if task.map_index in indexes else []


@memoized
def _newest_version(facts: Facts, run: Run) -> str | None:
    # Version ids are UUIDs that sort by time.
    return max(filter(None, {task.dag_version for task in every_task(facts.tasks[run.id])}), default=None)
