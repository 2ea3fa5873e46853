"""From the end of a log to how the try ended."""

from __future__ import annotations

import re
import signal
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Iterator

from airflow_meta_plugin.diagnose.failed.logs import tracebacks
from airflow_meta_plugin.diagnose.failed.logs.endings import Ending, EndingKind, ErrorCause, TaskError
from airflow_meta_plugin.diagnose.failed.logs.marks import Mark, is_routine, mark_of
from airflow_meta_plugin.diagnose.failed.logs.masking import Masker, shortened
from airflow_meta_plugin.diagnose.failed.logs.output import command_output, telling_lines
from airflow_meta_plugin.diagnose.failed.logs.records import Record, latest_first
from airflow_meta_plugin.diagnose.failed.logs.tracebacks import Raised
from airflow_meta_plugin.sources.logs.tails import Tail

MESSAGE_CHARACTERS = 1000
LINE_CHARACTERS = 300
MOST_CAUSES = 6
EXCERPT_LINES = 6
# How far to look before an exception for what provoked it, unless it is Airflow's own answer to a signal.
_RECORDS_BEFORE_AN_EXCEPTION = 6
_RECORDS_OF_OUTPUT = 500

_END_OF_REPEATED_MESSAGE = re.compile(r"; \d{1,10}\)$\n?", re.MULTILINE)
_COMMAND_EXIT = re.compile(
    r"(?:non-zero exit (?:code|status) |exit status = |SystemExit\(|died with <Signals\.)(-?\d{1,3}|SIG[A-Z]+)"
)
_ABOUT_AN_EXIT = ("Bash command failed", "SSH operator error", "Task failed due to SystemExit")
_PROCESS_EXIT = re.compile(r"(?:return code (?:Negsignal\.)?|SystemExit\(|Received )(-?\d{1,3}\b|SIG[A-Z]{1,8})")
_SENSOR_LIMIT = re.compile(r"the specified timeout of (\d{1,12}(?:\.\d{1,9})?)")
_NEW_STATE = re.compile(r"externally set to ([a-z_]{1,30})\.")
# Airflow's own codes: success, the task's or its runner's exception, and a deferral.
_USUAL_EXIT_CODES = (0, 1, 2, 100)
_SIGNALS = {each.value: each.name for each in signal.Signals}


@dataclass
class _Decisive:
    """The first mark of the latest start. Later ones are its effects, such as a kill during a slow callback."""

    # The records that were not looked at, the latest first.
    earlier: Iterator[Record]
    mark: Mark | None = None
    record: Record | None = None
    # The records between it and `earlier`, the latest first.
    before: list[Record] = field(default_factory=list)
    repeated: Record | None = None
    is_last_record: bool = False


def parse(tail: Tail, dag_file: str | None, mask: Masker) -> Ending:
    found = _decisive(latest_first(tail))
    if found.record is None:
        return Ending(EndingKind.UNKNOWN, excerpt=_excerpt(found.before, "", mask))
    if found.mark in (Mark.EXCEPTION, Mark.EXCEPTION_AGAIN):
        return _from_exception(_raised(found, found.record), found, dag_file, mask)
    ending = _from_mark(found.mark, found.record)
    return replace(ending, excerpt=_excerpt(found.before, found.record.message.strip().partition("\n")[0], mask))


def _decisive(records: Iterator[Record]) -> _Decisive:
    found, seen, enough = _Decisive(earlier=records), set(), None
    for position, record in enumerate(records):
        mark = mark_of(record)
        if mark is Mark.START or (mark in seen and mark in (Mark.EXCEPTION, Mark.PROCESS_EXIT)):
            found.earlier = iter(())
            break
        if mark is None:
            found.before.append(record)
            if len(found.before) == enough:
                break
            continue
        seen.add(mark)
        found.mark, found.record, found.before, found.is_last_record = mark, record, [], position == 0
        if mark is Mark.EXCEPTION_AGAIN:
            found.repeated = record
        provoked = "Task received SIGTERM signal" in record.message or Mark.STOPPED in seen
        enough = _RECORDS_BEFORE_AN_EXCEPTION if mark is Mark.EXCEPTION and not provoked else None
    return found


def _raised(found: _Decisive, record: Record) -> list[Raised]:
    if record.fields is not None:
        return tracebacks.from_json(record.fields.get("error_detail"))
    # Airflow always logs more, so this traceback may be cut off at one of its causes.
    if found.is_last_record:
        return []
    message, *traceback = _END_OF_REPEATED_MESSAGE.split(found.repeated.message if found.repeated else "", 1)
    text = "".join(traceback) if record is found.repeated else record.message.partition("\n")[2]
    return tracebacks.from_text(text, tracebacks.links_in(message) if traceback else 0)


