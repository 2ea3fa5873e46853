"""Why one DAG, run or task instance is in the state that it is in."""

from __future__ import annotations

from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache, partial
from typing import Callable, Iterator

from airflow_meta_plugin.core.errors import Unavailable
from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.states import FINISHED
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.db.shared_read import SharedRead
from airflow_meta_plugin.diagnose import history
from airflow_meta_plugin.diagnose.causes import Access
from airflow_meta_plugin.diagnose.codes import Outlook
from airflow_meta_plugin.diagnose.lookup import find_subject
from airflow_meta_plugin.diagnose.redaction import Reason, Redactor
from airflow_meta_plugin.diagnose.stuck.chains import SEVERITY, ChainLink, Chains
from airflow_meta_plugin.diagnose.stuck.judging import judge_all
from airflow_meta_plugin.diagnose.stuck.likeness import examples
from airflow_meta_plugin.diagnose.stuck.rules.components import down
from airflow_meta_plugin.diagnose.urls import Address
from airflow_meta_plugin.model.facts.batches import NotLoaded
from airflow_meta_plugin.model.facts.rows import Run
from airflow_meta_plugin.model.facts.store import Facts, every_task
from airflow_meta_plugin.model.serialized import NoStructure

_MOST_PARTS = 50
_WHY_NO_SHAPE = {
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
class Why:
    subject: Ref
    state: str | None
    logical_date: datetime | None
    outlook: Outlook
    reasons: list[Reason]
    chain: list[Reason]
    # The worst first.
    parts: list[Part]
    more_parts: int
    # What this answer could not see.
    gaps: list[Message]

    @property
    def stuck_run(self) -> Part | None:
        """For a DAG that is itself in order: its worst run, if that needs action."""
        in_order = self.subject.kind == "dag" and self.outlook is not Outlook.NEEDS_ACTION
        return next((part for part in self.parts if in_order and part.outlook is Outlook.NEEDS_ACTION), None)


def why(request: RequestContext, address: Address) -> Why:
    with closing(SharedRead(request.db)) as reads:
        with reads.part() as reader:
            subject = find_subject(reader, request.viewer, address)
            facts = Facts(reader, request.now)
            redactor = Redactor(request.viewer, facts)
            answer = _explain(facts, redactor, subject)
        with closing(facts):
            return _with_history(reads, redactor.may_read, facts, answer)


def _explain(facts: Facts, redactor: Redactor, subject: Ref) -> Why:
    run, subject, state, parts = _survey(facts, subject)
    parts = {ref: each for ref, each in parts.items() if redactor.may_read(ref)}
    facts.structures.want([facts.structure_key(run)] if run and run.is_live else [])
    facts.load_wanted()
    example_of = examples(facts, parts)
    chains = Chains(judge_all(facts, [subject, *example_of.values()]), redactor.may_read)
    start = subject
    failed = [ref for ref, each in parts.items() if each == "failed"]
    # A failed task does not hold up its run, but the run's owner wants to hear of it before anything that will clear.
    if (
        subject.kind == "run"
        and state == "running"
        and failed
        and not SEVERITY[chains.outlook(chains.reasons(subject)[0])]
    ):
        start = failed[0]
    steps = chains.chain(start)
    causes = list(dict.fromkeys([*chains.reasons(start), *(down(facts, "dag_processor") if run is None else ())]))
    shown = {
        cause: redactor.reason(cause, chains.outlook(cause)) for cause in (*causes, *(step.cause for step in steps))
    }
    firsts = {ref: chains.reasons(example)[0] for ref, example in example_of.items()}
    listed = sorted(
        (Part(ref, parts[ref], first.code, chains.outlook(first)) for ref, first in firsts.items()),
        key=lambda part: (-SEVERITY[part.outlook], part.state is None),
    )
    return Why(
        subject,
        state,
        run.logical_date if run else None,
        shown[causes[0]].outlook,
        [shown[cause] for cause in causes],
        [shown[step.cause] for step in steps],
        listed[:_MOST_PARTS],
        max(0, len(listed) - _MOST_PARTS),
        list(dict.fromkeys(_gaps(facts, subject, steps))),
    )


def _survey(facts: Facts, subject: Ref) -> tuple[Run | None, Ref, str | None, dict[Ref, str | None]]:
    """The subject's run, its exact ref, its state, and the states of its parts."""
    dag_id = subject.dag_id or ""
    facts.dags.load([dag_id])
    if subject.run_id is None:
        dag = facts.dags[dag_id]
        state = "inactive" if not (dag and dag.is_active) else "paused" if dag.is_paused else "active"
        return None, subject, state, {run.ref: run.state for run in facts.live_runs.get(dag_id, [])}
    facts.runs.load([(dag_id, subject.run_id)])
    run = facts.runs[dag_id, subject.run_id]
    assert run is not None
    facts.tasks.load([run.id])
    tasks = [task for task in every_task(facts.tasks[run.id]) if subject.task_id in (None, task.task_id)]
    if subject.task_id is not None and (subject.map_index is not None or len(tasks) == 1):
        task = next(task for task in tasks if subject.map_index in (None, task.map_index))
        return run, task.ref, task.state, {}
    parts = {task.ref: task.state for task in tasks if task.state not in FINISHED or task.state == "failed"}
    states = {task.state for task in tasks}
    return run, subject, run.state if subject.task_id is None else states.pop() if len(states) == 1 else "mixed", parts


def _gaps(facts: Facts, subject: Ref, steps: list[ChainLink]) -> Iterator[Message]:
    for ref in (subject, *(step.cause.subject for step in steps)):
        why_not = _why_no_shape(facts, ref)
        if why_not:
            yield Message(
                "The structure of {dag} cannot be read. {why} So its trigger rules, delays, task limits and sensors "
                "are left out of this answer.",
                dag=Ref.dag(ref.dag_id or ""),
                why=why_not,
            )
    if steps[-1].cut:
        yield Message("The chain stops here: it leads on to something that you may not read. An admin can follow it.")


def _why_no_shape(facts: Facts, ref: Ref) -> Message | None:
    # What no rule has loaded, no rule has missed.
    with suppress(NotLoaded):
        if ref.dag_id is not None:
            run = facts.runs[ref.dag_id, ref.run_id] if ref.run_id else None
            structure = facts.structures[facts.structure_key(run) if run else (ref.dag_id, None)]
            return _WHY_NO_SHAPE[structure] if isinstance(structure, NoStructure) else None
    return None


def _with_history(reads: SharedRead, may_read: Callable[[Access], bool], facts: Facts, answer: Why) -> Why:
    """As a part of its own: the event log is large, and the answer stands without it."""
    told: dict[int, Reason] = {}
    ends = (answer.chain[0], answer.chain[-1])
    wanted = {id(each): each for each in (*ends, *(each for each in answer.reasons if each.code == "dag_paused"))}
    try:
        with reads.part() as reader:
            actions_on = lru_cache(None)(partial(history.actions_on, reader))
            for key, reason in wanted.items():
                subject = reason.subject
                if subject.dag_id is None or not may_read(Access(Resource.EVENTS, subject.dag_id)):
                    continue
                run = facts.runs[subject.dag_id, subject.run_id] if subject.run_id else None
                if reason.code == "dag_paused":
                    told[key] = history.with_pause(reader, reason)
                elif run:
                    told[key] = replace(reason, history=history.last_request(actions_on(run), run, subject))
    except Unavailable as error:
        gap = Message("Who paused, cleared or marked it is left out. {why}", why=error.message)
        return replace(answer, gaps=[*answer.gaps, gap])
    reasons, chain = ([told.get(id(each), each) for each in listed] for listed in (answer.reasons, answer.chain))
    return replace(answer, reasons=reasons, chain=chain)
