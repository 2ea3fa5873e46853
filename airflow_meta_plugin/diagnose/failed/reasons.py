"""Adds its failure to each reason that is about a failed task."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Sequence

from airflow_meta_plugin.core.messages import Message, sentences
from airflow_meta_plugin.core.refs import Ref, TaskRef
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.diagnose.failed.describing import describe
from airflow_meta_plugin.diagnose.failed.examining import examining
from airflow_meta_plugin.diagnose.failed.results import Failure
from airflow_meta_plugin.diagnose.redaction import Reason, fix_of
from airflow_meta_plugin.model.failures.rows import latest_tries
from airflow_meta_plugin.model.tries import FAILED
from airflow_meta_plugin.sources.logs.tails import Reach

# The subject of these has failed, or may have.
_OF_A_FAILED_TASK = ("task_failed", "retry_delay", "child_run_failed")


def with_failures(
    request: RequestContext,
    reasons: Sequence[Reason],
    reach: Reach,
    asked: Ref | None = None,
    *,
    with_log_text: bool = True,
) -> tuple[list[Reason], list[Message]]:
    """The reasons in the same order, and what could not be read. Call it outside any transaction."""
    tasks = [_task_of(reason, asked) for reason in reasons]
    wanted = list(dict.fromkeys(filter(None, tasks)))
    if not wanted:
        return list(reasons), []
    with examining(request) as examiner:
        latest = examiner.reads.optional("task_instance", partial(latest_tries, tasks=wanted)) or {}
        ended = [latest[task] for task in wanted if task in latest and latest[task].state in (*FAILED, "skipped")]
        failures = describe(examiner, examiner.examine(ended, reach), with_log_text=with_log_text)
    by_task: dict[TaskRef | None, Failure] = {failure.subject: failure for failure in failures}
    told = [_with(reason, by_task[task]) if task in by_task else reason for reason, task in zip(reasons, tasks)]
    return told, examiner.gaps


def _task_of(reason: Reason, asked: Ref | None) -> TaskRef | None:
    task: Ref | None = reason.subject if reason.code in _OF_A_FAILED_TASK else None
    if reason.code == "run_timed_out":
        task = asked if asked in reason.culprits else next(iter(reason.culprits), None)
    return task if isinstance(task, TaskRef) and task.map_index is not None else None


def _with(reason: Reason, failure: Failure) -> Reason:
    reason = replace(reason, failure=failure, log=failure.log_path)
    if reason.code == "task_failed":
        return replace(reason, summary=failure.summary, fix=fix_of(failure.advice, reason.command))
    if reason.code == "retry_delay":
        summary = sentences(reason.summary, failure.cause)
        return replace(reason, summary=summary, fix=fix_of(failure.advice, reason.command))
    return reason