def _from_exception(chain: list[Raised], found: _Decisive, dag_file: str | None, mask: Masker) -> Ending:
    if not chain:
        return Ending(EndingKind.UNKNOWN, excerpt=_excerpt(found.before, "", mask))
    last, kind = chain[0], _kind_of(chain[0])
    if kind is EndingKind.TRIGGER_FAILED:
        report = next((each.message for each in found.before if each.message.startswith("Trigger failed:\n")), "")
        chain = [last, *tracebacks.from_text(report.partition("\n")[2])]
    error = _error(chain, dag_file, mask)
    last_line = f"{error.type}: {error.message}".partition("\n")[0] if error.message else error.type
    if kind is EndingKind.EXIT_CODE and (code := _COMMAND_EXIT.search(last.message)):
        output = _lines(command_output([*found.before, *islice(found.earlier, _RECORDS_OF_OUTPUT)]), mask)
        excerpt = (*output[1 - EXCERPT_LINES :], shortened(last_line, LINE_CHARACTERS))
        return replace(_from_exit(code[1]), error=error, output=tuple(telling_lines(output)), excerpt=excerpt)
    limit = _SENSOR_LIMIT.search(last.message) if kind is EndingKind.SENSOR_TIMEOUT else None
    excerpt = (*_excerpt(found.before, "", mask)[1 - EXCERPT_LINES :], shortened(last_line, LINE_CHARACTERS))
    return Ending(kind, error, limit_seconds=float(limit[1]) if limit else None, excerpt=excerpt)


def _kind_of(raised: Raised) -> EndingKind:
    name, message = raised.type, raised.message
    if name == "AirflowSensorTimeout":
        return EndingKind.SENSOR_TIMEOUT
    if name in ("AirflowTaskTimeout", "TaskDeferralTimeout"):
        return EndingKind.EXECUTION_TIMEOUT
    # A sensor raises these again as an AirflowException.
    if name in ("TaskDeferralError", "AirflowException") and message == "Trigger/execution timeout":
        return EndingKind.EXECUTION_TIMEOUT
    if name == "TaskDeferralError" or (name, message) == ("AirflowException", "Trigger failure"):
        return EndingKind.TRIGGER_FAILED
    from_operator = name == "AirflowException" and message.startswith(_ABOUT_AN_EXIT)
    if (from_operator or name == "CalledProcessError") and _COMMAND_EXIT.search(message):
        return EndingKind.EXIT_CODE
    return EndingKind.EXCEPTION


def _error(chain: list[Raised], dag_file: str | None, mask: Masker) -> TaskError:
    last, *causes = chain
    # The root is the last, and tells more than the links before it.
    del causes[MOST_CAUSES - 1 : -1]
    file, line = tracebacks.own_frame(chain, dag_file) or (None, None)
    return TaskError(
        mask(last.type, LINE_CHARACTERS),
        mask(last.message, MESSAGE_CHARACTERS),
        file and mask(file, LINE_CHARACTERS),
        line,
        tuple(ErrorCause(mask(each.type, LINE_CHARACTERS), mask(each.message, LINE_CHARACTERS)) for each in causes),
    )


def _from_mark(mark: Mark | None, record: Record) -> Ending:
    fields = record.fields or {}
    if mark is Mark.RUN_TIMEOUT:
        return Ending(EndingKind.RUN_TIMEOUT)
    if mark is Mark.NOT_LOADED:
        return Ending(EndingKind.NEVER_STARTED)
    if mark is Mark.STOPPED:
        detail = fields.get("detail")
        text = f"externally set to {detail.get('current_state')}." if isinstance(detail, dict) else record.message
        state = _NEW_STATE.search(text)
        return Ending(EndingKind.STOPPED, new_state=state[1] if state else None)
    number = fields.get("signal", fields.get("exit_code"))
    stated = _PROCESS_EXIT.search(f"return code {number}" if isinstance(number, int) else record.message)
    if stated is None:
        return Ending(EndingKind.UNKNOWN)
    ending = _from_exit(stated[1])
    return Ending(EndingKind.UNKNOWN) if mark is Mark.PROCESS_EXIT and ending.exit_code in _USUAL_EXIT_CODES else ending


def _from_exit(code: str) -> Ending:
    """Python gives a process that a signal ended the negative of its number."""
    if code.startswith("SIG"):
        return Ending(EndingKind.KILLED, signal=code if code in _SIGNALS.values() else None)
    if int(code) < 0:
        return Ending(EndingKind.KILLED, signal=_SIGNALS.get(-int(code)))
    return Ending(EndingKind.EXIT_CODE, exit_code=int(code))


def _excerpt(before: list[Record], last_line: str, mask: Masker) -> tuple[str, ...]:
    """What the task logged last."""
    own = [record.message for record in before[: 3 * EXCERPT_LINES] if not is_routine(record)]
    return tuple(_lines("\n".join([*reversed(own), last_line]), mask)[-EXCERPT_LINES:])


def _lines(text: str, mask: Masker) -> list[str]:
    """Masked as one text, since a secret can span lines."""
    return [shortened(line, LINE_CHARACTERS) for line in mask(text).split("\n") if line.strip()] if text else []
