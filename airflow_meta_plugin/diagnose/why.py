"""Why one DAG, run or task instance is in the state that it is in."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Iterator, NamedTuple

from airflow_meta_plugin.core.errors import Unreadable
from airflow_meta_plugin.core.messages import Message, left_out
from airflow_meta_plugin.core.refs import DagRef, Ref, RunRef, TaskRef
from airflow_meta_plugin.core.states import FINISHED
from airflow_meta_plugin.core.viewer import Resource, missing_permission
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.diagnose import history
from airflow_meta_plugin.diagnose.causes import Cause, Role
from airflow_meta_plugin.diagnose.codes import FINE, NEEDS_ACTION, SEVERITY, Outlook
from airflow_meta_plugin.diagnose.diagnosis import Diagnosis, diagnosing
from airflow_meta_plugin.diagnose.failed.reasons import with_failures
from airflow_meta_plugin.diagnose.impact import Impact, impact_of
from airflow_meta_plugin.diagnose.late.missing.schedule import Schedule, schedule_of
from airflow_meta_plugin.diagnose.late.run import delay_of
from airflow_meta_plugin.diagnose.lookup import find_subject
from airflow_meta_plugin.diagnose.redaction import Reason
from airflow_meta_plugin.diagnose.stuck.chains import ChainLink
from airflow_meta_plugin.diagnose.stuck.likeness import examples
from airflow_meta_plugin.diagnose.stuck.rules.components import down
from airflow_meta_plugin.diagnose.stuck.rules.tasks import limits
from airflow_meta_plugin.diagnose.urls import Address
from airflow_meta_plugin.model.facts import next_pass
from airflow_meta_plugin.model.facts.reading import past
from airflow_meta_plugin.model.facts.rows import Run, every_task
from airflow_meta_plugin.model.facts.store import Facts
from airflow_meta_plugin.model.serialized import NoStructure
from airflow_meta_plugin.model.structure import DagStructure
from airflow_meta_plugin.sources.logs.tails import Reach

# Of a long chain, how many links are kept at each end: in the data, and where a person reads it.
_LINKS_KEPT, _LINKS_SHOWN = 100, 10
_MOST_PARTS = 50
_WHY_NO_STRUCTURE = {
    NoStructure.MISSING: Message("It has no row in `serialized_dag`."),
    NoStructure.CORRUPT: Message("Its row in `serialized_dag` is damaged."),
    NoStructure.NEWER_FORMAT: Message("Its row in `serialized_dag` is in a format newer than this plugin knows."),
}


@dataclass(frozen=True)
class Part:
    """A DAG's live run, or a task of a run that is unfinished or failed."""

    subject: Ref
    state: str | None
    code: str
    outlook: Outlook


@dataclass(frozen=True)
class RunOfDate:
    subject: Ref
    state: str | None
    logical_date: datetime


@dataclass(frozen=True)
class AskedDate:
    start: datetime
    end: datetime
    # Those that failed first. `more_runs` counts the rest.
    runs: list[RunOfDate]
    more_runs: int


@dataclass(frozen=True)
class Why:
    subject: Ref
    state: str | None
    logical_date: datetime | None
    outlook: Outlook
    reasons: list[Reason]
    chain: list[Reason]
    # How many links are missing from the middle of `chain`.
    chain_left_out: int
    # The worst first.
    parts: list[Part]
    more_parts: int
    impact: Impact
    # What this answer could not see.
    gaps: list[Message]
    # For a run that is later than usual: by how much, and why.
    late: Message | None = None
    # For a DAG that runs by time.
    schedule: Schedule | None = None
    # Where a date was asked about.
    date: AskedDate | None = None

    @property
    def shown_chain(self) -> list[ShownLink]:
        """The two ends of a long chain, numbered as in the whole."""
        length = len(self.chain) + self.chain_left_out
        if length <= 2 * _LINKS_SHOWN + 1:
            return [ShownLink(number, reason) for number, reason in enumerate(self.chain, 1)]
        first = [ShownLink(number, reason) for number, reason in enumerate(self.chain[:_LINKS_SHOWN], 1)]
        last = [
            ShownLink(number, reason)
            for number, reason in enumerate(self.chain[-_LINKS_SHOWN:], length - _LINKS_SHOWN + 1)
        ]
        return [*first, last[0]._replace(left_out_before=length - 2 * _LINKS_SHOWN), *last[1:]]


class ShownLink(NamedTuple):
    number: int
    reason: Reason
    left_out_before: int = 0


class _Subject(NamedTuple):
    ref: Ref
    state: str | None
    run: Run | None
    # The state of each readable part.
    parts: dict[Ref, str | None]


def why(request: RequestContext, address: Address) -> Why:
    with diagnosing(request) as diagnosis:
        diagnosis.sensor_dates.reach = Reach.REMOTE
        with diagnosis.transaction.part() as reader:
            asked = find_subject(reader, request.viewer, address)
        return explain(diagnosis, asked)


