"""Adds its failure to each reason that is about a failed task."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Sequence

from airflow_meta_plugin.core.messages import Message, sentences
from airflow_meta_plugin.core.refs import Ref, TaskRef
from airflow_meta_plugin.diagnose.advice.reruns import REPAIR
from airflow_meta_plugin.diagnose.codes import CODES
from airflow_meta_plugin.diagnose.diagnosis import Diagnosis
from airflow_meta_plugin.diagnose.failed.describing import describe, load_past
from airflow_meta_plugin.diagnose.failed.examining import Examiner
from airflow_meta_plugin.diagnose.failed.results import Failure
from airflow_meta_plugin.diagnose.redaction import Reason
from airflow_meta_plugin.model.failures.rows import Try, latest_tries
from airflow_meta_plugin.model.tries import FAILED
from airflow_meta_plugin.sources.logs.tails import Reach

# The subject of these has failed, or may have.
_OF_A_FAILED_TASK = ("task_failed", "retry_delay", "child_run_failed")


def with_failures(diagnosis: Diagnosis, reasons: Sequence[Reason], asked: Ref) -> tuple[list[Reason], list[Message]]:
    """The reasons in the same order, and what could not be read. Call it last: it ends the transaction."""
    examiner = examiner_of(diagnosis)
    tries = tries_behind(examiner, reasons, asked)
    past = load_past(examiner.reads, tries)
    failures = [describe(each, past) for each in examiner.examine(tries, Reach.ANY_STORE)]
    return told(reasons, failures, asked), examiner.gaps


def examiner_of(diagnosis: Diagnosis) -> Examiner:
    return Examiner(diagnosis.request, diagnosis.transaction, diagnosis.load.reads)


def tries_behind(
    examiner: Examiner, reasons: Sequence[Reason], asked: Ref | None = None, loaded: Sequence[Try] = ()
) -> list[Try]:
    """The failed try that each reason is about, if there is one."""
    wanted = list(dict.fromkeys(filter(None, (_task_of(reason, asked) for reason in reasons))))
    latest = {each.task: each for each in loaded if each.is_latest}
    if missing := [task for task in wanted if task not in latest]:
        latest.update(examiner.reads.optional("task_instance", partial(latest_tries, tasks=missing)) or {})
    return [latest[task] for task in wanted if task in latest and latest[task].state in (*FAILED, "skipped")]


def told(reasons: Sequence[Reason], failures: Sequence[Failure], asked: Ref | None = None) -> list[Reason]:
    by_task: dict[TaskRef | None, Failure] = {failure.subject: failure for failure in failures}
    return [_with(each, failure) if (failure := by_task.get(_task_of(each, asked))) else each for each in reasons]


def _task_of(reason: Reason, asked: Ref | None) -> TaskRef | None:
    task: Ref | None = reason.subject if reason.code in _OF_A_FAILED_TASK else None
    if reason.code == "run_timed_out":
        task = asked if asked in reason.culprits else next(iter(reason.culprits), None)
    return task if isinstance(task, TaskRef) and task.map_index is not None else None


def _with(reason: Reason, failure: Failure) -> Reason:
    reason = replace(reason, failure=failure, log=failure.log_path)
    if reason.code == "task_failed":
        return replace(reason, summary=failure.summary, plan=reason.plan.reworded(REPAIR, failure.advice))
    if reason.code == "retry_delay":
        plan = reason.plan.reworded(CODES[reason.code].advice, failure.advice)
        return replace(reason, summary=sentences(reason.summary, failure.cause), plan=plan)
    return reason
