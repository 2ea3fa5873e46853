"""A failure in words: what went wrong, and whether it is new."""

from __future__ import annotations

from airflow_meta_plugin.core.messages import Code, Message, sentences
from airflow_meta_plugin.core.refs import RunRef
from airflow_meta_plugin.diagnose.codes.declaration import SKIP_COUNTS_AS_DONE
from airflow_meta_plugin.diagnose.failed.examining import Examined
from airflow_meta_plugin.diagnose.failed.kinds import Detail
from airflow_meta_plugin.diagnose.failed.logs.endings import Ending, TaskError
from airflow_meta_plugin.diagnose.failed.results import Kind
from airflow_meta_plugin.model.failures.history import Pattern, TaskHistory
from airflow_meta_plugin.sources.logs.tails import LogStatus

PATTERNS = {
    Pattern.NEW: Message("New failure: the task was not already failing."),
    Pattern.RECURRING: Message("Recurring: the task failed in the previous run too."),
    Pattern.FLAKY: Message("Flaky: the task succeeds on a retry, or fails on and off."),
}
_LONGEST_QUOTE = 240
_BY_DETAIL = {
    Detail.NOT_LOADED: Message("The worker could not load the DAG or the task."),
    Detail.STUCK_IN_THE_QUEUE: Message("No worker picked it up in time, and the scheduler gave up on it."),
    Detail.WORKER_GAVE_UP: Message("A worker picked it up, but failed before the task began."),
    Detail.CLEARED: Message("It was cleared while it ran."),
    Detail.STOPPED: Message("Its state was changed while it ran, most likely by a person or a script."),
    Detail.ENDED_UNREPORTED: Message("Its process ended without reporting a result."),
}
_BY_KIND = {
    Kind.EXCEPTION: Message("It raised an exception."),
    Kind.EXIT_CODE: Message("Its command failed."),
    Kind.KILLED: Message("Its process was killed."),
    Kind.EXECUTION_TIMEOUT: Message("It ran past its `execution_timeout`."),
    Kind.SENSOR_TIMEOUT: Message("The sensor's condition was not met within its `timeout`."),
    Kind.RUN_TIMEOUT: Message("Its run exceeded the DAG's `dagrun_timeout`."),
    Kind.HEARTBEAT_LOST: Message("Its process stopped sending heartbeats."),
    Kind.NEVER_STARTED: Message("It failed in the queue, before any worker started it."),
    Kind.MARKED_FAILED: Message("Somebody marked it as failed."),
    Kind.TRIGGER_FAILED: Message("Its trigger failed or timed out while it was deferred."),
}
_WHY_UNKNOWN = {
    LogStatus.READ: Message("Its log does not show how it ended."),
    LogStatus.MISSING: Message("The cause is unknown: its log was not found."),
    LogStatus.NOT_PERMITTED: Message("The cause is in its log, which needs the Task Logs permission."),
    LogStatus.UNAVAILABLE: Message("The cause is unknown: its log could not be fetched."),
    LogStatus.NOT_READ: Message("The cause is unknown: its log has not been fetched."),
}


def cause_of(each: Examined) -> Message:
    (kind, detail, limit, inferred), ending, mark = each.verdict, each.ending, each.events.mark
    error = ending.error if ending else None
    if kind is Kind.EXCEPTION and error:
        return Message("{error}", error=_quoted(error))
    if detail is Detail.POD:
        return Message("Kubernetes failed its pod: {reason}.", reason=Code(each.events.pod_reason or ""))
    if detail is Detail.SKIPPED:
        by_whom = mark and mark.owner and Message("{owner} marked its run as failed.", owner=Code(mark.owner))
        return sentences(by_whom or Message("Most likely somebody marked its run as failed."), SKIP_COUNTS_AS_DONE)
    if kind is Kind.MARKED_FAILED and mark and mark.owner:
        if mark.whole_run:
            return Message("{owner} marked its run as failed.", owner=Code(mark.owner))
        return Message("{owner} marked it as failed.", owner=Code(mark.owner))
    plain = _BY_DETAIL[detail] if detail else _BY_KIND.get(kind) or _WHY_UNKNOWN[each.log]
    if limit is not None:
        assumed = inferred and Message("This is inferred from the duration.")
        return sentences(plain, Message("The limit is {limit}.", limit=limit), assumed)
    if error and kind in (Kind.TRIGGER_FAILED, Kind.NEVER_STARTED):
        return sentences(plain, _quoted(error))
    return (ending and _by_process(kind, ending)) or plain


def _by_process(kind: Kind, ending: Ending) -> Message | None:
    if kind is Kind.KILLED and ending.signal:
        return Message("Its process was killed by {signal}.", signal=Code(ending.signal))
    if kind is not Kind.EXIT_CODE or ending.exit_code is None:
        return None
    if ending.output:
        return Message("Exit code {code}: {output}", code=str(ending.exit_code), output=_short(ending.output[-1]))
    return Message("It ended with exit code {code}.", code=str(ending.exit_code))


def _quoted(error: TaskError) -> Code:
    return _short(f"{error.type}: {error.message}" if error.message else error.type)


def _short(text: str) -> Code:
    line = " ".join(text.split())
    return Code(line if len(line) <= _LONGEST_QUOTE else line[: _LONGEST_QUOTE - 1] + "…")


def summary_of(each: Examined, cause: Message) -> Message:
    failed, kind = each.failed, each.verdict.kind
    values = {"task": failed.task, "cause": cause, "host": Code(failed.host or "")}
    if kind is Kind.RUN_TIMEOUT:
        return Message("{task} was stopped. {cause}", task=failed.task, cause=cause)
    if failed.is_skipped:
        return Message("{task} was skipped in {run}. {cause}", task=failed.task, run=failed.task.in_run, cause=cause)
    if not failed.number:
        return Message("{task} failed: {cause}", task=failed.task, cause=cause)
    which = Message(
        "try {number} of {most}", number=failed.number, most=max(failed.number, (failed.max_tries or 0) + 1)
    )
    if failed.host:
        return Message("{task} failed on host {host} ({which}): {cause}", which=which, **values)
    return Message("{task} failed ({which}): {cause}", task=failed.task, which=which, cause=cause)


def history_of(history: TaskHistory, pattern: Pattern, last_success: RunRef | None, changed: bool | None) -> Message:
    streak, trend = history.failed_in_a_row, PATTERNS[pattern]
    if pattern is Pattern.RECURRING and streak[-1].end:
        trend = Message(
            "Recurring: the task has failed in {count} runs in a row, since {time}.",
            count=len(streak) + 1,
            time=streak[-1].end,
        )
    if last_success is None:
        if history.is_cut:
            return sentences(trend, Message("Older runs were not read."))
        if pattern is Pattern.NEW:
            return Message("New failure: no earlier run of this task is recorded as succeeded or failed.")
        return sentences(trend, Message("No earlier success is recorded."))
    code = {
        True: Message("The DAG's file changed between that run and this one."),
        False: Message("The DAG's file did not change in between."),
        None: None,
    }
    return sentences(trend, Message("Last success: {run}.", run=last_success), code[changed])
