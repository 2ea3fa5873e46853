"""What the answers about time hold."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import NamedTuple, Sequence

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.refs import DagRef, Ref, RunRef
from airflow_meta_plugin.diagnose.late.path.spans import Kind
from airflow_meta_plugin.diagnose.redaction import Reason


@dataclass(frozen=True, eq=False)
class Part:
    kind: Kind
    # The task, or the run for its own time. None for the sum of many small parts, which has no start and no end.
    subject: Ref | None
    start: datetime | None
    end: datetime | None
    seconds: float
    usual_seconds: float | None
    inferred: bool
    # What the time went on, such as "waiting for pool `wh`, held by `exports`".
    summary: Message
    # Who held the pool or limit; or what was waited for in other DAGs, the nearest first.
    culprits: Sequence[Ref] = ()
    pool: Ref | None = None
    # The name of the setting, such as `max_active_tasks`.
    limit: str | None = None
    # The other DAG's run, up to what was waited for.
    upstream: Timing | None = None

    @property
    def extra_seconds(self) -> float:
        return self.seconds - (self.usual_seconds or 0)


@dataclass(frozen=True)
class ExpectedEnd:
    earliest: datetime
    latest: datetime


@dataclass(frozen=True)
class Timing:
    run: RunRef
    state: str | None
    logical_date: datetime | None
    summary: Message
    # None only if the run's row has no usable dates.
    due: datetime | None
    # None while the run is live. `seconds` then counts up to now.
    end: datetime | None
    seconds: float
    # None with too little history.
    usual_seconds: float | None
    runs_compared: int
    late: bool
    # In the order of time.
    parts: list[Part]
    # The places in `parts` of those that the summary names, the largest first.
    causes: list[int]
    # For a live run: when it will end, or else what somebody must act on; and either in words.
    expected_end: ExpectedEnd | None = None
    blocked_by: Reason | None = None
    forecast: Message | None = None
    gaps: Sequence[Message] = ()

    @property
    def steps(self) -> list[PathStep]:
        """The parts by task, each placed in this run and in a run of the usual parts."""
        found: list[PathStep] = []
        for subject, own in groupby(self.parts, lambda part: part.subject):
            parts, last = list(own), found[-1] if found else None
            start = (parts[0].start - self.due).total_seconds() if parts[0].start and self.due else None
            usual_start = last.usual_start + (last.usual_seconds or 0) if last else 0
            found.append(PathStep(subject, parts, start, *sums(parts), usual_start))
        return found

    @property
    def named_parts(self) -> list[Part]:
        return [self.parts[place] for place in self.causes]

    @property
    def totals(self) -> list[Total]:
        by_kind = ((kind, [part for part in self.parts if part.kind is kind]) for kind in Kind)
        return [Total(kind, *sums(parts)) for kind, parts in by_kind if parts]


class PathStep(NamedTuple):
    subject: Ref | None
    parts: list[Part]
    # In seconds from when the run was due, as `usual_start` is.
    start: float | None
    seconds: float
    usual_seconds: float | None
    usual_start: float


class Total(NamedTuple):
    kind: Kind
    seconds: float
    usual_seconds: float | None


def sums(parts: list[Part]) -> tuple[float, float | None]:
    usual = [part.usual_seconds for part in parts if part.usual_seconds is not None]
    return sum(part.seconds for part in parts), sum(usual) if usual else None


@dataclass(frozen=True)
class RecentRun:
    run: RunRef
    state: str | None
    due: datetime
    end: datetime | None
    seconds: float
    usual_seconds: float | None
    late: bool
    # The largest part of the delay, for the latest of the late runs.
    cause: Part | None


@dataclass(frozen=True)
class CommonCause:
    kind: Kind
    summary: Message
    # The late runs in which it was the largest part of the delay, and how much it added to them in all.
    runs: list[RunRef]
    seconds: float


@dataclass(frozen=True)
class DagTiming:
    dag: DagRef
    summary: Message
    usual_seconds: float | None
    # Newest first.
    runs: list[RecentRun]
    # The most frequent first.
    causes: list[CommonCause]
    # Its oldest live run.
    live: Timing | None
    expected_end: ExpectedEnd | None
    gaps: list[Message]


@dataclass(frozen=True)
class LateRun:
    run: RunRef
    state: str | None
    summary: Message
    due: datetime
    usual_end: datetime
    # How far it is past its usual end; 0 if only a limit is in danger.
    behind_seconds: float
    # `sla`, `deadline` or `dagrun_timeout`, if it has passed one or will; and when that is.
    limit: str | None
    limit_time: datetime | None


@dataclass(frozen=True)
class LateRuns:
    summary: Message
    late: list[LateRun]
    more_late: int
    # What was not judged.
    notes: list[Message]
    # What could not be read.
    gaps: list[Message]
