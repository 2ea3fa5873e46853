"""Loads the dates that sensors want: from the stored source or, where that cannot tell, from their logs."""

from __future__ import annotations

import time
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Hashable, Iterable, Sequence

from airflow_meta_plugin.core.errors import BadSetting
from airflow_meta_plugin.core.refs import UNMAPPED
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.db.release.installed import BEHAVIOUR
from airflow_meta_plugin.db.shared_read import SharedRead
from airflow_meta_plugin.model.facts import links
from airflow_meta_plugin.model.facts.links import Link
from airflow_meta_plugin.model.facts.loading import Loader
from airflow_meta_plugin.model.facts.rows import Run
from airflow_meta_plugin.model.structure import TaskStructure
from airflow_meta_plugin.sources.logs.pokes import poked_dates
from airflow_meta_plugin.sources.logs.search import LOG_WAIT
from airflow_meta_plugin.sources.logs.tails import FailedTry, Reach

# For one request. The dates of further sensors stay unknown.
_MOST_LOGS = 300
# An offset this long may be in months, which differ in length.
_MONTH = timedelta(days=28)
_STARTING = ("scheduled", "queued")


class SensorDates:
    """A sensor's dates are settled once a request, as the runs that it watches are loaded by them."""

    def __init__(self, request: RequestContext, transaction: SharedRead, loader: Loader) -> None:
        self._request, self._transaction, self._load, self._facts = request, transaction, loader, loader.facts
        self.reach = Reach.LOCAL
        self._room, self._waited = _MOST_LOGS, 0.0
        # The constant offsets that logs have shown.
        self._offsets: dict[Hashable, timedelta] = {}

    def load(self, sensors: Sequence[Link]) -> None:
        self._load.sensor_sources(each.run for each in sensors)
        unsettled = [each for each in sensors if self._is_unsettled(each.run, each.structure, each.task.map_index)]
        # A deferred sensor logs no poke.
        poked = [each for each in unsettled if each.task.start_date and each.task.state != "deferred"]
        one_each = {self._sharing(each.run, each.structure) or each.task.key: each for each in poked}
        self._read(list(one_each.values()))
        asked = {each.task.key for each in one_each.values()}
        self._read(
            [each for each in poked if each.task.key not in asked and not self._by_offset(each.run, each.structure)]
        )
        for run, task, structure in unsettled:
            self._settle(run, structure, task.map_index)

    def load_for_runs(self, sensors: Iterable[tuple[Run, TaskStructure]]) -> None:
        """For unmapped sensors, whose rows are loaded only if their logs are needed. Load their sources first."""
        unsettled = [each for each in sensors if self._is_unsettled(*each, UNMAPPED)]
        needed = [each for each in unsettled if not self._by_offset(*each)][: self._room]
        self._load.tasks(run for run, _ in needed)
        rows = ((run, self._facts.tasks[run.id].get(each.task_id, {}).get(UNMAPPED), each) for run, each in needed)
        self.load([Link(run, task, structure) for run, task, structure in rows if task])
        for run, structure in unsettled:
            self._settle(run, structure, UNMAPPED)

    def _is_unsettled(self, run: Run, sensor: TaskStructure, map_index: int) -> bool:
        is_in_source = isinstance(links.offset_in_source(self._facts, run, sensor), timedelta)
        return not is_in_source and (run.id, sensor.task_id, map_index) not in self._facts.poked_dates

    def _settle(self, run: Run, sensor: TaskStructure, map_index: int) -> None:
        self._facts.poked_dates.setdefault((run.id, sensor.task_id, map_index), self._by_offset(run, sensor))

    def _sharing(self, run: Run, sensor: TaskStructure) -> Hashable:
        """Equal for sensors that have the same offset; None if only its own log can tell."""
        is_constant = links.offset_in_source(self._facts, run, sensor) == "constant"
        return (links.source_key(run), sensor.task_id) if is_constant else None

    def _by_offset(self, run: Run, sensor: TaskStructure) -> Sequence[datetime]:
        return links.shifted(run, self._offsets.get(self._sharing(run, sensor)))

    def _read(self, sensors: list[Link]) -> None:
        tries = [(each, list(_tries(each))) for each in sensors[: self._room]]
        self._room -= len(tries)
        found = self._search([each for _, own in tries for each in own])
        for (run, task, structure), own in tries:
            if dates := next(filter(None, map(found.get, own)), None):
                self._facts.poked_dates[run.id, task.task_id, task.map_index] = dates
                sharing, own_date = self._sharing(run, structure), links.own_date(run)
                if sharing and own_date and abs(own_date - dates[0]) < _MONTH:
                    self._offsets.setdefault(sharing, own_date - dates[0])

    def _search(self, tries: list[FailedTry]) -> dict[FailedTry, Sequence[datetime]]:
        found: dict[FailedTry, Sequence[datetime]] = {}
        if tries:
            self._transaction.pause()
            began = time.monotonic()
            # The checks report a bad setting.
            with suppress(BadSetting):
                found = poked_dates(self._request, tries, self.reach)
                self._waited += time.monotonic() - began
                # A chain has many steps, and a silent worker must not cost a wait at each.
                if self._waited > self._request.db.settings[LOG_WAIT] / 2:
                    self.reach = Reach.LOCAL
        return found


def _tries(sensor: Link) -> Iterable[FailedTry]:
    """The logs that may have its last poke, the latest first."""
    run, task, _ = sensor
    is_between_pokes = task.state in ("up_for_reschedule", *_STARTING)
    number = task.try_number + (is_between_pokes and not BEHAVIOUR.numbers_tries_when_scheduled)
    # With the run's start, as the task's own changes at each poke and would defeat the cache.
    return (
        FailedTry(task.ref, each, links.own_date(run), task.hostname, start=run.start_date)
        for each in ((number, number - 1) if task.state in _STARTING else (number,))
        if each > 0
    )