def explain(diagnosis: Diagnosis, asked: Ref, *, with_its_runs: bool = True) -> Why:
    """It ends the transaction to read logs. `with_its_runs` lets a DAG answer for its runs."""
    subject = _load_subject(diagnosis, asked)
    answer = _explain(diagnosis, subject if with_its_runs else subject._replace(parts={}), with_its_runs)
    schedule = schedule_of(diagnosis, asked.dag_id) if isinstance(asked, DagRef) else None
    late = delay_of(diagnosis, subject.run) if subject.run and isinstance(asked, RunRef) else None
    # The root cause first, as only one task can have its log fetched from any store.
    told, gaps = with_failures(diagnosis, [*answer.chain[::-1], *answer.reasons], answer.subject)
    links = len(answer.chain)
    gaps = list(dict.fromkeys([*answer.gaps, *diagnosis.gaps, *gaps]))
    return replace(answer, reasons=told[links:], chain=told[:links][::-1], gaps=gaps, late=late, schedule=schedule)


def _load_subject(diagnosis: Diagnosis, asked: Ref) -> _Subject:
    load, facts, may_read = diagnosis.load, diagnosis.facts, diagnosis.redactor.may_read
    dag_id = asked.dag_id or ""
    load.components()
    load.dags([dag_id])
    load.live_runs([dag_id])
    if not isinstance(asked, (RunRef, TaskRef)):
        dag = facts.dags[dag_id]
        state = dag.state if dag else "inactive"
        return _Subject(
            asked, state, None, {run.ref: run.state for run in facts.live_runs[dag_id] if may_read(run.ref)}
        )
    load.runs([(dag_id, asked.run_id)])
    run = facts.runs[dag_id, asked.run_id]
    if run is None:
        return _Subject(asked, None, None, {})
    load.tasks([run])
    tasks = facts.rows_of(run, asked) if isinstance(asked, TaskRef) else every_task(facts.tasks[run.id])
    if isinstance(asked, TaskRef) and len(tasks) == 1:
        return _Subject(tasks[0].ref, tasks[0].state, run, {})
    open_tasks = [
        task for task in tasks if (task.state not in FINISHED or task.state == "failed") and may_read(task.ref)
    ]
    states = {task.state for task in tasks} if isinstance(asked, TaskRef) else {run.state}
    return _Subject(
        asked, states.pop() if len(states) == 1 else "mixed", run, {task.ref: task.state for task in open_tasks}
    )


def _explain(diagnosis: Diagnosis, subject: _Subject, with_its_runs: bool) -> Why:
    facts, chains = diagnosis.facts, diagnosis.chains
    example_of = {ref: ref for ref in subject.parts}
    # Judging then says what could not be examined.
    with suppress(Unreadable):
        diagnosis.prepare.subjects([subject.ref, *subject.parts])
        example_of = examples(facts, subject.parts)
    diagnosis.judge([subject.ref, *example_of.values()])
    answering = {ref: _answering_for(diagnosis, example) for ref, example in example_of.items()}
    if isinstance(subject.ref, DagRef):
        start = _answering_for_dag(diagnosis, subject.ref, list(answering.values())) if with_its_runs else subject.ref
        own = [*chains.reasons(subject.ref), *down(facts, "dag_processor")]
        causes = list(dict.fromkeys([chains.reasons(start)[0], *own]))
    else:
        start = _answering_for(diagnosis, subject.ref)
        causes = chains.reasons(start)
    links = chains.chain(start)
    kept = links if len(links) <= 2 * _LINKS_KEPT else [*links[:_LINKS_KEPT], *links[-_LINKS_KEPT:]]
    shown = _reasons(diagnosis, [*causes, links[-1].cause], [link.cause for link in kept])
    firsts = {ref: chains.reasons(each)[0] for ref, each in answering.items()}
    parts = sorted(
        (Part(ref, subject.parts[ref], first.code, chains.outlook(first)) for ref, first in firsts.items()),
        key=lambda part: (-SEVERITY[part.outlook], part.state is None),
    )
    impact = Impact() if shown[causes[0]].outlook is FINE else impact_of(diagnosis, _troubled(subject.ref, start))
    return Why(
        subject.ref,
        subject.state,
        subject.run.logical_date if subject.run else None,
        shown[causes[0]].outlook,
        [shown[cause] for cause in causes],
        [shown[link.cause] for link in kept],
        len(links) - len(kept),
        parts[:_MOST_PARTS],
        max(0, len(parts) - _MOST_PARTS),
        impact,
        [*diagnosis.gaps, *dict.fromkeys(_gaps(diagnosis, subject.ref, kept))],
    )


def _troubled(subject: Ref, answering: Ref) -> Ref:
    """Whose impact to give: a DAG that answers for a run gives that run's."""
    if isinstance(subject, DagRef) and isinstance(answering, TaskRef):
        return answering.in_run
    return answering if isinstance(subject, DagRef) else subject


