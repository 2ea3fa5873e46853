"""Tells runs apart by what their sensors wait for, without loading each run's tasks."""

from __future__ import annotations

from datetime import datetime, timedelta
from functools import partial
from typing import Callable, Hashable, Iterable, Iterator, NamedTuple

from airflow_meta_plugin.core.refs import UNMAPPED
from airflow_meta_plugin.diagnose.diagnosis import Diagnosis
from airflow_meta_plugin.model.facts.links import offset_in_source, source_key, wanted_dates
from airflow_meta_plugin.model.facts.rows import Run
from airflow_meta_plugin.model.structure import TaskStructure


class _Sensors(NamedTuple):
    # One of each set of sensors that watch the same DAG with the same offset, with that DAG's id.
    distinct: list[tuple[TaskStructure, str]]
    # For every sensor, the position in `distinct` of the one that stands for it.
    positions: tuple[int, ...]


class WatchedRuns:
    def __init__(self, diagnosis: Diagnosis, same_tasks: Callable[[Run], Hashable]) -> None:
        """`same_tasks` is equal for runs with the same tasks in the same states."""
        self._diagnosis, self._facts, self._same_tasks = diagnosis, diagnosis.facts, same_tasks
        self._links: dict[Hashable, list[TaskStructure]] = {}
        self._sensors: dict[Hashable, _Sensors | None] = {}

    def note_started(self, run: Run, task_ids: Iterable[str]) -> None:
        structure = self._facts.structure(run)
        if structure and structure.linked:
            started = set(task_ids)
            self._links[self._same_tasks(run)] = [task for task in structure.linked if task.task_id in started]

    def started_links(self, run: Run) -> list[TaskStructure]:
        """Its tasks that have started to watch or trigger another DAG."""
        return self._links.get(self._same_tasks(run), [])

    def load(self, run_keys: list[int]) -> None:
        load, facts = self._diagnosis.load, self._facts
        # Made anew for each step, since thousands of lasting objects bring on a full garbage collection.
        runs = partial(load.backlog().runs, run_keys)

        def sensors() -> Iterator[tuple[Run, TaskStructure, str]]:
            return ((run, *each) for run in runs() if (own := self._sensors_of(run)) for each in own.distinct)

        load.sensor_sources(runs())
        self._diagnosis.sensor_dates.load_for_runs(each[:2] for each in sensors())
        watched = {
            (dag_id, date)
            for run, sensor, dag_id in sensors()
            for date in wanted_dates(facts, run, sensor, UNMAPPED)[0]
        }
        load.dags(dag_id for dag_id, _ in watched)
        load.runs_at(watched)
        load.structures(facts.structure_key(run) for run in map(facts.runs_at.get, watched) if run and run.is_live)

    def key(self, run: Run) -> Hashable:
        """Equal for runs whose sensors wait for the same thing; `run.id` where the run must be judged on its own."""
        sensors = self._sensors_of(run)
        if sensors is None:
            return run.id
        return sensors.positions, *(self._wanted(run, *each) for each in sensors.distinct)

    def _sensors_of(self, run: Run) -> _Sensors | None:
        key = self._same_tasks(run), source_key(run)
        if key not in self._sensors:
            self._sensors[key] = self._distinct_sensors(run)
        return self._sensors[key]

    def _distinct_sensors(self, run: Run) -> _Sensors | None:
        """None if only the rows of its tasks can tell what they wait for."""
        distinct: list[tuple[TaskStructure, str]] = []
        position_of: dict[Hashable, int] = {}
        positions = []
        for task in self.started_links(run):
            if task.link != "sensor" or task.target is None or task.is_mapped or task.mapped_group:
                return None
            offset = offset_in_source(self._facts, run, task)
            alike = (task.target.dag_id, offset) if isinstance(offset, timedelta) else task.task_id
            if alike not in position_of:
                position_of[alike] = len(distinct)
                distinct.append((task, task.target.dag_id))
            positions.append(position_of[alike])
        return _Sensors(distinct, tuple(positions))

    def _wanted(self, run: Run, sensor: TaskStructure, dag_id: str) -> Hashable:
        dates, exact = wanted_dates(self._facts, run, sensor, UNMAPPED)
        if not dates or dag_id == run.dag_id:
            return run.id
        return exact, *(self._watched_run(dag_id, date, run) for date in dates)

    def _watched_run(self, dag_id: str, date: datetime, run: Run) -> Hashable:
        dag, watched = self._facts.dags[dag_id], self._facts.runs_at[dag_id, date]
        if watched is None:
            return "missing" if dag is None or dag.is_held else run.id
        # A live run with sensors of its own may be waiting for this very run.
        structure = self._facts.structure(watched) if watched.is_live else None
        return run.id if structure and structure.linked else watched.key
