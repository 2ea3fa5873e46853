"""Adds its failure to each failed try of a lineage."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from airflow_meta_plugin.core.refs import Ref, TaskRef
from airflow_meta_plugin.diagnose.failed.describing import describe, load_past
from airflow_meta_plugin.diagnose.failed.examining import Examiner
from airflow_meta_plugin.lineage.results import Attempt, Lineage, TaskLineage
from airflow_meta_plugin.model.failures.rows import Try, latest_tries
from airflow_meta_plugin.model.tries import FAILED
from airflow_meta_plugin.sources.logs.tails import Reach


def with_failures(examiner: Examiner, lineage: Lineage, *, with_log_text: bool) -> Lineage:
    """Call it last: it ends the transaction."""
    run = lineage.run

    def ref(task: TaskLineage) -> TaskRef:
        return Ref.task(run.dag_id, run.run_id, task.task_id, task.map_index)

    # A run's timeout leaves the tasks that it stops as skipped.
    endings = ("failed", "skipped") if run.state == "failed" else ("failed",)
    failed = [
        (ref(task), position, attempt)
        for task in lineage.tasks
        for position, attempt in enumerate(task.attempts)
        if attempt.state in endings
    ]
    if not failed:
        return lineage
    read = partial(latest_tries, tasks={task for task, _, _ in failed})
    latest = examiner.reads.optional("task_instance", read) or {}
    tries = {
        (task, position): _as_try(attempt, latest[task])
        for task, position, attempt in reversed(failed)
        if task in latest and (attempt.state == "failed" or "task_instance" in attempt.sources)
    }
    past = load_past(examiner.reads, list(tries.values()))
    examined = examiner.examine(list(tries.values()), Reach.REMOTE if with_log_text else Reach.LOCAL)
    by_try = {each.failed: describe(each, past, with_log_text=with_log_text) for each in examined}
    found = {key: by_try.get(each) for key, each in tries.items()}
    tasks = [
        replace(
            task, attempts=[replace(each, failure=found.get((ref(task), n))) for n, each in enumerate(task.attempts)]
        )
        for task in lineage.tasks
    ]
    return replace(lineage, tasks=tasks, gaps=[*lineage.gaps, *examiner.gaps])


def _as_try(attempt: Attempt, latest: Try) -> Try:
    if "task_instance" in attempt.sources and latest.state in (*FAILED, "skipped"):
        return latest._replace(number=attempt.try_number or latest.number)
    # The event log alone may have missed a start.
    never_started = attempt.start is None and attempt.sources != ["log"]
    return latest._replace(
        number=attempt.try_number,
        host=attempt.hostname,
        never_started=never_started,
        is_latest=False,
        start=attempt.start,
        end=attempt.end,
    )
