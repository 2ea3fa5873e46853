"""Accounts for one run's time, and follows its waits into other DAGs."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Sequence

from airflow_meta_plugin.core.errors import Unreadable
from airflow_meta_plugin.core.messages import Message, sentences
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.diagnose.diagnosis import Diagnosis
from airflow_meta_plugin.diagnose.late import other_dags, wording
from airflow_meta_plugin.diagnose.late.other_dags import Awaited
from airflow_meta_plugin.diagnose.late.path import holders, steps
from airflow_meta_plugin.diagnose.late.path.passes import JITTER, Pass, RunRecords
from airflow_meta_plugin.diagnose.late.path.spans import Kind, Span, cut_at_requeues, joined, spans_of
from airflow_meta_plugin.diagnose.late.path.usual import UsualTimes
from airflow_meta_plugin.diagnose.late.records import Records
from airflow_meta_plugin.diagnose.late.results import Part, Timing, sums
from airflow_meta_plugin.model.facts.rows import Run, Task, TaskKey
from airflow_meta_plugin.model.timing.overlaps import overlapping_runs, overlapping_tries
from airflow_meta_plugin.model.timing.runs import TimedRun, Usual, read_with_usual, usable
from airflow_meta_plugin.model.timing.tries import requeue_times

# Of one run, the longest waits whose holders are sought; and the other runs that are followed.
_MOST_WAITS, _MOST_FOLLOWED = 50, 8
_MOST_PARTS, _MOST_CAUSES, _MOST_CULPRITS = 150, 3, 20
# A part is named if it makes up this much of the delay.
_SHARE_WORTH_NAMING = 0.1
_HOLDERS = Message("Who held pools and limits")
_NO_STRUCTURE = Message(
    "The DAG's structure cannot be read, so each task is assumed to have waited for the one that ended before it."
)


class Timer:
    """Serves one request. The viewer must be allowed to read the runs that it is given."""

    def __init__(self, diagnosis: Diagnosis) -> None:
        self._diagnosis, self._load, self._facts = diagnosis, diagnosis.load, diagnosis.facts
        self._redactor = diagnosis.redactor
        self.records = Records(diagnosis)
        self._following: list[int] = []
        self._room_to_follow = _MOST_FOLLOWED

    def with_usual(self, run: Run) -> tuple[TimedRun, Usual | None]:
        return self._load.reads.needed(Message("Its usual length"), partial(read_with_usual, run=run))

    def timing(self, timed: TimedRun, usual: Usual | None, until_end_of: Task | None = None) -> Timing:
        run = timed.run
        if not self._following:
            self._room_to_follow = _MOST_FOLLOWED
        records, examples = self.records.with_examples(timed, usual)
        if records is None:
            unusable = Message("The run's timestamps are missing or damaged, so its time cannot be broken down.")
            return Timing(run.ref, run.state, run.logical_date, unusable, timed.due, None, 0, None, 0, False, [], [])
        usual_times = UsualTimes(examples)
        last = self._last_pass(records, usual_times, until_end_of)
        end, is_live = records.end, run.is_live
        if until_end_of:
            if last and last.task.key == until_end_of.key and not last.is_open:
                end, is_live = max(records.due, min(last.end, end)), False
            until_then = usual_times.until_end_of([until_end_of.task_id])
            usual = usual._replace(length=until_then) if usual and until_then is not None else None
        spans = joined(self._with_holders(run, spans_of(records, steps.critical_path(records, last), end)))
        self._following.append(run.id)
        parts = _folded(self._with_producer(run, records.due, self._parts(run, spans, usual_times)))
        self._following.pop()

        length = end - records.due
        is_late = bool(usual and usual.is_late(length))
        causes = main_causes(parts, length - usual.length if usual else length) if is_late or not usual else []
        named = [parts[place] for place in causes]
        if is_live and records.due > self._facts.now:
            summary = Message("The run is not due until {time}.", time=records.due)
        elif usual is None:
            summary = wording.without_usual(length, named, is_live=is_live)
        elif is_late:
            summary = wording.late(length - usual.length, named, is_live=is_live)
        else:
            summary = wording.not_late(length, usual.length, is_live=is_live, has_failed=run.state == "failed")
        producer = parts[0].upstream if parts and parts[0].kind is Kind.RUN_WAIT else None
        return Timing(
            run=run.ref,
            state=run.state,
            logical_date=run.logical_date,
            summary=sentences(summary, producer and producer.late and wording.started_late(producer)),
            due=records.due,
            end=None if is_live else end,
            seconds=length.total_seconds(),
            usual_seconds=usual.length.total_seconds() if usual else None,
            runs_compared=len(usual.runs) if usual else 0,
            late=is_late,
            parts=parts,
            causes=causes,
            gaps=[_NO_STRUCTURE] if records.tasks and records.structure is None else [],
        )

    def _last_pass(self, records: RunRecords, usual: UsualTimes, task: Task | None) -> Pass | None:
        def overrun(each: Pass) -> float:
            after = steps.step_of(records, each, {each}).after
            return (each.end - (after.end if after else records.due) - usual.of_step(each.task.task_id)).total_seconds()

        own = [each for each in records.passes(task.task_id) if each.task.key == task.key] if task else None
        return steps.last_pass(records, overrun, own or None)

    def _with_holders(self, run: Run, spans: list[Span]) -> list[Span]:
        waits = sorted((each for each in spans if each.may_be_held), key=lambda each: -each.length)[:_MOST_WAITS]
        start = max((each for each in spans if each.kind is Kind.RUN_WAIT), key=lambda each: each.length, default=None)
        found: dict[Span, list[Span]] = {}
        # The gaps say what could not be read.
        with suppress(Unreadable):
            # A backfill has a limit of its own.
            if start and start.length > 2 * JITTER and run.run_type != "backfill":
                found[start] = [self._behind_other_runs(run, start)]
            if waits:
                found.update(self._behind_other_tasks(run, waits))
        return [each for span in spans for each in found.get(span, [span])]

    def _behind_other_runs(self, run: Run, wait: Span) -> Span:
        self._load.dags([run.dag_id])
        dag = self._facts.dags[run.dag_id]
        if not (dag and dag.max_active_runs):
            return wait
        read = partial(overlapping_runs, dag_id=run.dag_id, period=(wait.start, wait.end))
        others = [each for each in self._load.reads.needed(_HOLDERS, read) if each.id != run.id]
        return holders.with_run_holders(wait, dag.max_active_runs, others)

    def _behind_other_tasks(self, run: Run, waits: list[Span]) -> dict[Span, list[Span]]:
        self._load.dags([run.dag_id])
        self._load.pools()
        periods, pools = [(each.start, each.end) for each in waits], {each.of.task.pool for each in waits if each.of}
        read = partial(overlapping_tries, run=run, periods=periods, pools=pools, now=self._facts.now)
        overlaps = self._load.reads.needed(_HOLDERS, read)
        requeues = self._requeues(run, waits)
        return {
            wait: [
                piece
                for each in holders.with_task_holders(self._facts, wait, overlaps)
                for piece in cut_at_requeues(each, requeues)
            ]
            for wait in waits
        }

    def _requeues(self, run: Run, waits: list[Span]) -> dict[TaskKey, list[datetime]]:
        """For each time that a task was queued again: when it had been queued before."""
        timeout = self._facts.thresholds.task_queued.length
        tasks = {each.of.task.task_id for each in waits if each.of and each.length >= timeout}
        if not (tasks and run.dag_id in self._diagnosis.request.viewer.scope(Resource.EVENTS)):
            return {}
        found = self._load.reads.optional("log", partial(requeue_times, run=run, task_ids=tasks)) or {}
        return {key: [each - timeout for each in times if usable(each)] for key, times in found.items()}

    def _parts(self, run: Run, spans: list[Span], usual: UsualTimes) -> list[Part]:
        linked = sorted(filter(other_dags.may_wait_for_another_dag, spans), key=lambda span: -span.length)
        awaited: dict[Span, Awaited] = {}
        pieces: dict[Span, list[Span]] = {}
        with suppress(Unreadable):
            for span in linked[: self._room_to_follow]:
                if found := other_dags.awaited_by(self._diagnosis, run, span):
                    pieces[span] = other_dags.cut_at_its_end(span, found)
                    awaited[pieces[span][0]] = found
        spans = [each for span in spans for each in pieces.get(span, [span])]
        parts = {span: self._part(run, span, length) for span, length in zip(spans, usual.of_spans(spans))}
        with suppress(Unreadable):
            for span in sorted(awaited, key=lambda span: -parts[span].extra_seconds):
                parts[span] = self._followed_into(parts[span], awaited[span])
        return list(parts.values())

    def _part(self, run: Run, span: Span, usual: timedelta | None) -> Part:
        limit = self._redactor.shown(span.limit)
        readable = [each for each in span.culprits if self._redactor.may_read(each)]
        hidden = len(span.culprits) - len(readable)
        culprits = [*readable[:_MOST_CULPRITS], *([Ref.hidden(hidden)] if hidden else [])]
        return Part(
            kind=span.kind,
            subject=span.of.task.ref if span.of else run.ref,
            start=span.start,
            end=span.end,
            seconds=span.length.total_seconds(),
            usual_seconds=None if usual is None else usual.total_seconds(),
            inferred=span.inferred,
            summary=wording.spent_on(run, span, limit, culprits),
            culprits=culprits,
            pool=limit if isinstance(limit, Ref) else None,
            limit=limit if isinstance(limit, str) else None,
        )

    def _with_producer(self, run: Run, due: datetime, parts: list[Part]) -> list[Part]:
        """A run that assets start is due when their update comes, so it is only that update that can be late."""
        with suppress(Unreadable):
            producer = other_dags.asset_producer(self._diagnosis, run)
            if producer:
                if not parts or parts[0].kind is not Kind.RUN_WAIT:
                    parts = [self._part(run, Span(Kind.RUN_WAIT, due, due), None), *parts]
                first = replace(parts[0], culprits=[*parts[0].culprits, self._redactor.shown(producer.ref)])
                return [self._followed_into(first, producer), *parts[1:]]
        return parts

    def _followed_into(self, part: Part, awaited: Awaited) -> Part:
        if not self._room_to_follow or awaited.run.id in self._following or not self._redactor.may_read(awaited.ref):
            return part
        self._room_to_follow -= 1
        timed, usual = self.with_usual(awaited.run)
        other = self.timing(timed, usual, awaited.task)
        cause = other.parts[other.causes[0]] if other.causes else None
        further = [cause.subject, *(() if cause.pool or cause.limit else cause.culprits)] if cause else []
        return replace(part, upstream=other, culprits=list(dict.fromkeys(filter(None, [*part.culprits, *further]))))


def main_causes(parts: Sequence[Part], delay: timedelta) -> list[int]:
    """The places of the parts that added most to the delay, the largest first."""
    least = delay.total_seconds() * _SHARE_WORTH_NAMING
    places = [place for place, part in enumerate(parts) if part.subject and part.extra_seconds > least]
    return sorted(places, key=lambda place: -parts[place].extra_seconds)[:_MOST_CAUSES]


def _folded(parts: list[Part]) -> list[Part]:
    """Of a very long path, the parts that are furthest beyond their usual length, and one sum for each kind."""
    if len(parts) <= _MOST_PARTS:
        return parts
    by_interest = sorted(range(len(parts)), key=lambda place: (not parts[place].upstream, -parts[place].extra_seconds))
    kept = set(by_interest[: _MOST_PARTS - len(Kind)])
    others = []
    for kind in Kind:
        rest = [part for place, part in enumerate(parts) if part.kind is kind and place not in kept]
        if rest:
            summary = Message.counted("in {count} other step", "in {count} other steps", len(rest))
            others.append(Part(kind, None, None, None, *sums(rest), any(part.inferred for part in rest), summary))
    return [*(parts[place] for place in sorted(kept)), *others]
