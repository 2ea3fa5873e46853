"""What a run's lineage holds."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Sequence

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.refs import Ref, RunRef
from airflow_meta_plugin.diagnose.failed.results import Failure
from airflow_meta_plugin.lineage.chart.shapes import Chart
from airflow_meta_plugin.lineage.comparison.changes import Comparison
from airflow_meta_plugin.lineage.graph.nodes import RunGraph
from airflow_meta_plugin.lineage.related import Related


@dataclass(frozen=True)
class RunFacts:
    dag_id: str
    run_id: str
    state: str | None
    run_type: str
    logical_date: datetime | None
    queued_at: datetime | None
    start: datetime | None
    end: datetime | None
    clear_number: int | None

    @property
    def ref(self) -> RunRef:
        return Ref.run(self.dag_id, self.run_id)


@dataclass(frozen=True)
class Attempt:
    # None if the remaining records do not tell.
    try_number: int | None
    state: str
    start: datetime | None
    end: datetime | None
    duration: float | None
    hostname: str | None
    source: str
    # Every table that records this attempt.
    sources: list[str]
    failure: Failure | None = None

    @property
    def name(self) -> Message:
        return Message("Try {number}", number=self.try_number) if self.try_number else Message("A try")


@dataclass(frozen=True)
class Reschedule:
    try_number: int
    start: datetime
    end: datetime
    reschedule_date: datetime


@dataclass(frozen=True)
class Reschedules:
    count: int
    # The latest ones, oldest first.
    items: list[Reschedule]
    truncated: bool

    def last_pokes(self, attempts: Sequence[Attempt]) -> list[datetime]:
        """When each try's last poke ended. That poke is not rescheduled, so it leaves no row."""
        due: dict[int | None, datetime] = {poke.try_number: poke.reschedule_date for poke in self.items}
        ended = ((each.end, due.get(each.try_number)) for each in attempts)
        # A try that was marked or cleared in its sleep never poked again.
        return [end for end, woke in ended if end and woke and end >= woke]


@dataclass(frozen=True)
class XCom:
    key: str
    bytes: int
    timestamp: datetime


@dataclass(frozen=True)
class Event:
    time: datetime
    event: str
    owner: str | None
    # What a person asked for; None for an event of the task or the scheduler.
    action: Message | None = None


@dataclass(frozen=True)
class Moment:
    time: datetime
    # attempt, reschedule, xcom, action or event.
    kind: str
    text: Message
    source: str
    state: str | None = None


@dataclass(frozen=True)
class TaskLineage:
    task_id: str
    map_index: int
    state: str | None
    operator: str | None
    queued_at: datetime | None
    upstream: Sequence[str]
    downstream: Sequence[str]
    attempts: list[Attempt]
    reschedules: Reschedules
    xcoms: list[XCom]
    events: list[Event]
    rendered_fields: list[str]
    # How many indexes this task has, if it is mapped; and how many items it offers to tasks that map over it.
    mapping_length: int | None
    produces_length: int | None
    timeline: list[Moment]
    gaps: list[Message]

    @property
    def pokes(self) -> int:
        """Of a sensor in reschedule mode."""
        return self.reschedules.count + len(self.reschedules.last_pokes(self.attempts))

    @property
    def failures(self) -> list[Failure]:
        return [each.failure for each in self.attempts if each.failure]

    @property
    def may_have_a_log(self) -> bool:
        return any(each.failure.log_path if each.failure else each.start for each in self.attempts)


@dataclass(frozen=True)
class TaskSummary:
    """All indexes of one task."""

    task_id: str
    # Only the first few, if the run is folded.
    upstream: Sequence[str]
    upstream_count: int
    mapping_length: int | None
    # Failures first; "none" stands for no state.
    states: dict[str, int]


@dataclass(frozen=True)
class Lineage:
    subject: Ref
    run: RunFacts
    summary: list[TaskSummary]
    # How many tasks of a very large run are missing from `summary`, `chart` and `graph.tasks`. `tasks` pages all.
    folded: int
    tasks: list[TaskLineage]
    # The same on every page. None for one task, and where the DAG's structure is unknown.
    graph: RunGraph | None
    chart: Chart
    # None if the DAG has no other successful run.
    comparison: Comparison | None
    related: list[Related]
    # Requests that concern the run, or do not name their tasks.
    events: list[Event]
    # What Airflow deleted or never recorded, and what could not be read.
    gaps: list[Message]
    # The sections that could not be read. Their fields are empty, although rows may exist.
    omitted: list[str]
    total: int
    limit: int
    offset: int
    truncated: bool
