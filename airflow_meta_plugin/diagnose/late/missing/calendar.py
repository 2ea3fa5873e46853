"""Which runs a DAG's schedule calls for, between its start and end dates."""

from __future__ import annotations

from collections import deque
from datetime import datetime
from functools import cached_property
from itertools import takewhile
from typing import TYPE_CHECKING, Iterator, Sequence

from airflow_meta_plugin.model.facts.reading.dated_runs import DatedRun
from airflow_meta_plugin.model.facts.rows import Dag
from airflow_meta_plugin.model.structure import DagStructure
from airflow_meta_plugin.sources.timetables import Occurrence, Timetable, timetable_of

if TYPE_CHECKING:
    from airflow_meta_plugin.diagnose.diagnosis import Diagnosis


class Calendar:
    """Its methods raise Unworkable."""

    def __init__(self, diagnosis: Diagnosis, dag: Dag, structure: DagStructure, timetable: Timetable) -> None:
        self._diagnosis, self.dag, self.structure, self.timetable = diagnosis, dag, structure, timetable

    @cached_property
    def planned(self) -> Occurrence | None:
        """The next run, as the scheduler has worked it out."""
        date, due = self.dag.next_dagrun, self.dag.next_dagrun_create_after
        if date and due and self.timetable.step is not None:
            return Occurrence(date, due, due)
        # Airflow 2 blanks the due time while the DAG is at its limit of runs.
        return next(self.timetable.from_date(date, date, None), None) if date else None

    def from_date(self, date: datetime, before: DatedRun | None = None) -> Iterator[Occurrence]:
        """`before` is the last scheduled run before that date."""
        if self.timetable.is_once:
            # Once it has run there is no other date, wherever `start_date` is by now.
            return (each for each in filter(None, [self.planned]) if each.logical_date >= date)
        planned = self.planned if self.timetable.step is not None else None
        anchor = planned if planned and planned.logical_date <= date else before and before.occurrence
        return self.until_its_end(self.timetable.from_date(date, self.structure.start_date, anchor))

    def until_its_end(self, occurrences: Iterator[Occurrence]) -> Iterator[Occurrence]:
        end = self.structure.end_date
        return takewhile(lambda each: end is None or each.logical_date <= end, occurrences)

    def without_a_run(
        self, first: Occurrence | None, until: datetime, runs: Sequence[DatedRun] = ()
    ) -> Iterator[Occurrence]:
        """From `first` up to that date, included. `runs` are the scheduled and backfill runs from then on, in order."""
        each, ahead = first, deque(runs)
        while each and each.logical_date <= min(until, self.structure.end_date or until):
            self._diagnosis.check_time()
            while ahead and ahead[0].date < each.logical_date:
                ahead.popleft()
            if ahead and self._stands_for(ahead[0], each):
                each = ahead.popleft().occurrence
                # This spares asking the timetable about each run that exists.
                if ahead and each.logical_date < each.interval_end == ahead[0].date:
                    each = ahead[0].occurrence
                    continue
            else:
                yield each
            each = self.timetable.after(each)

    def _stands_for(self, run: DatedRun, occurrence: Occurrence) -> bool:
        # Without `catchup`, an interval can start anew at any time.
        step = self.timetable.step
        return run.date == occurrence.logical_date or (step is not None and run.date < occurrence.logical_date + step)

    def fits(self, run: DatedRun) -> bool:
        """False if the run was made under another schedule than today's."""
        facts, key = self._diagnosis.facts, (run.run.dag_id, run.run.created_dag_version_id)
        if key[1]:
            self._diagnosis.load.structures([key])
            then = facts.structures[key]
            return not isinstance(then, DagStructure) or then.schedule == self.structure.schedule
        if self.timetable.step is not None:
            return run.interval_end in (None, run.date, run.date + self.timetable.step)
        expected = next(self.timetable.from_date(run.date, None, None), None)
        return expected is None or expected[:2] == (run.date, run.interval_end or expected.interval_end)


def calendar_of(diagnosis: Diagnosis, dag_id: str) -> Calendar | None:
    """None unless the DAG runs by time, on one of Airflow's own timetables."""
    diagnosis.load.dags([dag_id])
    dag = diagnosis.facts.dags[dag_id]
    if dag is None or dag.is_manual:
        return None
    diagnosis.load.structures([(dag_id, None)])
    structure = diagnosis.facts.structures[dag_id, None]
    if not isinstance(structure, DagStructure) or not (timetable := timetable_of(structure.schedule)):
        return None
    return Calendar(diagnosis, dag, structure, timetable)
