"""The records in which Airflow itself says that a try is ending. What the task printed is never one."""

from __future__ import annotations

import enum
import re

from airflow_meta_plugin.diagnose.failed.logs.records import Record


class Mark(enum.Enum):
    """The value matches the start of the record's message."""

    # A log goes on after a deferral or a poke, and when a try number is used again.
    START = r"Starting attempt \d|Resuming after deferral|::group::Pre (?:task execution|Execute)|DAG bundles loaded"
    EXCEPTION = r"Task failed with exception"
    # Airflow 2's task runner repeats the exception, after the callbacks.
    EXCEPTION_AGAIN = r"Failed to execute job \d"
    PROCESS_EXIT = r"Task exited with return code |Process exited abnormally"
    SYSTEM_EXIT = r"Task failed due to SystemExit\(|Task exited$"
    SIGNAL = r"Received SIGTERM|Process terminated by signal|\s\*{1,60} Received SIGSEGV"
    STOPPED = r"State of this instance has been externally set to |Server indicated the task should|Task killed!"
    RUN_TIMEOUT = r"DagRun timed out after "
    NOT_LOADED = r"Dag not found during start up|Task not found in Dag during start up"


_MARKS = re.compile("|".join(f"(?P<{mark.name}>{mark.value})" for mark in Mark))
_AIRFLOW = frozenset(
    {
        *("taskinstance.py", "local_task_job.py", "local_task_job_runner.py", "standard_task_runner.py"),
        *("task", "processor", "supervisor", "airflow.dag_processing.bundles.manager.DagBundlesManager"),
        # A log format that names no source.
        "",
    }
)
_ROUTINE_SOURCES = _AIRFLOW - {""} | {"task_command.py", "py.warnings", "warnings.py", "job.py"}
_ROUTINE_MESSAGE = re.compile(
    r"Tmp dir root|Running command: |Output:$|Filling up the DagBag|Task instance in "
    r"|\S{1,300}:\d{1,6} \w{0,40}Warning: "
)


def mark_of(record: Record) -> Mark | None:
    match = record.source in _AIRFLOW and _MARKS.match(record.message)
    return Mark[match.lastgroup or ""] if match else None


def is_routine(record: Record) -> bool:
    """Whether Airflow logs it around any task, so that it tells nothing about this one."""
    return record.source in _ROUTINE_SOURCES or bool(_ROUTINE_MESSAGE.match(record.message))
