"""A task's place in its run: upstream tasks, branches and retries."""

from __future__ import annotations

import hashlib
import math
from datetime import datetime, timedelta
from itertools import islice
from typing import Iterator, Sequence

from airflow_meta_plugin.core.messages import Code, Message, sentences
from airflow_meta_plugin.core.refs import UNMAPPED, Ref
from airflow_meta_plugin.core.states import FINISHED
from airflow_meta_plugin.core.times import is_plausible
from airflow_meta_plugin.db.release.installed import BEHAVIOUR
from airflow_meta_plugin.db.release.scheduling import RULES
from airflow_meta_plugin.diagnose.causes import (
    ROWS_AS_EVIDENCE,
    Cause,
    Evidence,
    dag_key,
    row_evidence,
)
from airflow_meta_plugin.diagnose.codes import NEEDS_ACTION
from airflow_meta_plugin.diagnose.stuck.rules.damage import damaged
from airflow_meta_plugin.diagnose.stuck.rules.tasks import skips
from airflow_meta_plugin.diagnose.stuck.rules.tasks.trigger_rules import Objection, objections
from airflow_meta_plugin.model.facts.rows import Run, Task
from airflow_meta_plugin.model.facts.store import Facts, memoized
from airflow_meta_plugin.model.structure import DagStructure, TaskStructure

_LONGEST_DELAY = timedelta(days=100 * 365)


def upstream_gates(facts: Facts, run: Run, task: Task, structure: TaskStructure) -> list[Cause]:
    """For a task that the scheduler has yet to schedule. Once its fate is sealed, nothing else is waited for."""
    found = objections(facts, run, task)
    sealed = [*_chosen_against(facts, run, task, structure), *(_fate(task, each) for each in found if each.becomes)]
    return sealed or [_pending(run, task, each) for each in found]


def why_upstream_failed(facts: Facts, run: Run, task: Task, structure: DagStructure | None) -> Cause:
    known = structure is not None and task.task_id in structure.tasks
    for objection in objections(facts, run, task) if known else ():
        if objection.becomes == "upstream_failed":
            return _fate(task, objection)
    why = Message(
        'No upstream task is failed now. Most likely the failed one was cleared without "Downstream", or this task\'s '
        "input to map over was missing."
    )
    return Cause(
        "upstream_failed",
        task.ref,
        sentences(Message("{task} is marked `upstream_failed`.", task=task.ref), known and why),
        [Evidence("task_instance", "state", task.state)],
        inferred=known,
        since=task.end_date,
    )


def why_skipped(facts: Facts, run: Run, task: Task, structure: DagStructure) -> Cause | None:
    """None unless another task is the reason."""
    upstream = structure.tasks[task.task_id].upstream
    choices = facts.decisions_of(run).branches
    ancestors = _ancestors(facts, structure, task.task_id) if choices else set()
    for (branch, index), choice in sorted(choices.items(), key=lambda item: item[0]):
        applies = branch in ancestors and (UNMAPPED in (index, task.map_index) or index == task.map_index)
        if applies and choice.skips(task.task_id, is_child=branch in upstream):
            return _by_branch(facts, run, task, Ref.task(task.dag_id, task.run_id, branch, index), inferred=False)
    for objection in objections(facts, run, task):
        if objection.becomes == "skipped":
            return _fate(task, objection)
    for parent in (each for each in upstream if structure.tasks[each].can_skip and not task.try_number):
        for row in facts.tasks[run.id].get(parent, {}).values():
            if row.state == "success" and (parent, row.map_index) not in choices:
                return _by_branch(facts, run, task, row.ref, inferred=True)
    return None


@memoized
def _ancestors(facts: Facts, structure: DagStructure, task_id: str) -> set[str]:
    return structure.relatives(task_id, "upstream")


def _chosen_against(facts: Facts, run: Run, task: Task, structure: TaskStructure) -> Iterator[Cause]:
    choices = facts.decisions_of(run).branches
    for parent in structure.upstream if choices else ():
        rows = facts.tasks[run.id].get(parent, {})
        index = UNMAPPED if RULES.finds_unmapped_branches and UNMAPPED in rows else task.map_index
        choice = choices.get((parent, index))
        if choice and choice.skips(task.task_id, is_child=True) and any(row.state in FINISHED for row in rows.values()):
            yield _by_branch(facts, run, task, Ref.task(task.dag_id, task.run_id, parent, index), inferred=False)


