"""Loads all that the rules read about some subjects, before any rule runs. A rule that needs more says so here."""

from __future__ import annotations

from typing import Collection, Iterable

from airflow_meta_plugin.core.refs import UNMAPPED, DagRef, Ref, RunRef, TaskRef
from airflow_meta_plugin.core.states import FINISHED
from airflow_meta_plugin.diagnose.stuck.rules import assets, moving_start
from airflow_meta_plugin.diagnose.stuck.rules.tasks import past, skips
from airflow_meta_plugin.model.facts import links, slots
from airflow_meta_plugin.model.facts.loading import Loader
from airflow_meta_plugin.model.facts.reading import waiting
from airflow_meta_plugin.model.facts.reading.assets import is_scheduled_on_assets
from airflow_meta_plugin.model.facts.rows import Dag, Run, RunKey, Task, every_task
from airflow_meta_plugin.model.facts.sensor_dates import SensorDates
from airflow_meta_plugin.model.structure import TaskStructure

_NEVER_WAITS = (None, "success", "skipped", "upstream_failed", "removed")


class Preparer:
    def __init__(self, loader: Loader, sensor_dates: SensorDates) -> None:
        self._sensor_dates = sensor_dates
        self._load, self._facts = loader, loader.facts
        self._ready: set[RunKey] = set()

    def subjects(self, subjects: Collection[Ref]) -> bool:
        """Says whether that took runs which were not prepared yet."""
        self._load.components()
        if dag_ids := [ref.dag_id for ref in subjects if isinstance(ref, DagRef)]:
            self._dags(dag_ids)
        tasks = [ref for ref in subjects if isinstance(ref, TaskRef)]
        of_tasks = {(ref.dag_id, ref.run_id) for ref in tasks} - self._ready
        of_runs = {(ref.dag_id, ref.run_id) for ref in subjects if isinstance(ref, RunRef)} - self._ready
        if of_tasks or of_runs:
            runs = self._runs(of_tasks | of_runs)
            # A queued run is judged without its tasks.
            self.runs_with_tasks([run for run in runs if run.state != "queued" or run.key in of_tasks])
        rows = ((self._facts.runs[ref.dag_id, ref.run_id], ref) for ref in tasks)
        self.tasks([task for run, ref in rows if run for task in self._facts.rows_of(run, ref)])
        return bool(of_tasks or of_runs)

    def every_waiting_run(self) -> None:
        """For a chain through very many DAGs, which would otherwise take several statements for each."""
        keys = self._load.reads.needed("task_instance", waiting.runs_with_started_tasks)
        self.runs_with_tasks(self._runs(keys))

    def runs_with_tasks(self, runs: Iterable[Run]) -> None:
        load, facts = self._load, self._facts
        load.components()
        runs = [run for run in runs if run.key not in self._ready]
        self._runs([run.key for run in runs])
        runs = self._with_earlier_runs(runs)
        self._tasks_and_structures(runs)
        started = [
            (run, task, facts.task_structure(run, task.task_id))
            for run in runs
            for task in every_task(facts.tasks[run.id])
            if task.state not in _NEVER_WAITS
        ]
        linked = [links.Link(run, task, structure) for run, task, structure in started if structure and structure.link]
        load.decisions(
            run.id for run in runs if any(task.state in FINISHED for task in every_task(facts.tasks[run.id]))
        )
        load.pokes(
            task
            for _, task, structure in started
            if task.state == "up_for_reschedule" or (structure and structure.is_sensor and task.state != "failed")
        )
        self._previous_runs([run for run in runs if run.is_live])
        self._other_dags(linked)
        self._ready.update(run.key for run in runs)

    def moving_starts(self, dags: Iterable[Dag]) -> None:
        doubtful = [dag for dag in dags if moving_start.lacks_recent_runs(self._facts, dag)]
        self._load.structures((dag.dag_id, None) for dag in doubtful)
        self._load.moving_starts(dag.dag_id for dag in doubtful if moving_start.would_never_run(self._facts, dag))

    def _dags(self, dag_ids: list[str]) -> None:
        load, facts = self._load, self._facts
        load.dags(dag_ids)
        load.live_runs(dag_ids)
        active = [dag for dag in map(facts.dags.get, dag_ids) if dag and dag.is_active]
        load.structures((dag.dag_id, None) for dag in active)
        load.last_runs(dag.dag_id for dag in active if not dag.is_manual)
        self.moving_starts(active)
        consumers = [dag for dag in active if is_scheduled_on_assets(dag)]
        if consumers:
            load.queued_updates()
            load.asset_conditions(consumers)
            missing = (asset for dag in consumers for asset in assets.missing_assets(facts, dag))
            producers = {dag_id for asset in missing for dag_id, _ in asset.producers}
            load.live_runs(producers)
            load.last_runs(producers)
            load.tasks(run for each in producers for run in (*facts.live_runs[each], facts.last_runs[each]) if run)

    def _runs(self, keys: Collection[RunKey]) -> list[Run]:
        load, facts = self._load, self._facts
        dag_ids = {dag_id for dag_id, _ in keys}
        load.dags(dag_ids)
        load.live_runs(dag_ids)
        load.runs(keys)
        runs = [run for run in map(facts.runs.get, keys) if run]
        load.structures(facts.structure_key(run) for run in runs if run.is_live)
        load.backfills([run for run in runs if run.is_live])
        return runs

    def _with_earlier_runs(self, runs: list[Run]) -> list[Run]:
        """With `depends_on_past`, each live run may wait for the one before, so they are loaded in one go."""
        facts = self._facts
        dated = (run for run in runs if run.is_live and run.logical_date and self._depending_on_past(run))
        latest = dict(sorted((run.dag_id, run.logical_date) for run in dated if run.logical_date))
        earlier = [
            run.key
            for dag_id, date in latest.items()
            for run in facts.live_runs[dag_id]
            if run.logical_date and run.logical_date < date and run.key not in self._ready
        ]
        return list({run.id: run for run in (*runs, *self._runs(earlier))}.values())

    def _depending_on_past(self, run: Run) -> list[TaskStructure]:
        structure = self._facts.structure(run)
        return structure.depending_on_past if structure else []

    def _tasks_and_structures(self, runs: list[Run]) -> None:
        # In this order, as an ended run's structure is the version that its tasks used.
        self._load.tasks(runs)
        self._load.structures(map(self._facts.structure_key, runs))

    def _previous_runs(self, runs: list[Run]) -> None:
        load, facts = self._load, self._facts
        dependent = [(run, dag) for run in runs if (dag := facts.structure(run)) and dag.depending_on_past]
        for catchup in (False, True):
            load.previous_runs((run for run, dag in dependent if dag.catchup == catchup), with_manual=not catchup)
        waits = [
            (run, task, previous)
            for run, dag in dependent
            for task in dag.depending_on_past
            if (previous := past.previous_run(facts, run, task, dag))
        ]
        load.tasks(previous for _, _, previous in waits)
        load.earlier_rows(
            (run.id, task.task_id)
            for run, task, previous in waits
            if task.ignore_first_depends_on_past and UNMAPPED not in facts.tasks[previous.id].get(task.task_id, ())
        )

    def _other_dags(self, linked: list[links.Link]) -> None:
        load, facts = self._load, self._facts
        load.links(linked)
        triggers = (each for each in linked if each.structure.link == "trigger")
        load.live_runs(target.dag_id for each in triggers if (target := links.target_of(facts, *each)))
        # A child run with a failed task may be bound to fail.
        children = (links.child_run(facts, *each) for each in linked if each.task.state not in FINISHED)
        self._tasks_and_structures([run for run in children if run and run.state == "running"])
        sensors = [each for each in linked if each.structure.link == "sensor"]
        self._sensor_dates.load(sensors)
        self._watched([(each.run, watch) for each in sensors if (watch := links.watch_of(facts, *each))])

    def _watched(self, watches: list[tuple[Run, links.Watch]]) -> None:
        load, facts = self._load, self._facts
        wanted = [(run, watch.target.dag_id, date) for run, watch in watches for date in watch.dates]
        load.dags(dag_id for _, dag_id, _ in wanted)
        load.runs_at(each[1:] for each in wanted)
        self._tasks_and_structures([run for each in wanted if (run := facts.runs_at[each[1:]])])
        missing = [each for each in wanted if not facts.runs_at[each[1:]]]
        load.runs_around(each[1:] for each in missing if facts.dags[each[1]])
        # How the sensor fared in the run before tells whether it has an offset.
        guessed = {(run.id, watch.target.dag_id) for run, watch in watches if not watch.exact}
        puzzling = [
            (run, dag_id)
            for run, dag_id, _ in missing
            if (run.id, dag_id) in guessed and (dag := facts.dags[dag_id]) and not dag.is_held
        ]
        load.live_runs(dag_id for _, dag_id in puzzling)
        load.previous_runs((run for run, _ in puzzling), with_manual=True)
        before = [(previous, dag_id) for run, dag_id in puzzling if (previous := facts.previous[run.id])]
        load.tasks(run for run, _ in before)
        load.runs_at((dag_id, run.logical_date) for run, dag_id in before if run.logical_date)

    def tasks(self, tasks: list[Task]) -> None:
        """For tasks of prepared runs: what a task in that state needs to know about the whole installation."""
        load, facts, states = self._load, self._facts, {task.state for task in tasks}
        if states.difference(FINISHED, ("queued", "running")):
            load.pools()
        if "scheduled" in states:
            load.tasks_under_way()
            sizes = {(task.pool, task.pool_slots or 0) for task in tasks if task.state == "scheduled"}
            if any(needed <= slots.free_slots(facts, pool) for pool, needed in sizes):
                load.next_pass()
                if slots.count_while_tasks_wait(facts):
                    load.activity()
        if "queued" in states:
            load.workers(task for task in tasks if task.state == "queued")
        if states & {"deferred", "awaiting_input"}:
            load.triggers()
        if "skipped" in states:
            load.empty_inputs(
                run.id for task in tasks if (run := facts.runs[task[:2]]) and skips.may_lack_input(facts, run, task)
            )
        if "failed" in states:
            load.failures_in_queue(task.ref for task in tasks if task.state == "failed" and _may_not_have_started(task))


def _may_not_have_started(task: Task) -> bool:
    """Spares the database the question for the usual failure, which was queued, then started, then ended."""
    queued, start, end = task.queued_dttm, task.start_date, task.end_date
    return queued is not None and not (start and end and queued <= start < end)
