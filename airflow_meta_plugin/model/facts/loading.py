"""Fills `Facts`. Each method loads one kind of fact for many keys at once, and skips what is loaded already."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from itertools import islice
from typing import Any, Callable, Collection, Hashable, Iterable, Iterator, Mapping, MutableMapping, TypeVar

from airflow_meta_plugin.core.errors import BadSetting, Unreadable
from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.refs import TaskRef
from airflow_meta_plugin.core.settings import Setting, Settings
from airflow_meta_plugin.db.database import Reader, RequestContext
from airflow_meta_plugin.db.payloads import sensor_source, start_dates, waits
from airflow_meta_plugin.db.release.scheduling import RULES
from airflow_meta_plugin.db.release.thresholds import thresholds
from airflow_meta_plugin.db.shared_read import SharedRead
from airflow_meta_plugin.model import liveness
from airflow_meta_plugin.model.facts import links, next_pass, progress, rows, slots
from airflow_meta_plugin.model.facts.links import Link
from airflow_meta_plugin.model.facts.reading import assets, past, queues, waiting
from airflow_meta_plugin.model.facts.reading.backlog import Backlog
from airflow_meta_plugin.model.facts.reads import Reads, in_batches
from airflow_meta_plugin.model.facts.rows import Dag, Pool, Run, RunKey, RunTasks, Task, Trigger
from airflow_meta_plugin.model.facts.store import Facts
from airflow_meta_plugin.model.serialized import NoStructure, StructureKey, load_structures
from airflow_meta_plugin.model.stall import STALL, STALL_READ, neglected_runs
from airflow_meta_plugin.model.tries import failed_without_starting
from airflow_meta_plugin.sources import broker

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

UNDER_WAY = ("queued", "running", "restarting", "shutdown", "deferred", "awaiting_input")
ACTIVITY_READ = Message("What the workers have started lately")
_SHORTEST_FRONT, _LONGEST_FRONT = 200, 10_000
# A worker without the DAG gives up on a task within minutes.
_PUT_BACK_FOR = timedelta(hours=1)
# As evidence of a stalled scheduler.
_NEGLECTED_RUNS_LOADED = 5


class Loader:
    """Methods raise Unreadable if a table that they cannot do without is locked or slow."""

    def __init__(self, transaction: SharedRead, request: RequestContext) -> None:
        self._transaction, self._request, now = transaction, request, request.now
        self.reads = Reads(transaction)
        self._bad_settings: list[Message] = []
        limit, airflows = partial(self._duration, transaction.db.settings), thresholds()
        queued = limit(progress.QUEUED) or max(airflows.task_queued.length, timedelta(0))
        self.facts = Facts(now, queued or progress.USUAL_QUEUED_LIMIT, limit(progress.RUNNING), limit(STALL), airflows)
        self._asked: dict[str, set[Hashable]] = {}
        self._import_errors: dict[str, datetime | None] | None = None
        self._has_every_dag = False
        self._backlog: Backlog | None = None

    @property
    def gaps(self) -> list[Message]:
        return [*self.reads.gaps, *self._bad_settings]

    def components(self) -> None:
        facts = self.facts
        if self._lacks("components"):
            facts.components = self.reads.needed(
                "job", lambda reader: liveness.components(reader, facts.now, facts.thresholds)
            )
            scheduler, cutoff = facts.components["scheduler"], facts.now - facts.longest_stall
            facts.neglected_runs = (
                self.reads.optional(STALL_READ, lambda reader: neglected_runs(reader, scheduler, cutoff)) or {}
            )
            self.runs((run.dag_id, run.run_id) for run in islice(facts.neglected_runs, _NEGLECTED_RUNS_LOADED))
            if facts.settings.executor_blocks_scheduler and not scheduler.alive:
                with suppress(Unreadable):
                    self.tasks_under_way()
                    facts.scheduler_may_be_busy = progress.runs_a_live_task(facts, scheduler)

    def need_for_triggerer(self) -> None:
        if self._lacks("needs_triggerer"):
            self.facts.needs_triggerer = self.reads.needed("task_instance", liveness.anything_needs_a_triggerer)

    def all_dags(self) -> list[Dag]:
        if not self._has_every_dag:
            found = self._with_errors(self.reads.needed("dag", lambda reader: rows.read_rows(reader, "dag", Dag)))
            self.facts.dags.update(found)
            self._has_every_dag = True
        return sorted(filter(None, self.facts.dags.values()), key=lambda dag: dag.dag_id)

    def dags(self, dag_ids: Iterable[str]) -> None:
        for batch in in_batches(set(dag_ids).difference(self.facts.dags)):
            found = [] if self._has_every_dag else self.reads.needed("dag", partial(rows.dags_by_id, batch))
            self.facts.dags.update({**dict.fromkeys(batch), **self._with_errors(found)})

    def structures(self, keys: Iterable[StructureKey]) -> None:
        self._fill(self.facts.structures, keys, "serialized_dag", load_structures, NoStructure.MISSING)

    def backlog(self) -> Backlog:
        self._backlog = self._backlog or self.reads.needed("dag_run", Backlog)
        return self._backlog

    def live_runs(self, dag_ids: Iterable[str]) -> None:
        for batch in in_batches(set(dag_ids).difference(self.facts.live_runs)):
            if self._backlog:
                found = [self._backlog.run(key) for dag_id in batch for key in self._backlog.by_dag.get(dag_id, ())]
            else:
                found = self.reads.needed("dag_run", partial(rows.live_runs, batch))
            self.facts.live_runs.update({dag_id: [] for dag_id in batch})
            for run in found:
                self.facts.live_runs[run.dag_id].append(run)
                self.facts.runs[run.key] = run

    def runs(self, keys: Iterable[RunKey]) -> None:
        self._fill(self.facts.runs, keys, "dag_run", rows.runs_by_key, None)

    def last_runs(self, dag_ids: Iterable[str]) -> None:
        self._find_runs(self.facts.last_runs, dag_ids, past.last_runs)

    def runs_at(self, dates: Iterable[tuple[str, datetime]]) -> None:
        self._find_runs(self.facts.runs_at, dates, past.runs_at)

    def runs_around(self, dates: Iterable[tuple[str, datetime]]) -> None:
        self._fill(self.facts.runs_around, dates, "dag_run", past.runs_around, [])

    def previous_runs(self, runs: Iterable[Run], *, with_manual: bool) -> None:
        known = self.facts.previous if with_manual else self.facts.previous_automatic
        self._find_runs(known, (run.id for run in runs), partial(past.previous_runs, with_manual=with_manual))

    def backfills(self, runs: Collection[Run]) -> None:
        facts = self.facts
        ids = {run.backfill_id for run in runs if run.backfill_id}.difference(facts.backfills)
        if ids:
            facts.first_backfill_runs |= self.reads.needed("backfill", partial(rows.first_backfill_runs, ids))
            self._fill(facts.backfills, ids, "backfill", rows.backfills, None)
        if self._lacks("live_backfill_jobs") and any(run.is_driven_by_backfill_job for run in runs):
            cutoff = facts.now - facts.thresholds.task_heartbeat.length
            facts.live_backfill_jobs = self.reads.needed("job", partial(rows.live_backfill_jobs, cutoff))

    def tasks(self, runs: Iterable[Run]) -> None:
        unread = {run.key: run.id for run in runs if run.id not in self.facts.tasks}
        for batch in in_batches(unread.values()):
            found: dict[int, RunTasks] = {run_key: {} for run_key in batch}
            for task in self.reads.needed("task_instance", partial(rows.read_tasks_of_runs, run_ids=batch)):
                found[unread[task[:2]]].setdefault(task.task_id, {})[task.map_index] = task
            self.facts.tasks.update(found)

    def decisions(self, run_keys: Iterable[int]) -> None:
        self._refine(self.facts.decisions, run_keys, "xcom", waits.decisions)

    def empty_inputs(self, run_keys: Iterable[int]) -> None:
        self._refine(self.facts.empty_inputs, run_keys, "task_map", waiting.empty_inputs)

    def pokes(self, sensors: Iterable[Task]) -> None:
        self._refine(self.facts.pokes, sensors, "task_reschedule", waiting.pokes)
        if any(each.first and self.facts.now - each.first <= _PUT_BACK_FOR for each in self.facts.pokes.values()):
            self.rescheduled_unrendered()

    def rescheduled_unrendered(self) -> None:
        if RULES.reschedules_without_dag and self.facts.rescheduled_unrendered is None:
            read = partial(waiting.rescheduled_unrendered, since=self.facts.now - _PUT_BACK_FOR)
            self.facts.rescheduled_unrendered = self.reads.optional("rendered_task_instance_fields", read) or set()

    def links(self, linked: Collection[Link]) -> None:
        """What `links.watch_of` and `links.child_run` read."""
        templated = ((run.id, task.task_id, task.map_index) for run, task, structure in linked if not structure.target)
        self._refine(self.facts.targets, templated, "rendered_task_instance_fields", links.rendered_targets)
        if any(each.task.state == "deferred" for each in linked):
            self.triggers()
        others = [each for each in linked if each.structure.link != "sensor"]
        self.decisions(each.run.id for each in others)
        self.runs(filter(None, (links.child_run_key(self.facts, *each) for each in others)))

    def sensor_sources(self, runs: Iterable[Run]) -> None:
        self._refine(self.facts.sensor_sources, map(links.source_key, runs), "dag_code", sensor_source.stored_sensors)

    def moving_starts(self, dag_ids: Iterable[str]) -> None:
        for batch in self._not_asked_yet("moving_starts", ((dag_id, None) for dag_id in dag_ids)):
            read = partial(start_dates.moving_start_dates, keys=batch)
            self.facts.moving_starts.update(self.reads.optional("dag_code", read) or {})

    def earlier_rows(self, tasks: Iterable[tuple[int, str]]) -> None:
        for batch in in_batches(tasks):
            self.facts.ran_before |= self.reads.needed("task_instance", partial(past.ran_before, tasks=batch))

    def failures_in_queue(self, tasks: Iterable[TaskRef]) -> None:
        for batch in self._not_asked_yet("failed_in_queue", tasks):
            self.facts.failed_in_queue |= (
                self.reads.optional("task_instance_history", partial(failed_without_starting, tasks=batch)) or set()
            )

    def pools(self) -> None:
        if self._lacks("pools"):
            if self.facts.settings.multi_team:
                self.facts.bundle_teams = self.reads.needed("dag_bundle_team", rows.bundle_teams)
            found = self.reads.needed("slot_pool", lambda reader: rows.read_rows(reader, "slot_pool", Pool))
            self.facts.pools = {pool.pool: pool for pool in found}

    def tasks_under_way(self) -> None:
        if self._lacks("tasks_under_way"):
            self.facts.tasks_under_way = self.reads.needed(
                "task_instance", partial(rows.tasks_in_states, states=UNDER_WAY)
            )

    def requeues(self) -> None:
        if self._lacks("requeues"):
            self.facts.requeues = self.reads.optional("log", waiting.requeues) or {}

    def workers(self, queued: Iterable[Task]) -> None:
        """All that the rules read about these queued tasks."""
        facts = self.facts
        self.requeues()
        if any(progress.waits_for_a_worker(facts, task) for task in queued):
            self.broker()
            self.tasks_under_way()
            self.activity()
            if self._lacks("executor_ids"):
                has_workers = facts.broker and facts.broker.workers
                facts.executor_ids = self.reads.needed("task_instance", queues.executor_ids) if has_workers else {}

    def broker(self) -> None:
        """Asking it ends the transaction, so facts agree best if this comes first."""
        if self._lacks("broker"):
            self.facts.broker = None
            any_queued = partial(queues.any_queued, before=self.facts.now - progress.WORKER_WAIT)
            try:
                if broker.may_ask(self._request) and self.reads.optional("task_instance", any_queued):
                    self._transaction.pause()
                    self.facts.broker = broker.ask_broker(self._request)
            except BadSetting as error:
                self._bad_settings.append(error.message)

    def activity(self) -> None:
        if self._lacks("activity"):
            self.components()
            live = [job.id for job in self.facts.components["scheduler"].live_jobs]
            read = partial(queues.activity, schedulers=live, queued_before=self.facts.now - progress.WORKER_WAIT)
            self.facts.activity = self.reads.optional(ACTIVITY_READ, read)

    def triggers(self) -> None:
        if self._lacks("triggers"):
            self.facts.awaited = self.reads.optional("trigger", waits.awaited_by_triggers) or {}
            self.facts.open_questions = self.reads.optional("hitl_detail", waiting.open_questions) or {}
            found = self.reads.needed("trigger", lambda reader: rows.read_rows(reader, "trigger", Trigger))
            self.facts.triggers = {trigger.id: trigger for trigger in found}

    def queued_updates(self) -> None:
        if self._lacks("queued_updates"):
            self.facts.queued_updates = self.reads.needed("asset_dag_run_queue", assets.queued_updates)

    def asset_conditions(self, dags: Iterable[Dag]) -> None:
        by_id = {dag.dag_id: dag for dag in dags}

        def read(reader: Reader, dag_ids: list[str]) -> dict[str, assets.Condition]:
            return assets.conditions(reader, [by_id[dag_id] for dag_id in dag_ids])

        self._fill(self.facts.asset_conditions, by_id, "asset", read, None)

    def next_pass(self) -> None:
        """Needs the pools and the tasks under way. Reads more of the line only while the scheduler would."""
        facts, length = self.facts, max(_SHORTEST_FRONT, 2 * self.facts.settings.batch_size)
        full_pools = [name for name in facts.pools if not slots.free_slots(facts, name)]
        while self._lacks("next_pass"):
            tasks = self.reads.needed(
                "task_instance", partial(next_pass.read_front, full_pools=full_pools, length=length)
            )
            self.dags(task.dag_id for task in tasks)
            self.live_runs(task.dag_id for task in tasks)
            front = [(run, task) for task in tasks if (run := facts.runs.get(task[:2])) and run.is_live]
            limited = (run for run, _ in front if (dag := facts.dags[run.dag_id]) and dag.has_task_concurrency_limits)
            self.structures(map(facts.structure_key, limited))
            result = next_pass.simulate(facts, front)
            result.is_cut_short = result.reached_the_end and len(tasks) == length
            if not result.is_cut_short or length >= _LONGEST_FRONT:
                facts.next_pass = result
            length *= 8

    def _lacks(self, fact: str) -> bool:
        return not hasattr(self.facts, fact)

    def _fill(
        self,
        known: dict[K, V],
        keys: Iterable[K],
        table: str,
        read: Callable[[Reader, list[K]], Mapping[K, V]],
        absent: V,
    ) -> None:
        for batch in in_batches(set(keys).difference(known)):
            found = self.reads.needed(table, partial(_with_keys, read, batch))
            known.update({**dict.fromkeys(batch, absent), **found})

    def _refine(
        self,
        known: MutableMapping[Any, V],
        keys: Iterable[K],
        table: str,
        read: Callable[[Reader, list[K]], Mapping[Any, V]],
    ) -> None:
        """For a fact that few keys have, and that the answer can do without."""
        for batch in self._not_asked_yet(table, keys):
            known.update(self.reads.optional(table, partial(_with_keys, read, batch)) or {})

    def _not_asked_yet(self, fact: str, keys: Iterable[K]) -> Iterator[list[K]]:
        asked = self._asked.setdefault(fact, set())
        new = {key for key in keys if key not in asked}
        asked.update(new)
        return in_batches(new)

    def _find_runs(
        self, known: dict[K, Run | None], keys: Iterable[K], find: Callable[[Reader, list[K]], Mapping[K, Run]]
    ) -> None:
        wanted = set(keys).difference(known)
        self._fill(known, wanted, "dag_run", find, None)
        for run in filter(None, map(known.get, wanted)):
            self.facts.runs.setdefault(run.key, run)

    def _with_errors(self, dags: list[Dag]) -> dict[str, Dag]:
        if self._import_errors is None:
            self._import_errors = self.reads.optional("import_error", rows.import_error_times) or {}
        errors = self._import_errors
        if "import_error" in self.reads.failures:
            # The flag in `dag` is then the best sign.
            errors = {dag.dag_id: None for dag in dags if dag.has_import_errors}
        return {
            dag.dag_id: dag._replace(has_error_row=True, import_error_time=errors[dag.dag_id])
            if dag.dag_id in errors
            else dag
            for dag in dags
        }

    def _duration(self, settings: Settings, setting: Setting) -> timedelta:
        try:
            return timedelta(seconds=settings[setting])
        except BadSetting as error:
            self._bad_settings.append(Message("{problem} Its default is used.", problem=error.message))
            return timedelta(seconds=setting.default)


def _with_keys(read: Callable[[Reader, list[K]], V], keys: list[K], reader: Reader) -> V:
    return read(reader, keys)