def _by_branch(facts: Facts, run: Run, task: Task, branch: Ref, *, inferred: bool) -> Cause:
    assumed = Message(
        "{task} was most likely skipped by the branching task {branch}, whose choice cannot be read.",
        task=task.ref,
        branch=branch,
    )
    structure = facts.task_structure(run, branch.task_id or "")
    operator = structure.operator if structure else ""
    chosen = Message("{branch} chose not to run {task}.", task=task.ref, branch=branch)
    evidence = [Evidence("task_instance", "state", task.state)]
    if not inferred:
        evidence.append(Evidence("xcom", "key", "skipmixin_key", branch))
    return Cause(
        "skipped_by_branch",
        task.ref,
        sentences(assumed if inferred else chosen, skips.to_be_chosen(task.ref, branch, operator)),
        evidence,
        [branch],
        inferred=inferred,
        since=task.end_date,
    )


def _evidence(objection: Objection, culprits: Sequence[Ref]) -> list[Evidence]:
    rows = [
        Evidence("task_instance", "state", objection.state_of(ref), ref) for ref in islice(culprits, ROWS_AS_EVIDENCE)
    ]
    return [dag_key("trigger_rule", objection.rule), *rows]


def _fate(task: Task, objection: Objection) -> Cause:
    ref, rule = task.ref, Code(objection.rule)
    if objection.becomes == "removed":
        summary = Message(
            "{task} is about to be removed, because map indexes of an upstream task were removed.", task=ref
        )
        return Cause("task_removed", ref, summary, _evidence(objection, objection.in_state("removed")))
    if objection.becomes == "upstream_failed":
        code, followed_states = "upstream_failed", ["failed", "upstream_failed"]
        followed = objection.in_state(*followed_states)
        culprits = followed or objection.in_state("skipped", "removed")
        summary = Message("{task} cannot run because {culprits} did not succeed.", task=ref, culprits=culprits)
    else:
        code = "upstream_skipped"
        because_they_ran = objection.check == "rule" and objection.rule in ("all_failed", "all_skipped", "one_failed")
        followed_states = [] if because_they_ran else ["skipped"]
        followed = objection.in_state(*followed_states)
        culprits = followed or objection.in_state(*FINISHED)
        if followed:
            summary = Message("{task} is skipped because {culprits} was skipped.", task=ref, culprits=culprits)
        else:
            summary = Message("{task} is skipped because of how {culprits} ended.", task=ref, culprits=culprits)
    why = {
        "setups": Message("A task needs its setup tasks, whatever its trigger rule."),
        "inputs": Message("A mapped task needs its input, whatever its trigger rule."),
    }.get(objection.check, Message("Its trigger rule is {rule}.", rule=rule))
    evidence = [Evidence("task_instance", "state", task.state), *_evidence(objection, culprits)]
    prevention = skips.to_prevent(ref, objection) if code == "upstream_skipped" else None
    wait = objection.wait_for(*followed_states) if followed else None
    return Cause(code, ref, sentences(summary, why, prevention), evidence, culprits, wait, since=task.end_date)


def _pending(run: Run, task: Task, objection: Objection) -> Cause:
    unfinished = objection.unfinished
    if not unfinished:
        return _never_met(run, task, objection)
    numbers = {"task": task.ref, "count": len(unfinished), "total": objection.total}
    if objection.check == "setups":
        summary = Message("{task} waits for {count} of its {total} setup tasks.", **numbers)
    elif objection.check == "scope":
        summary = Message(
            "{task} is a teardown, and waits for {count} of the {total} tasks after its setup.", **numbers
        )
    else:
        summary = Message(
            "{task} is waiting for its upstream tasks ({count} of {total} unfinished). Its trigger rule is {rule}.",
            rule=Code(objection.rule),
            **numbers,
        )
    evidence = _evidence(objection, unfinished)
    return Cause("upstream_pending", task.ref, summary, evidence, unfinished, objection.wait, since=run.start_date)


