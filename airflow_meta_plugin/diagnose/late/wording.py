"""The sentences about where time went."""

from __future__ import annotations

from datetime import timedelta
from typing import Sequence

from airflow_meta_plugin.core.messages import Code, Message, sentences
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.diagnose.late.path.spans import Kind, Span
from airflow_meta_plugin.diagnose.late.results import Part, Timing
from airflow_meta_plugin.model.durations import FEWEST_SUCCESSES
from airflow_meta_plugin.model.facts.rows import Run

TOO_LITTLE_HISTORY = Message(
    "The usual duration is not known yet: {count} earlier successful runs are needed.",
    count=FEWEST_SUCCESSES,
)
_HOLDERS_NAMED = 3


def spent_on(run: Run, span: Span, limit: Ref | str | None, culprits: Sequence[Ref]) -> Message:
    """Follows a length of time. `limit` and `culprits` are the span's, as the viewer may see them."""
    if span.of is None:
        if span.kind is Kind.RUN_WAIT and isinstance(limit, str):
            return Message("waiting to start, behind {runs} (`max_active_runs`)", runs=_first(list(culprits)))
        if span.kind is Kind.RUN_WAIT and run.queued_at and span.start + span.length / 2 < run.queued_at <= span.end:
            return Message("until the scheduler created the run")
        return {
            Kind.RUN_WAIT: Message("waiting for the run to start"),
            Kind.SCHEDULING: Message("waiting for the scheduler"),
            Kind.PERSON_WAIT: Message("until somebody cleared the run"),
        }.get(span.kind, Message("that the database does not account for"))
    task = span.of.task.ref
    if span.kind is Kind.SLOT_WAIT:
        wait = _for_a_slot(task, limit, culprits)
        return Message("{wait} (a guess: at today's size, the pool had room)", wait=wait) if span.had_room else wait
    if span.kind is Kind.RETRIES:
        failures = sum(each.has_failed and each.end is not None for each in span.of.tries)
        return Message.counted("in a failed try of {task}", "in {count} failed tries of {task}", failures, task=task)
    if span.kind is Kind.SENSOR_WAIT:
        if span.overslept:
            return Message("in {task}, after what it waited for had ended", task=task)
        if culprits:
            return Message("in {task}, waiting for {other}", task=task, other=_in_dag(culprits[0]))
        is_sensor = (span.of.structure and span.of.structure.is_sensor) or span.of.tries[-1].first_poke
        return Message("in the sensor {task}", task=task) if is_sensor else Message("with {task} deferred", task=task)
    if span.kind is Kind.PERSON_WAIT and span.start >= span.of.began and span.end <= span.of.end:
        return Message("waiting for a person to answer {task}", task=task)
    return {
        Kind.SCHEDULING: Message("waiting for the scheduler to pick up {task}", task=task),
        Kind.QUEUE_WAIT: Message("waiting for a worker to start {task}", task=task),
        Kind.RUNNING: Message("running {task}", task=task),
        Kind.PERSON_WAIT: Message("until somebody cleared {task}", task=task),
    }.get(span.kind, Message("at {task} that the database does not account for", task=task))


def _for_a_slot(task: Ref, limit: Ref | str | None, holders: Sequence[Ref]) -> Message:
    if limit is None:
        return Message("with {task} waiting for a pool or limit", task=task)
    if isinstance(limit, str):
        what = Message("waiting for {limit}", limit=Code(limit))
    elif limit.kind == "hidden":
        what = Message("waiting for a pool")
    else:
        what = Message("waiting for pool {pool}", pool=limit)
    named: dict[object, Ref] = {}
    for each in holders:
        # Another DAG is named once, and so is each task of its own.
        shown = Ref.dag(each.dag_id) if each.dag_id and each.dag_id != task.dag_id else each
        named.setdefault((shown.dag_id, shown.task_id), shown)
    return Message("{what}, held by {holders}", what=what, holders=_first(list(named.values()))) if named else what


def _first(refs: list[Ref]) -> list[object]:
    more = len(refs[_HOLDERS_NAMED:])
    return [*refs[:_HOLDERS_NAMED], *([Message("{count} more", count=more)] if more else [])]


def _in_dag(ref: Ref) -> object:
    if ref.dag_id is None:
        return ref
    dag = Ref.dag(ref.dag_id)
    return Message("{task} of {dag}", task=ref, dag=dag) if ref.task_id else dag


def without_usual(length: timedelta, causes: Sequence[Part], *, is_live: bool) -> Message:
    took = (
        Message("{time} since it was due", time=length)
        if is_live
        else Message("Ended {time} after it was due", time=length)
    )
    spent = _listed([_amount(each, each.seconds) for each in causes])
    opening = (
        Message("{verdict}: {causes}.", verdict=took, causes=spent) if spent else Message("{verdict}.", verdict=took)
    )
    return sentences(opening, TOO_LITTLE_HISTORY)


def not_late(length: timedelta, usual: timedelta, *, is_live: bool, has_failed: bool) -> Message:
    times = {"time": length, "usual": usual}
    if is_live:
        return Message("Not late so far: it was due {time} ago, and usually ends after {usual}.", **times)
    if has_failed:
        return Message("It failed {time} after it was due. A run that succeeds usually ends after {usual}.", **times)
    return Message("Not late: it ended {time} after it was due, and usually does after {usual}.", **times)


def late(delay: timedelta, causes: Sequence[Part], *, is_live: bool) -> Message:
    if is_live:
        return _because(Message("Already {time} later than usual", time=delay), causes)
    return _because(Message("{time} later than usual", time=delay), causes)


def going_to_be_late(delay: timedelta, causes: Sequence[Part]) -> Message:
    return _because(Message("Likely to end {time} later than usual", time=delay), causes)


def _because(verdict: Message, causes: Sequence[Part]) -> Message:
    spent = _listed([_amount(each, each.extra_seconds) for each in causes])
    if spent is None:
        return Message("{verdict}, spread over many small steps.", verdict=verdict)
    return Message("{verdict}: {causes}.", verdict=verdict, causes=spent)


def started_late(source: Timing) -> Message:
    return Message(
        "It was started by an asset update from {dag}, which was late. {summary}",
        dag=Ref.dag(source.run.dag_id),
        summary=source.summary,
    )


def _amount(part: Part, seconds: float) -> Message:
    values = {"time": timedelta(seconds=seconds), "what": part.summary}
    is_a_surplus = seconds < 0.9 * part.seconds
    amount = Message("{time} more {what}", **values) if is_a_surplus else Message("{time} {what}", **values)
    other = part.upstream
    if other is None or not other.causes or part.kind is Kind.RUN_WAIT:
        return amount
    cause = other.parts[other.causes[0]]
    return Message("{amount} (there, {cause})", amount=amount, cause=_amount(cause, cause.extra_seconds))


def _listed(amounts: list[Message]) -> Message | None:
    if len(amounts) < 2:
        return amounts[0] if amounts else None
    return Message("{first}; {rest}", first=amounts[0], rest=_listed(amounts[1:]))