def _severity(diagnosis: Diagnosis, subject: Ref) -> int:
    first = diagnosis.chains.reasons(subject)[0]
    return 0 if first.role is Role.MOVING else SEVERITY[diagnosis.chains.outlook(first)]


def _answering_for(diagnosis: Diagnosis, subject: Ref) -> Ref:
    """A failed task does not hold up its run, but it comes before anything in the run that may yet clear."""
    run = diagnosis.facts.runs.get((subject.dag_id, subject.run_id)) if isinstance(subject, RunRef) else None
    if run is None or run.state != "running" or _severity(diagnosis, subject) == SEVERITY[NEEDS_ACTION]:
        return subject
    failed = next(
        (task.ref for task in every_task(diagnosis.facts.tasks.get(run.id, {})) if task.state == "failed"), None
    )
    if failed is None or not diagnosis.redactor.may_read(failed):
        return subject
    diagnosis.judge([failed])
    return failed


def _answering_for_dag(diagnosis: Diagnosis, dag: DagRef, live: list[Ref]) -> Ref:
    """The worst of the DAG itself, its live runs and its latest finished run; of equals, the first of these."""
    candidates = [dag, *live]
    if max(_severity(diagnosis, each) for each in candidates) < SEVERITY[NEEDS_ACTION]:
        read = partial(past.last_runs, dag_ids=[dag.dag_id], finished=True)
        last = (diagnosis.load.reads.optional(Message("Its latest finished run"), read) or {}).get(dag.dag_id)
        if last and _may_need_action(diagnosis.facts, last) and diagnosis.redactor.may_read(last.ref):
            diagnosis.judge([last.ref])
            candidates.append(last.ref)
    return max(candidates, key=partial(_severity, diagnosis))


def _may_need_action(facts: Facts, ended: Run) -> bool:
    """It failed, or its date is one for which Airflow makes no tasks. That spares loading the tasks of other runs."""
    dag, date = facts.structures.get((ended.dag_id, None)), ended.logical_date
    if ended.state == "failed":
        return True
    return bool(
        date and isinstance(dag, DagStructure) and not (dag.start_date or date) <= date <= (dag.end_date or date)
    )


def _reasons(diagnosis: Diagnosis, main: list[Cause], others: list[Cause]) -> dict[Cause, Reason]:
    """The main ones get the details that take statements of their own."""
    shown = {cause: diagnosis.reason(cause) for cause in others if cause not in main}
    told = history.History(diagnosis)
    for cause in dict.fromkeys(main):
        reason = diagnosis.reason(_with_place_in_line(diagnosis, cause), is_awaited=cause in others[1:])
        is_an_end = cause in (main[0], main[-1])
        shown[cause] = told.added_to(reason) if is_an_end or cause.code == "dag_paused" else reason
    return shown


def _with_place_in_line(diagnosis: Diagnosis, cause: Cause) -> Cause:
    facts, ref = diagnosis.facts, cause.subject
    run = facts.runs[ref.dag_id, ref.run_id] if cause.code == "pool_full" and isinstance(ref, TaskRef) else None
    if run is None or not isinstance(ref, TaskRef) or not limits.is_in_line(facts, run):
        return cause
    read = partial(next_pass.count_ahead_in_pool, run=run, task=facts.rows_of(run, ref)[0])
    ahead = diagnosis.load.reads.optional(Message("Its place in line"), read)
    return cause if ahead is None else replace(cause, summary=limits.with_place(cause, ahead))


def _gaps(diagnosis: Diagnosis, subject: Ref, links: list[ChainLink]) -> Iterator[Message]:
    for ref in (subject, *(link.cause.subject for link in links)):
        why_not = _why_no_structure(diagnosis.facts, ref)
        if why_not:
            yield Message(
                "The structure of {dag} cannot be read. {why} So its trigger rules, delays, task limits and sensors "
                "are left out of this answer.",
                dag=Ref.dag(ref.dag_id or ""),
                why=why_not,
            )
    if isinstance(subject, DagRef) and not diagnosis.redactor.may_read(Ref.run(subject.dag_id, "")):
        yield left_out(Message("Its runs"), missing_permission(Resource.RUNS))
    elif not isinstance(subject, TaskRef) and not diagnosis.redactor.may_read(Ref.task(subject.dag_id or "", "", "")):
        yield left_out(Message("Its tasks"), missing_permission(Resource.TASKS))
    if links[-1].cut:
        yield Message("The next step of the chain is something that you have no access to. Send this link to an admin.")


def _why_no_structure(facts: Facts, ref: Ref) -> Message | None:
    run = facts.runs.get((ref.dag_id, ref.run_id)) if isinstance(ref, (RunRef, TaskRef)) else None
    if ref.dag_id is None or (run and not run.is_live and run.id not in facts.tasks):
        return None
    structure = facts.structures.get(facts.structure_key(run) if run else (ref.dag_id, None))
    return _WHY_NO_STRUCTURE[structure] if isinstance(structure, NoStructure) else None