def _never_met(run: Run, task: Task, objection: Objection) -> Cause:
    removed = objection.in_state("removed")
    culprits = removed or objection.in_state("upstream_failed")
    absent = objection.total - objection.rows
    summary = sentences(
        Message(
            "{task} will never start: all its upstream tasks have finished, and its trigger rule {rule} is not met.",
            task=task.ref,
            rule=Code(objection.rule),
        ),
        removed and Message("The rule also counts {tasks}, in state `removed`.", tasks=removed),
        absent > 0 and Message("Upstream tasks that have no row in this run: {count}.", count=absent),
    )
    return Cause(
        "upstream_pending",
        task.ref,
        summary,
        _evidence(objection, culprits),
        culprits,
        outlook=NEEDS_ACTION,
        advice=Message(
            'Set `trigger_rule="all_done"` on {task} if it may run all the same. If not, mark it as failed.',
            task=task.ref,
        ),
        since=run.start_date,
    )


def retry_delay(facts: Facts, run: Run, task: Task, structure: TaskStructure | None) -> Iterator[Cause]:
    if task.state != "up_for_retry":
        return
    if task.end_date and not is_plausible(task.end_date):
        yield damaged(task.ref, Evidence("task_instance", "end_date", task.end_date))
        return
    until = _next_try(facts, run, task, structure) if structure and task.end_date else None
    if until is None or facts.now <= until:
        failed = Message("Try {number} of {task} failed.", number=task.try_number, task=task.ref)
        when = Message("The next try is due at {time}.", time=until)
        unknown = Message("Its retry delay cannot be read, and is most likely not over yet.")
        evidence = row_evidence("task_instance", task, "state", "try_number", "end_date")
        summary = sentences(failed, when if until else unknown)
        yield Cause(
            "retry_delay",
            task.ref,
            summary,
            evidence,
            inferred=until is None,
            since=task.end_date,
            until=until,
            has_log=True,
        )


def ready_since(facts: Facts, run: Run, task: Task, structure: TaskStructure | None) -> datetime | None:
    """When the last of its known obstacles went away."""
    times = [
        run.waiting_since,
        task.updated_at,
        task.end_date,
        last_end(facts, run.id, structure.upstream if structure else ()),
    ]
    if task.state == "up_for_retry" and structure and task.end_date:
        times.append(_next_try(facts, run, task, structure))
    return max(filter(None, times), default=None)


@memoized
def last_end(facts: Facts, run_key: int, task_ids: tuple[str, ...]) -> datetime | None:
    rows = (row for task_id in task_ids for row in facts.tasks[run_key].get(task_id, {}).values())
    return max((row.end_date for row in rows if row.end_date), default=None)


def delay_range(facts: Facts, structure: TaskStructure) -> tuple[timedelta, timedelta]:
    """The shortest and the longest that any retry of this task waits."""
    if structure.backoff <= 0 or structure.backoff == 1:
        return structure.retry_delay, structure.retry_delay
    longest = min(filter(None, [facts.settings.longest_backoff, structure.max_retry_delay, _LONGEST_DELAY]))
    return min(structure.retry_delay, longest) if structure.backoff > 1 else timedelta(0), longest


def _next_try(facts: Facts, run: Run, task: Task, structure: TaskStructure) -> datetime:
    assert task.end_date is not None
    if task.retry_delay_override is not None:
        return task.end_date + timedelta(seconds=task.retry_delay_override)
    shortest, longest = delay_range(facts, structure)
    if shortest == longest:
        return task.end_date + longest
    try:
        least = max(1, math.ceil(structure.retry_delay.total_seconds() * structure.backoff ** (task.try_number - 1)))
    except OverflowError:
        return task.end_date + longest
    # Airflow spreads retries with this hash.
    number = task.try_number + (not BEHAVIOUR.numbers_tries_when_scheduled)
    digest = hashlib.sha1(f"{task.dag_id}#{task.task_id}#{run.logical_date}#{number}".encode()).hexdigest()
    return task.end_date + timedelta(seconds=min(least + int(digest, 16) % least, longest.total_seconds()))
