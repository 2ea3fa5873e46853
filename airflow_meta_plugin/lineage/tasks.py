"""One task instance's lineage, from the records of its page."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Iterator

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.payloads.rendered import rendered_field_names
from airflow_meta_plugin.db.recency import logged_since_creation
from airflow_meta_plugin.db.records import numbers_each_poke
from airflow_meta_plugin.db.release.installed import BEHAVIOUR
from airflow_meta_plugin.lineage import gaps, records
from airflow_meta_plugin.lineage.attempts import TryRecords, merge_attempts, tries_started
from airflow_meta_plugin.lineage.pokes import Pokes, load_pokes
from airflow_meta_plugin.lineage.records import Selection
from airflow_meta_plugin.lineage.requests import task_requests
from airflow_meta_plugin.lineage.results import Event, Reschedules, TaskKey, TaskLineage, XCom
from airflow_meta_plugin.lineage.sections import Sections
from airflow_meta_plugin.lineage.timeline import timeline
from airflow_meta_plugin.model.actions import Action, actions_on_run
from airflow_meta_plugin.model.structure import DagStructure

_MAX_XCOMS = 1000


@dataclass(frozen=True)
class PageRecords:
    page: Selection
    instances: dict[TaskKey, Any]
    history: dict[TaskKey, list[Any]]
    failures: dict[TaskKey, list[Any]]
    pokes: dict[TaskKey, Pokes]
    xcoms: dict[TaskKey, list[Any]]
    events: dict[TaskKey, list[Any]]
    actions: list[Action]
    requests: dict[TaskKey, list[Event]]
    rendered_fields: dict[TaskKey, list[str] | None]
    map_lengths: dict[TaskKey, int]
    numbers_each_poke: bool


def read_records(sections: Sections, page: Selection, structure: DagStructure | None) -> PageRecords:
    run = page.run

    def earlier_tries(reader: Reader) -> tuple[dict[TaskKey, list[Any]], dict[TaskKey, list[Any]]]:
        return records.load_history(reader, page), records.load_failures(reader, page)

    def event_log(reader: Reader) -> tuple[dict[TaskKey, list[Any]], list[Action]]:
        recent = logged_since_creation(reader, run.dag_id, run.run_id)
        actions = actions_on_run(reader, run.dag_id, run.run_id, run.logical_date, run.end, recent)
        return records.load_events(reader, page, recent), actions

    def section(name: str, kind: Resource, load: Any) -> dict[TaskKey, Any]:
        return sections.read(name, kind, lambda reader: load(reader, page)) or {}

    with sections.reads.part() as reader:
        instances, each_poke = records.load_instances(reader, page), numbers_each_poke(reader)
    history, failures = sections.read("attempts", Resource.TASKS, earlier_tries) or ({}, {})
    events, actions = sections.read("events", Resource.EVENTS, event_log) or ({}, [])
    return PageRecords(
        page=page,
        instances=instances,
        history=history,
        failures=failures,
        pokes=section("reschedules", Resource.RESCHEDULES, load_pokes),
        xcoms=section("xcoms", Resource.XCOMS, records.load_xcoms),
        events=events,
        actions=actions,
        requests=task_requests(actions, page.tasks, structure),
        rendered_fields=section("rendered_fields", Resource.TASKS, _load_field_names),
        map_lengths=section("produces_length", Resource.TASKS, records.load_map_lengths),
        numbers_each_poke=each_poke,
    )


def _load_field_names(reader: Reader, page: Selection) -> dict[TaskKey, list[str] | None]:
    return rendered_field_names(reader, page.run.dag_id, page.run.run_id, page.tasks)


def task_lineage(key: TaskKey, read: PageRecords, structure: DagStructure | None, length: int | None) -> TaskLineage:
    instance, logged = read.instances[key], read.events.get(key, [])
    # With pokes left unread, the first `running` event that was read is not the start of its try.
    all_starts_read = all(
        row.total <= read.page.per_task and not read.page.skip_latest for row in logged if row.routine
    )
    usable = [row for row in logged if all_starts_read or not row.routine]
    pokes = read.pokes.get(key) or Pokes()
    tries = TryRecords(instance, read.history.get(key, []), read.failures.get(key, []), usable, pokes.first_by_try)
    attempts = merge_attempts(tries, BEHAVIOUR)
    reschedules = Reschedules(pokes.count, pokes.listed, read.page.skip_latest + len(pokes.listed) < pokes.count)
    xcoms = [XCom(row.key, row.bytes, row.timestamp) for row in read.xcoms.get(key, [])[-_MAX_XCOMS:]]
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
        timeline=timeline(attempts, reschedules.items, xcoms, events),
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


def neighbours(task_id: str, structure: DagStructure | None) -> tuple[list[str], list[str]]:
    task = structure.tasks.get(task_id) if structure else None
    return (list(task.upstream), list(task.downstream)) if task else ([], [])
