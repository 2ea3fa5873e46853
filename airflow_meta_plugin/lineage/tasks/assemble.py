"""One task instance's lineage, from the records of its page."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable, Iterator, TypeVar

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.payloads.rendered import rendered_field_names
from airflow_meta_plugin.db.recency import log_id_before_creation
from airflow_meta_plugin.db.records import numbers_each_poke
from airflow_meta_plugin.db.release.installed import BEHAVIOUR
from airflow_meta_plugin.lineage import gaps
from airflow_meta_plugin.lineage.ordering import neighbours
from airflow_meta_plugin.lineage.results import Event, Reschedules, TaskLineage, XCom
from airflow_meta_plugin.lineage.rows import HistoryRow, InstanceDetails, LogRow, TaskFailRow, TaskKey
from airflow_meta_plugin.lineage.sections import Sections
from airflow_meta_plugin.lineage.tasks import records
from airflow_meta_plugin.lineage.tasks.attempts import TryRecords, merge_attempts, tries_started
from airflow_meta_plugin.lineage.tasks.pokes import Pokes, load_pokes
from airflow_meta_plugin.lineage.tasks.records import Selection
from airflow_meta_plugin.lineage.tasks.requests import task_requests
from airflow_meta_plugin.lineage.tasks.timeline import timeline
from airflow_meta_plugin.model.actions import Action, actions_on_run
from airflow_meta_plugin.model.structure import DagStructure
from airflow_meta_plugin.model.tries import FAILED, failed_without_starting

T = TypeVar("T")

_MAX_XCOMS = 1000


@dataclass(frozen=True)
class EarlierTries:
    history: dict[TaskKey, list[HistoryRow]]
    failures: dict[TaskKey, list[TaskFailRow]]
    failed_without_starting: set[TaskKey]


@dataclass(frozen=True)
class PageRecords:
    page: Selection
    instances: dict[TaskKey, InstanceDetails]
    earlier: EarlierTries
    pokes: dict[TaskKey, Pokes]
    xcoms: dict[TaskKey, list[XCom]]
    events: dict[TaskKey, list[LogRow]]
    # The run's events have higher ids than this.
    logged_after: int | None
    actions: list[Action]
    requests: dict[TaskKey, list[Event]]
    rendered_fields: dict[TaskKey, list[str] | None]
    map_lengths: dict[TaskKey, int]
    numbers_each_poke: bool


def read_records(sections: Sections, page: Selection, structure: DagStructure | None) -> PageRecords:
    run = page.run

    def earlier_tries(reader: Reader) -> EarlierTries:
        failed = {Ref.task(run.dag_id, run.run_id, *key): key for key, row in instances.items() if row.state in FAILED}
        unstarted = {failed[task] for task in failed_without_starting(reader, failed)}
        return EarlierTries(records.load_history(reader, page), records.load_failures(reader, page), unstarted)

    def event_log(reader: Reader) -> tuple[dict[TaskKey, list[LogRow]], list[Action], int | None]:
        logged_after = log_id_before_creation(reader, run.dag_id, run.run_id)
        everything = sections.request.viewer.scope(Resource.EVENTS).everything
        actions = actions_on_run(
            reader, run.dag_id, run.run_id, run.logical_date, run.end, logged_after, reads_every_event=everything
        )
        return records.load_events(reader, page, logged_after), actions, logged_after

    def section(name: str, load: Callable[[Reader, Selection], dict[TaskKey, T]]) -> dict[TaskKey, T]:
        return sections.read(name, lambda reader: load(reader, page)) or {}

    with sections.reads.part() as reader:
        instances, each_poke = records.load_instances(reader, page), numbers_each_poke(reader)
    earlier = sections.read("attempts", earlier_tries) or EarlierTries({}, {}, set())
    events, actions, logged_after = sections.read("events", event_log) or ({}, [], None)
    return PageRecords(
        page=page,
        instances=instances,
        earlier=earlier,
        pokes=section("reschedules", load_pokes),
        xcoms=section("xcoms", records.load_xcoms),
        events=events,
        logged_after=logged_after,
        actions=actions,
        requests=task_requests(actions, page.tasks, structure),
        rendered_fields=section("rendered_fields", _load_field_names),
        map_lengths=section("produces_length", records.load_map_lengths),
        numbers_each_poke=each_poke,
    )


def _load_field_names(reader: Reader, page: Selection) -> dict[TaskKey, list[str] | None]:
    return rendered_field_names(reader, page.run.dag_id, page.run.run_id, page.tasks)


def task_lineage(key: TaskKey, read: PageRecords, structure: DagStructure | None, length: int | None) -> TaskLineage:
    instance, logged = read.instances[key], read.events.get(key, [])
    # If some `running` events were not read, the first one that was is not the start of its try.
    all_starts_read = all(
        row.total <= read.page.per_task and not read.page.skip_latest for row in logged if row.routine
    )
    usable = [row for row in logged if all_starts_read or not row.routine]
    pokes = read.pokes.get(key) or Pokes()
    history, failures = read.earlier.history.get(key, []), read.earlier.failures.get(key, [])
    tries = TryRecords(
        instance, history, failures, usable, pokes.first_by_try, key in read.earlier.failed_without_starting
    )
    attempts = merge_attempts(tries, BEHAVIOUR)
    reschedules = Reschedules(pokes.count, pokes.listed, read.page.skip_latest + len(pokes.listed) < pokes.count)
    xcoms = read.xcoms.get(key, [])[-_MAX_XCOMS:]
    own_events = [Event(row.dttm, row.event, row.owner) for row in logged]
    events = sorted(own_events + read.requests[key], key=lambda event: event.time)
    upstream, downstream = neighbours(key[0], structure)
    pokes_counted = read.numbers_each_poke and reschedules.count > 0
    missing = gaps.missing_tries(attempts, tries_started(tries, BEHAVIOUR), pokes_counted=pokes_counted)
    return TaskLineage(
        task_id=key[0],
        map_index=key[1],
        state=instance.state,
        operator=instance.operator,
        queued_at=instance.queued_dttm,
        upstream=upstream,
        downstream=downstream,
        attempts=attempts,
        reschedules=reschedules,
        xcoms=xcoms,
        events=events,
        rendered_fields=read.rendered_fields.get(key) or [],
        mapping_length=length,
        produces_length=read.map_lengths.get(key),
        timeline=timeline(attempts, reschedules, xcoms, events),
        gaps=[*missing, *_unlisted(key, read, reschedules)],
    )


def _unlisted(key: TaskKey, read: PageRecords, reschedules: Reschedules) -> Iterator[Message]:
    logged, xcom_count = read.events.get(key, []), len(read.xcoms.get(key, []))
    event_count = sum({(row.routine, row.ending): row.total for row in logged}.values())
    yield from gaps.cut_short(Message("reschedules"), len(reschedules.items), reschedules.count)
    yield from gaps.cut_short(Message("events"), len(logged), event_count)
    yield from gaps.cut_short(Message("XComs"), min(xcom_count, _MAX_XCOMS), xcom_count)
    if read.rendered_fields.get(key, []) is None:
        yield Message("Its rendered fields are too large to read their names.")
