"""What to do about a failure: about its cause and its retries. `diagnose/advice/` adds how to rerun it."""

from __future__ import annotations

import math
import re

from airflow_meta_plugin.core.messages import Code, Message, sentences
from airflow_meta_plugin.diagnose.failed.examining import Examined
from airflow_meta_plugin.diagnose.failed.kinds import Detail
from airflow_meta_plugin.diagnose.failed.logs.endings import TaskError
from airflow_meta_plugin.diagnose.failed.results import Kind
from airflow_meta_plugin.model.failures.history import Pattern
from airflow_meta_plugin.sources.logs.tails import LogStatus

_MISSING_CONNECTION = re.compile(r"The conn_id .* isn't defined")
_MISSING_VARIABLE = re.compile(r"Variable \S+ (does not exist|not found)|VARIABLE_NOT_FOUND")
_TEMPLATE_ERRORS = ("UndefinedError", "TemplateSyntaxError", "TemplateNotFound", "TemplateAssertionError")
_IMPORT_ERRORS = ("ModuleNotFoundError", "ImportError")
_COMMAND_NOT_FOUND, _KILLED_CHILD = 127, 137
_MORE_MEMORY = Message("Give the task more memory, or make it use less.")
_BY_DETAIL = {
    Detail.NOT_LOADED: Message(
        "Check that the worker has the DAG's file and the packages that it imports. The task's log or the worker's own "
        "log has the import error."
    ),
    Detail.STUCK_IN_THE_QUEUE: Message(
        "Check that a worker serves its queue and has room. The scheduler's log says when it was requeued."
    ),
    Detail.WORKER_GAVE_UP: Message(
        "The cause is in the worker's own log, not the task's. Most often the worker cannot import the DAG's file."
    ),
    Detail.POD: Message("The pod's events in Kubernetes, and the scheduler's log, say more."),
    Detail.ENDED_UNREPORTED: Message(
        "Check whether its worker or pod was restarted or ran out of memory. The scheduler's log has the executor's "
        "report."
    ),
}
_BY_KIND = {
    Kind.EXCEPTION: Message("Read the error, and fix its cause in the task or in what the task uses."),
    Kind.EXIT_CODE: Message("Read the command's output in the task's log, and fix the error that it reports."),
    Kind.KILLED: Message(
        "Something outside the task sent the signal. Check whether its worker or pod was stopped at that time."
    ),
    Kind.EXECUTION_TIMEOUT: Message(
        "Read the end of the task's log to see what it was doing. If it only needs longer, raise `execution_timeout`."
    ),
    Kind.SENSOR_TIMEOUT: Message(
        "Find out why the sensor's condition was not met. If the data or event is only late, raise the sensor's "
        "`timeout`."
    ),
    Kind.RUN_TIMEOUT: Message("Find which task made the run slow, or raise `dagrun_timeout`."),
    Kind.HEARTBEAT_LOST: Message(
        "Check whether its worker crashed, was restarted or lost its connection. The worker's own log and the "
        "scheduler's log say more than the task's."
    ),
    Kind.NEVER_STARTED: Message(
        "The task has no log of its own. If it could not be sent, as when the broker is down, the cause is in the "
        "scheduler's log. If a worker could not import the DAG, it is in that worker's own log."
    ),
    Kind.TRIGGER_FAILED: Message(
        "The triggerer's log has the trigger's error. If the deferral timed out, check what it waited for."
    ),
}
_TIME_LIMITS = {
    Kind.EXECUTION_TIMEOUT: "execution_timeout=timedelta(seconds={})",
    Kind.SENSOR_TIMEOUT: "timeout={}",
    Kind.RUN_TIMEOUT: "dagrun_timeout=timedelta(seconds={})",
}
_WITHOUT_A_CAUSE = {
    LogStatus.READ: Message(
        "Read the task's whole log. If the log just stops, check whether the worker was restarted."
    ),
    LogStatus.MISSING: Message("Look in the worker's own log and the scheduler's log, at the time that it failed."),
    LogStatus.NOT_PERMITTED: Message("Ask somebody with access to this DAG's task logs."),
    LogStatus.UNAVAILABLE: Message("Check the worker or the remote storage that holds the task's log, then try again."),
    LogStatus.NOT_READ: Message("Open the task's log in Airflow to find the cause."),
}


