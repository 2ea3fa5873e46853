"""Turns examined tries into the failures of an answer, each with its task's history."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import NamedTuple, Sequence

from airflow_meta_plugin.core.refs import UNMAPPED, Ref
from airflow_meta_plugin.db.release.ui_paths import airflow_path
from airflow_meta_plugin.diagnose.failed import wording
from airflow_meta_plugin.diagnose.failed.advice import advice_for
from airflow_meta_plugin.diagnose.failed.examining import Examined
from airflow_meta_plugin.diagnose.failed.results import Failure
from airflow_meta_plugin.model.facts.reads import Reads
from airflow_meta_plugin.model.failures.code_changes import FileChange, changed_between, file_changes
from airflow_meta_plugin.model.failures.history import Pattern, TaskHistory, TaskInRun, histories
from airflow_meta_plugin.model.failures.rows import Try
from airflow_meta_plugin.sources.logs.tails import LogStatus


class Past(NamedTuple):
    histories: dict[TaskInRun, TaskHistory]
    file_changes: dict[str, list[FileChange]]


def load_past(reads: Reads, tries: Sequence[Try]) -> Past:
    dag_of = {_key(each): each.task.dag_id for each in tries}
    found = reads.optional("task_instance", partial(histories, tasks=dag_of)) if tries else None
    passed = [(dag_of[key], each.last_success) for key, each in (found or {}).items() if each.last_success]
    since = min((success.start for _, success in passed if success.start), default=None)
    read = partial(file_changes, dag_ids={dag_id for dag_id, _ in passed})
    return Past(found or {}, (since and reads.optional("dag_code", partial(read, since=since))) or {})


def describe(each: Examined, past: Past, *, with_log_text: bool = True) -> Failure:
    history, changes = past.histories.get(_key(each.failed)), past.file_changes.get(each.failed.task.dag_id)
    return _failure(each if with_log_text else _without_log_text(each), history, changes)


def _key(failed: Try) -> TaskInRun:
    return failed.run_key, failed.task.task_id


def _without_log_text(each: Examined) -> Examined:
    return each._replace(ending=each.ending and replace(each.ending, error=None, output=(), excerpt=()))


def _failure(each: Examined, history: TaskHistory | None, changes: list[FileChange] | None) -> Failure:
    failed, ending, task = each.failed, each.ending, each.failed.task
    structure = each.dag.tasks.get(task.task_id) if each.dag else None
    pattern = history.pattern(structure.retries if structure else None) if history else None
    success = history.last_success if history else None
    last_success = Ref.task(task.dag_id, success.run_id, task.task_id, _index(task)) if success else None
    changed = _code_changed(each, history, changes) if history else None
    cause = wording.cause_of(each)
    passed_in = last_success.in_run if last_success else None
    return Failure(
        kind=each.verdict.kind,
        subject=task,
        try_number=failed.number,
        end=failed.end,
        summary=wording.summary_of(each, cause),
        cause=cause,
        inferred=each.verdict.inferred,
        advice=advice_for(each, pattern),
        log=each.log,
        log_path=airflow_path(task, failed.logical_date, log=True) if each.log is LogStatus.READ else None,
        excerpt=ending.excerpt if ending else (),
        error=ending.error if ending else None,
        exit_code=ending.exit_code if ending else None,
        signal=ending.signal if ending else None,
        limit_seconds=each.verdict.limit.total_seconds() if each.verdict.limit is not None else None,
        pattern=pattern,
        failing_since=history.failed_in_a_row[-1].end if history and pattern is Pattern.RECURRING else None,
        last_success=last_success,
        code_changed=changed,
        history=wording.history_of(history, pattern, passed_in, changed) if history and pattern else None,
    )


def _index(task: Ref) -> int | None:
    """An earlier run of a mapped task need not have the same index."""
    return task.map_index if task.map_index == UNMAPPED else None


def _code_changed(each: Examined, history: TaskHistory, changes: list[FileChange] | None) -> bool | None:
    success, began = history.last_success, each.failed.start or each.failed.end
    if not (success and success.start and began and changes is not None):
        return None
    # An earlier run can have been run again since.
    changed = changed_between(changes, *sorted((success.start, began)))
    hashes = {success.dag_hash, history.own.dag_hash if history.own else None}
    if changed or None in hashes or len(hashes) == 1:
        return changed
    # The DAG itself differs. With an untouched file, that comes from an import or from how the file builds it.
    return True if changed is None else None
