"""Why the scheduler went on without a date that was on the schedule."""

from __future__ import annotations

from datetime import datetime
from functools import partial

from airflow_meta_plugin.core.messages import Code, Message, sentences
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.release.installed import BEHAVIOUR
from airflow_meta_plugin.diagnose.causes import Access, Cause, Evidence, dag_key
from airflow_meta_plugin.diagnose.diagnosis import Diagnosis
from airflow_meta_plugin.diagnose.late.missing.calendar import Calendar
from airflow_meta_plugin.model import pauses
from airflow_meta_plugin.model.facts.reading.dated_runs import DatedRun, last_event_of_run
from airflow_meta_plugin.sources.timetables import Occurrence

_TASKS_LOOKED_FOR = 20


class PassedOver:
    """`before` and `after` are the nearest scheduled or backfill runs."""

    def __init__(
        self,
        diagnosis: Diagnosis,
        calendar: Calendar,
        missed: Occurrence,
        before: DatedRun | None,
        after: DatedRun | None,
    ) -> None:
        self._reads, self._calendar, self._dag = diagnosis.load.reads, calendar, calendar.dag
        self._missed, self._before, self._after = missed, before, after
        self._may_read_events = diagnosis.redactor.may_read(Access(Resource.EVENTS, calendar.dag.dag_id))
        self._names = {"dag": calendar.dag.ref, "date": missed.logical_date}

    def causes(self) -> list[Cause]:
        if deleted := self._deleted():
            return [deleted]
        if self._calendar.structure.catchup:
            return [self._despite_catchup()]
        return [*filter(None, [self._paused()]), self.catchup_off()]

    def catchup_off(self) -> Cause:
        before, after, missed = self._before, self._after, self._missed
        skipped = Message(
            "{dag} gets no run for {date}. With `catchup=False`, when several runs are due, the scheduler creates "
            "only the latest.",
            **self._names,
        )
        held_until = before.run.end_date if before and self._dag.max_active_runs == 1 else None
        culprits: list[Ref] = [self._dag.ref]
        why = None
        if before and held_until and before.run.start_date and before.run.start_date < missed.due < held_until:
            culprits = [before.run.ref]
            why = Message(
                "{run} ran until {time}, and the DAG may run 1 run at a time (`max_active_runs`).",
                run=before.run.ref,
                time=held_until,
            )
        elif before is None:
            why = Message(
                "The DAG has no earlier run. Most likely it was added or first unpaused after that date, or `airflow "
                "db clean` has deleted its old runs."
            )
        elif not self._may_read_events:
            why = Message(
                "This assumes that no run was deleted. Only the audit log would show that, and you have no access to "
                "it."
            )
        evidence = [dag_key("catchup", False), *self._neighbours()]
        is_inferred = why is not None and culprits == [self._dag.ref]
        since = missed.due if after or before else None
        return Cause(
            "catchup_off", self._dag.ref, sentences(skipped, why), evidence, culprits, inferred=is_inferred, since=since
        )

    def _neighbours(self) -> list[Evidence]:
        near = filter(None, (self._before, self._after))
        runs = [Evidence("dag_run", "logical_date", each.date, each.run.ref) for each in near]
        return [*runs, Evidence("dag", "next_dagrun", self._dag.next_dagrun)]

    def _deleted(self) -> Cause | None:
        missed, tasks = self._missed, self._calendar.structure.dependency_order[:_TASKS_LOOKED_FOR]
        run_id = f"scheduled__{(missed.due if BEHAVIOUR.uses_new_names else missed.logical_date).isoformat()}"
        read = partial(
            last_event_of_run, dag_id=self._dag.dag_id, run_id=run_id, logical_date=missed.logical_date, task_ids=tasks
        )
        ran = self._reads.optional("log", read) if self._may_read_events else None
        if ran is None:
            return None
        summary = Message(
            "{dag} had a run for {date}, which has been deleted. One of its tasks ran at {time}.",
            time=ran,
            **self._names,
        )
        return Cause("run_deleted", self._dag.ref, summary, [Evidence("log", "dttm", ran)])

    def _despite_catchup(self) -> Cause:
        summary = Message(
            "{date} is on the schedule of {dag}, but the scheduler has gone past it. It continues from the latest "
            "scheduled or backfill run, and never goes back. The run may have been deleted, or `catchup` or "
            "`start_date` may have been different then.",
            **self._names,
        )
        return Cause("unexplained", self._dag.ref, summary, [dag_key("catchup", True), *self._neighbours()])

    def _paused(self) -> Cause | None:
        """The log seldom says which way the switch went. But no run is created between a pause and its end."""
        dag, due = self._dag, self._missed.due
        read = partial(pauses.switches, dag_id=dag.dag_id)
        used = (self._reads.optional("log", read) if self._may_read_events else None) or []
        began = next((each for each in used if each.time <= due), None)
        ended = next((each for each in reversed(used) if each.time > due), None)
        if ended is None and not (dag.is_paused and self._after is None):
            return None
        if ended and (
            ended.event == pauses.PAUSE_COMMAND or not began or _created(self._after, ended.time) < ended.time
        ):
            return None
        if began and (began.event == pauses.UNPAUSE_COMMAND or _created(self._before, began.time) > began.time):
            began = None
            if ended:
                return None
        summary = Message("{dag} was paused when the run for {date} was due, at {due}.", due=due, **self._names)
        assumption = Message("This assumes that it has been paused ever since its last run.")
        evidence = [Evidence("dag", "is_paused", dag.is_paused)]
        if began:
            assumption = Message(
                "{owner} paused or unpaused the DAG at {time}, and it got no run from then on.",
                owner=Code(began.owner or "?"),
                time=began.time,
            )
            evidence += [Evidence("log", "event", began.event), Evidence("log", "dttm", began.time)]
        return Cause(
            "dag_paused",
            dag.ref,
            sentences(summary, assumption, ended and Message("It was unpaused at {time}.", time=ended.time)),
            evidence,
            [dag.ref],
            inferred=not (began and began.event == pauses.PAUSE_COMMAND),
            since=began.time if began else None,
            until=ended.time if ended else None,
        )


def _created(run: DatedRun | None, otherwise: datetime) -> datetime:
    """A clear renews `queued_at`, so this can be too late."""
    return (run and run.run.queued_at) or otherwise
