"""Runs the rules on some subjects, and on everything that those wait for."""

from __future__ import annotations

from typing import Iterable, Iterator, Sequence, cast

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.diagnose.causes import Cause, Node, Wait
from airflow_meta_plugin.diagnose.stuck.cycles import doubt_cycles
from airflow_meta_plugin.diagnose.stuck.likeness import examples
from airflow_meta_plugin.diagnose.stuck.rules.components import down
from airflow_meta_plugin.diagnose.stuck.rules.dags import judge_dag
from airflow_meta_plugin.diagnose.stuck.rules.runs import judge_run
from airflow_meta_plugin.diagnose.stuck.rules.tasks import judge_indexes, judge_task
from airflow_meta_plugin.model.facts.batches import NotLoaded
from airflow_meta_plugin.model.facts.rows import Run
from airflow_meta_plugin.model.facts.store import Facts, memoized


def judge_all(facts: Facts, subjects: Iterable[Ref]) -> dict[Ref, list[Cause]]:
    """Goes as far as the loaded facts allow before each round of loading, so rounds grow only with a chain's depth."""
    found: dict[Ref, list[Cause]] = {}
    pending: list[Node] = list(dict.fromkeys(subjects))
    seen = set(pending)
    while pending:
        facts.load_wanted()
        postponed = []
        # Grows while it is walked.
        for node in pending:
            try:
                reached = list(_members(facts, node) if isinstance(node, Wait) else _waits_of(facts, node, found))
            except NotLoaded:
                postponed.append(node)
                continue
            for each in reached:
                if each not in seen:
                    seen.add(each)
                    pending.append(each)
        pending = postponed
    doubt_cycles(facts, found)
    return found


def _members(facts: Facts, wait: Wait) -> Sequence[Node]:
    """Those that can matter: one of each sort, or just the first if that is enough and under way."""
    first = wait.members[0] if wait.any_of and wait.members else None
    if isinstance(first, Ref) and all(cause.moving and not cause.stands_in for cause in _judge(facts, first)):
        wait.members = [first]
    elif len(wait.members) > 1 and not wait.any_of and all(isinstance(each, Ref) for each in wait.members):
        wait.members = list(dict.fromkeys(examples(facts, cast("list[Ref]", wait.members)).values()))
    return wait.members


def _waits_of(facts: Facts, subject: Ref, found: dict[Ref, list[Cause]]) -> Iterator[Node]:
    found[subject] = causes = _judge(facts, subject)
    return (cause.wait for cause in causes if cause.wait and not cause.later)


def _judge(facts: Facts, subject: Ref) -> list[Cause]:
    if subject.dag_id is None:
        return down(facts, subject.name or "")
    if subject.run_id is None:
        return judge_dag(facts, subject.dag_id)
    run = _run(facts, subject.dag_id, subject.run_id)
    if run is None:
        return [_vanished(subject)]
    if subject.task_id is None:
        return judge_run(facts, run)
    indexes = facts.tasks[run.id].get(subject.task_id, {})
    if subject.map_index is None and indexes:
        return judge_indexes(subject, list(indexes.values()))
    task = None if subject.map_index is None else indexes.get(subject.map_index)
    return judge_task(facts, run, task) if task else [_vanished(subject)]


@memoized
def _run(facts: Facts, dag_id: str, run_id: str) -> Run | None:
    """Also asks for what the rules will need, so that it comes in the same round of loading."""
    facts.dags.want([dag_id])
    run = facts.runs[dag_id, run_id]
    if run and run.is_live:
        facts.structures.want([facts.structure_key(run)])
    return run


def _vanished(subject: Ref) -> Cause:
    return Cause("unexplained", subject, Message("The row of {subject}, or of its run, is gone.", subject=subject))
