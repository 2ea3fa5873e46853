"""One task instance's records in the order they happened, each with the table that it comes from."""

from __future__ import annotations

from datetime import timedelta
from typing import Iterator

from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.units import Bytes
from airflow_meta_plugin.lineage.results import Attempt, Event, Moment, Reschedules, XCom
from airflow_meta_plugin.lineage.tasks.attempts import ENDING_EVENTS

# These events would only repeat the attempts and reschedules.
_TOLD_ELSEWHERE = ("running", "up_for_reschedule", *ENDING_EVENTS)


def timeline(attempts: list[Attempt], reschedules: Reschedules, xcoms: list[XCom], events: list[Event]) -> list[Moment]:
    moments = [moment for attempt in attempts for moment in _start_and_end(attempt)]
    for end in reschedules.last_pokes(attempts):
        moments.insert(0, Moment(end, "reschedule", Message("Last poke of this try."), "task_instance"))
    for poke in reschedules.items:
        text = Message("Condition not met; next poke at {time}.", time=poke.reschedule_date)
        moments.append(Moment(poke.end, "reschedule", text, "task_reschedule", "up_for_reschedule"))
    for xcom in xcoms:
        text = Message("Pushed XCom {key}, {size}.", key=Code(xcom.key), size=Bytes(xcom.bytes))
        moments.append(Moment(xcom.timestamp, "xcom", text, "xcom"))
    for event in events:
        if event.action:
            moments.append(Moment(event.time, "action", event.action, "log"))
        elif event.event not in _TOLD_ELSEWHERE:
            moments.append(Moment(event.time, "event", Message("Event {event}.", event=Code(event.event)), "log"))
    return sorted(moments, key=lambda moment: moment.time)


def _start_and_end(attempt: Attempt) -> Iterator[Moment]:
    name = attempt.name
    if attempt.start:
        text = (
            Message("{name} started on {host}.", name=name, host=Code(attempt.hostname))
            if attempt.hostname
            else Message("{name} started.", name=name)
        )
        yield Moment(attempt.start, "attempt", text, attempt.source, "running")
    if attempt.end:
        state = Code(attempt.state)
        text = (
            Message("{name} ended as {state}, with no record that it started.", name=name, state=state)
            if attempt.duration is None
            else Message(
                "{name} ended as {state} after {time}.",
                name=name,
                state=state,
                time=timedelta(seconds=attempt.duration),
            )
        )
        yield Moment(attempt.end, "attempt", text, attempt.source, attempt.state)
