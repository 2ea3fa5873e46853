"""What an answer says about a failed try, and about a group of them."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from datetime import datetime
from typing import Sequence

from airflow_meta_plugin.core.messages import Code, Message, sentences
from airflow_meta_plugin.core.refs import TaskRef
from airflow_meta_plugin.diagnose.advice.plan import Plan
from airflow_meta_plugin.diagnose.failed.logs.endings import TaskError
from airflow_meta_plugin.model.failures.history import Pattern
from airflow_meta_plugin.sources.logs.tails import LogStatus


class Kind(enum.Enum):
    EXCEPTION = "exception"
    EXIT_CODE = "exit_code"
    KILLED = "killed"
    EXECUTION_TIMEOUT = "execution_timeout"
    SENSOR_TIMEOUT = "sensor_timeout"
    RUN_TIMEOUT = "run_timeout"
    HEARTBEAT_LOST = "heartbeat_lost"
    NEVER_STARTED = "never_started"
    MARKED_FAILED = "marked_failed"
    TRIGGER_FAILED = "trigger_failed"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Failure:
    kind: Kind
    subject: TaskRef
    try_number: int | None
    end: datetime | None
    summary: Message
    # The end of `summary`: what went wrong, without the task.
    cause: Message
    # The kind rests on times alone.
    inferred: bool
    advice: Message
    log: LogStatus
    # Airflow's page for the log, below its base URL. Only where the log is known to exist.
    log_path: str | None
    excerpt: Sequence[str]
    error: TaskError | None
    exit_code: int | None
    signal: str | None
    limit_seconds: float | None
    # None if the earlier runs could not be read.
    pattern: Pattern | None
    # For a recurring failure, when the first of the runs in a row failed.
    failing_since: datetime | None
    last_success: TaskRef | None
    code_changed: bool | None
    # The four above, in words.
    history: Message | None


@dataclass(frozen=True)
class FailureGroup:
    # Its latest unresolved try, or else its latest.
    failure: Failure
    # Failed tries.
    count: int
    # Task instances that are still failed, and have not passed in a later run.
    unresolved: int
    # Task instances, the unresolved first, and how many more there are.
    affected: list[TaskRef]
    more_affected: int
    dags: list[str]
    owners: list[str]
    first: datetime
    last: datetime
    # How many tries failed in each equal part of the period.
    chart: list[int]
    # Empty unless a task is unresolved. The overview leaves out the steps, which take statements of their own.
    plan: Plan
    # The plan as one text, and its commands alone.
    fix: Message = field(init=False)
    command: Code | None = field(init=False)

    def __post_init__(self) -> None:
        vars(self).update(fix=self.plan.fix, command=self.plan.command)

    @property
    def spread(self) -> Message:
        tries = Message.counted("{count} failed try", "{count} failed tries", self.count)
        return Message(
            "{tries} in {dags}.", tries=tries, dags=Message.counted("{count} DAG", "{count} DAGs", len(self.dags))
        )

    @property
    def size(self) -> Message:
        return sentences(self.spread, self.left_to_fix)

    @property
    def left_to_fix(self) -> Message:
        return Message.counted("{count} task unresolved", "{count} tasks unresolved", self.unresolved)


@dataclass(frozen=True)
class Failures:
    dag_id: str | None
    since: datetime
    until: datetime
    groups: list[FailureGroup]
    # Over all pages: groups, groups with an unresolved task, and failed tries.
    total: int
    unresolved_groups: int
    tries: int
    # What could not be read, or was left out.
    gaps: list[Message]
    # False if an unresolved failure may be missing.
    complete: bool
    limit: int
    offset: int
    truncated: bool

    @property
    def headline(self) -> Message:
        if not self.tries:
            return Message("No try has failed since {time}.", time=self.since)
        tries = Message.counted("{count} failed try", "{count} failed tries", self.tries)
        groups = Message.counted("{count} group", "{count} groups", self.total)
        counted = Message("{tries} since {time}, in {groups} by cause.", tries=tries, time=self.since, groups=groups)
        unresolved = Message.counted(
            "{count} group has unresolved tasks.", "{count} groups have unresolved tasks.", self.unresolved_groups
        )
        return sentences(counted, unresolved)
