"""What a check answers."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Iterable, Sequence

from airflow_meta_plugin.core.errors import NotPermitted
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.refs import Ref

OK, WARN, FAIL, UNKNOWN, NOT_APPLICABLE = "ok", "warn", "fail", "unknown", "not_applicable"
# The gravest first.
STATUSES = (FAIL, UNKNOWN, WARN, OK, NOT_APPLICABLE)
NEEDS_ATTENTION = (FAIL, UNKNOWN, WARN)
# Only in a browser's first view: the page's script has yet to fetch it.
PENDING = "pending"


@dataclass(frozen=True)
class Finding:
    """One thing that was looked at. With the status `ok` it is a figure for context."""

    status: str
    subject: Ref | None
    summary: Message


@dataclass(frozen=True)
class FixStep:
    """A command or a statement for a person to run."""

    text: Message
    code: Code
    # The page of Airflow that does the same, below Airflow's base URL.
    link: str | None = None


@dataclass(frozen=True)
class Gauge:
    name: str
    meaning: str
    # Its values must come from a fixed set: never a DAG, task or pool.
    label: str

    def at(self, label_value: str, value: float) -> Measure:
        return Measure(self.name, {self.label: label_value}, value)


@dataclass(frozen=True)
class Measure:
    name: str
    labels: dict[str, str]
    value: float


@dataclass(frozen=True)
class CheckOutcome:
    status: str
    summary: Message
    findings: Sequence[Finding] = ()
    advice: Message | None = None
    steps: Sequence[FixStep] = ()
    measures: Sequence[Measure] = ()
    # How many offend, where `findings` holds only the first of them.
    count: int | None = None
    # The code of the error that kept it from seeing all.
    error: str | None = None


@dataclass(frozen=True)
class CheckResult:
    name: str
    title: Message
    topic: Message
    rule: Message
    # The keys of its settings.
    settings: list[Code]
    status: str
    summary: Message
    findings: list[Finding] = field(default_factory=list)
    # The findings that are not `ok`, on all pages.
    count: int = 0
    truncated: bool = False
    # `advice` and `steps` as one text.
    fix: Message | None = None
    advice: Message | None = None
    steps: list[FixStep] = field(default_factory=list)
    # What was left out of the judgement.
    notes: list[Message] = field(default_factory=list)
    measures: list[Measure] = field(default_factory=list)
    # The code of the error that kept it from running.
    error: str | None = None

    @property
    def shown_status(self) -> str:
        """To a reader, `unknown` suggests a fault, which a missing permission is not."""
        return NotPermitted.code if self.error == NotPermitted.code else self.status


@dataclass(frozen=True)
class CheckList:
    checks: list[CheckResult]
    now: datetime
    limit: int
    offset: int
    truncated: bool


def gravest(findings: Iterable[Finding]) -> str:
    return min((finding.status for finding in findings), key=STATUSES.index, default=OK)


def offending(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.status != OK]


def task_ref(row: Any) -> Ref:
    return Ref.task(row.dag_id, row.run_id, row.task_id, row.map_index)