def advice_for(each: Examined, pattern: Pattern | None) -> Message:
    failed, kind = each.failed, each.verdict.kind
    is_left_failed = failed.is_latest and failed.state == "failed"
    if each.verdict.detail is Detail.SKIPPED:
        return Message("If that run's work is still needed, clear the task. If not, mark the run as successful.")
    if kind is Kind.MARKED_FAILED:
        on_purpose = Message("The task was stopped on purpose, so there may be nothing to repair.")
        ask_first = Message("Ask whoever stopped it before you clear it to run it again.")
        return sentences(on_purpose, is_left_failed and ask_first)
    error = each.ending.error if each.ending and kind is Kind.EXCEPTION else None
    lasting = _for_a_lasting_error(error) if error else None
    return sentences(lasting or _for_the_cause(each), _on_retries(each, pattern, bool(lasting)))


def _for_a_lasting_error(error: TaskError) -> Message | None:
    """For an error that will be the same on every try."""
    if _MISSING_CONNECTION.search(error.message):
        return Message(
            "Create the connection that the error names, under Admin, Connections, or correct its id in the task. "
            "Check the secrets backend if you use one."
        )
    if _MISSING_VARIABLE.search(error.message):
        return Message(
            "Create the variable that the error names, under Admin, Variables, or correct its key in the task. "
            "Check the secrets backend if you use one."
        )
    if error.type in _TEMPLATE_ERRORS:
        return Message("Correct the template in the task's arguments, or give the run the value that it lacks.")
    if error.type in _IMPORT_ERRORS:
        return Message("Install the package on the workers, or correct the import.")
    return None


def _for_the_cause(each: Examined) -> Message:
    (kind, detail, _, _), ending = each.verdict, each.ending
    if detail:
        return sentences(each.events.pod_reason == "OOMKilled" and _MORE_MEMORY, _BY_DETAIL[detail])
    if ending and kind is Kind.EXCEPTION and ending.error and ending.error.file:
        place = Code(f"{ending.error.file}:{ending.error.line}")
        return Message("Your code raised the error at {place}. Correct the cause.", place=place)
    if ending and kind is Kind.EXIT_CODE and ending.exit_code == _COMMAND_NOT_FOUND:
        return Message("Install the program on the workers, or correct its name or path in the command.")
    if ending and kind is Kind.EXIT_CODE and not ending.output and ending.exit_code != _KILLED_CHILD:
        return Message("The task gave no reason. Find where its code or command exits with that status.")
    if ending and (ending.signal == "SIGKILL" or ending.exit_code == _KILLED_CHILD):
        return Message(
            "`SIGKILL` most often means that memory ran out. Check the host's kernel log or the pod's status, and if "
            "so give the task more memory or make it use less."
        )
    if kind in _TIME_LIMITS and each.verdict.limit:
        seconds = 2 * math.ceil(each.verdict.limit.total_seconds())
        setting = Code(_TIME_LIMITS[kind].format(seconds))
        return sentences(_BY_KIND[kind], Message("To double the limit, set {setting}.", setting=setting))
    return _BY_KIND.get(kind) or _WITHOUT_A_CAUSE[each.log]


def _on_retries(each: Examined, pattern: Pattern | None, is_lasting: bool) -> Message | None:
    failed, error = each.failed, each.ending.error if each.ending else None
    if not failed.is_latest or each.verdict.kind is Kind.RUN_TIMEOUT:
        return None
    if failed.state == "up_for_retry":
        if is_lasting:
            return Message("Retries will not help until that is fixed.")
        return Message("Airflow will retry the task. To retry at once, clear it.")
    unused = (failed.max_tries or 0) + 1 - failed.number if failed.number else 0
    if unused > 0:
        why = None
        if each.verdict.kind is Kind.SENSOR_TIMEOUT:
            why = Message("Airflow never retries a sensor that timed out.")
        elif error and error.type == "AirflowFailException":
            why = Message("`AirflowFailException` fails a task at once.")
        return sentences(
            Message.counted("{count} retry was left unused.", "{count} retries were left unused.", unused), why
        )
    if is_lasting:
        return Message("Retries will not help until that is fixed.")
    if not failed.max_tries and (pattern is Pattern.FLAKY or each.verdict.kind is Kind.HEARTBEAT_LOST):
        return Message(
            "The task has no `retries`. If it is safe to run twice, set `retries=1` so that it recovers from a "
            "failure like this."
        )
    return None
