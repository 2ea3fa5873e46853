"""Loads what is recorded about runs' time, for several runs of a DAG at once."""

from __future__ import annotations

from datetime import datetime
from functools import partial
from typing import Sequence

from airflow_meta_plugin.core.messages import Message, left_out
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import Resource, missing_permission
from airflow_meta_plugin.diagnose.diagnosis import Diagnosis
from airflow_meta_plugin.diagnose.late.path.passes import RunRecords
from airflow_meta_plugin.model.facts.rows import Run, TaskKey, every_task
from airflow_meta_plugin.model.timing import tries
from airflow_meta_plugin.model.timing.runs import TimedRun, Usual, usable

# A large run is compared with fewer earlier runs, but always with one.
_MOST_ROWS_COMPARED = 10_000
_POKES = Message("Sensors' pokes")


class Records:
    def __init__(self, diagnosis: Diagnosis) -> None:
        self._diagnosis, self._load, self._facts = diagnosis, diagnosis.load, diagnosis.facts
        self._loaded: dict[int, RunRecords | None] = {}
        self.gaps: list[Message] = []

    def with_examples(self, timed: TimedRun, usual: Usual | None) -> tuple[RunRecords | None, list[RunRecords]]:
        """The run's records, and those of the runs that it is compared with. None if it has no usable dates."""
        size = 1
        if self._may_read_tasks(timed.run):
            self._load.tasks([timed.run])
            size += len(every_task(self._facts.tasks[timed.run.id]))
        examples = usual.runs[: max(1, _MOST_ROWS_COMPARED // size)] if usual else []
        self._fill([each for each in (timed, *examples) if each.run.id not in self._loaded])
        return self._loaded[timed.run.id], list(filter(None, (self._loaded[each.run.id] for each in examples)))

    def _may_read_tasks(self, run: Run) -> bool:
        return self._diagnosis.redactor.may_read(Ref.task(run.dag_id, run.run_id, ""))

    def _fill(self, wanted: Sequence[TimedRun]) -> None:
        if not wanted:
            return
        load, facts, runs = self._load, self._facts, [each.run for each in wanted]
        if not self._may_read_tasks(runs[0]):
            self.gaps.append(left_out(Message("Its tasks"), missing_permission(Resource.TASKS)))
            for each in wanted:
                end = each.end(facts.now)
                self._loaded[each.run.id] = RunRecords(each, each.due, end, {}, None) if each.due and end else None
            return
        load.tasks(runs)
        load.structures(map(facts.structure_key, runs))
        earlier = load.reads.optional(Message("Earlier tries"), partial(tries.earlier_tries, runs=runs)) or {}
        pokes = self._pokes(runs)
        for each in wanted:
            tasks, structure = facts.tasks[each.run.id], facts.structure(each.run)
            end = each.end(facts.now) or max(
                filter(None, (usable(one.end_date) for one in every_task(tasks))), default=None
            )
            self._loaded[each.run.id] = (
                RunRecords(each, each.due, max(each.due, end), tasks, structure, earlier, pokes)
                if each.due and end
                else None
            )

    def _pokes(self, runs: list[Run]) -> dict[TaskKey, list[datetime]] | None:
        if runs[0].dag_id in self._diagnosis.request.viewer.scope(Resource.RESCHEDULES):
            return self._load.reads.optional(_POKES, partial(tries.first_pokes, runs=runs))
        structure = self._facts.structure(runs[0])
        if structure and any(task.reschedules for task in structure.tasks.values()):
            self.gaps.append(left_out(_POKES, missing_permission(Resource.RESCHEDULES)))
        return None
