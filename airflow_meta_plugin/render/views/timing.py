"""Where a run's time went, when a DAG's runs ended, and the live runs that are late."""

from __future__ import annotations

from datetime import timedelta
from typing import Iterator, Sequence

from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.diagnose.late.results import DagTiming, LateRun, LateRuns, Part, Timing
from airflow_meta_plugin.render.markdown import with_markdown
from airflow_meta_plugin.render.terminal import Block, Facts, Grid, Heading, Paragraph
from airflow_meta_plugin.render.view import Subject, View
from airflow_meta_plugin.render.views.reasons import why_command

_PARTS_SHOWN, _LATE_SHOWN = 20, 20


def _length(seconds: float | None) -> timedelta | None:
    return None if seconds is None else timedelta(seconds=seconds)


def _run_blocks(result: Timing) -> Iterator[Block]:
    yield Paragraph(result.summary)
    yield from _forecast_blocks(result)
    yield Facts(
        [
            (Message("Run"), result.run),
            (Message("State"), result.state or "none"),
            (Message("Due"), result.due),
            (Message("Ended"), result.end),
        ]
    )
    yield from _part_blocks(result)
    yield from map(Paragraph, result.gaps)


def _forecast_blocks(result: Timing) -> Iterator[Block]:
    if result.forecast:
        yield Paragraph(result.forecast)
    if result.blocked_by:
        yield Paragraph(Message("For the full diagnosis: {command}", command=why_command(result.run)))


def _part_blocks(result: Timing) -> Iterator[Block]:
    times = [Message("Took"), Message("Usually")]
    totals = [[each.kind.label, _length(each.seconds), _length(each.usual_seconds)] for each in result.totals]
    whole = [Message("From due to end"), _length(result.seconds), _length(result.usual_seconds)]
    yield Grid([Message("Spent on"), *times], [*totals, whole] if totals else [])
    by_delay = sorted(range(len(result.parts)), key=lambda place: -result.parts[place].extra_seconds)
    shown = [result.parts[place] for place in sorted(by_delay[:_PARTS_SHOWN])]
    if shown:
        yield Heading(Message("Along the critical path"))
        rows = [
            [each.start, each.kind.value, _length(each.seconds), _length(each.usual_seconds), _told(each)]
            for each in shown
        ]
        yield Grid([Message("From"), Message("Kind"), *times, Message("Time spent")], rows)
    if by_delay[_PARTS_SHOWN:]:
        yield Paragraph(Message("{count} more parts are in `--format json`.", count=len(by_delay[_PARTS_SHOWN:])))
    for other in (part.upstream for part in result.parts if part.upstream):
        yield Heading(Message("What it waited for in {dag}", dag=Ref.dag(other.run.dag_id)))
        yield Paragraph(other.summary)
        yield Paragraph(Message("Where the time went: {command}", command=why_command(other.run, "timing")))


def _told(part: Part) -> Message:
    return Message("{what} (inferred)", what=part.summary) if part.inferred else part.summary


def _dag_blocks(result: DagTiming) -> Iterator[Block]:
    yield Paragraph(result.summary)
    if result.live:
        yield Heading(Message("Run in progress: {run}", run=Code(result.live.run.run_id)))
        yield Paragraph(result.live.summary)
        yield from _forecast_blocks(result.live)
    if result.causes:
        yield Heading(Message("What made runs late"))
        causes = [[len(each.runs), _length(each.seconds), each.summary] for each in result.causes]
        yield Grid([Message("Runs"), Message("Total delay"), Message("Time spent")], causes)
    if result.runs:
        yield Heading(Message("Recent runs"))
    late = Message("late")
    yield Grid(
        [Message("Run"), Message("State"), Message("Due"), Message("Took"), Message("Usually"), Message("Late")],
        [
            [
                *(each.run.run_id, each.state or "none", each.due, _length(each.seconds), _length(each.usual_seconds)),
                each.cause.summary if each.cause else late if each.late else None,
            ]
            for each in result.runs
        ],
    )
    yield from map(Paragraph, result.gaps)


def late_blocks(late: Sequence[LateRun], more: int) -> Iterator[Block]:
    for each in late[:_LATE_SHOWN]:
        yield Paragraph(each.summary)
        yield Paragraph(Message("Where the time went: {command}", command=why_command(each.run, "timing")))
    if more := more + len(late[_LATE_SHOWN:]):
        yield Paragraph(Message("{count} more", count=more))


def _late_blocks(result: LateRuns) -> Iterator[Block]:
    yield Paragraph(result.summary)
    yield from late_blocks(result.late, result.more_late)
    yield from map(Paragraph, [*result.notes, *result.gaps])


def _run_title(result: Timing) -> Message:
    return Message("Where did the time of {run} go?", run=Code(result.run.run_id))


def _dag_title(result: DagTiming) -> Message:
    return Message("When do the runs of {dag} end?", dag=Code(result.dag.dag_id))


VIEWS: tuple[View, ...] = (
    with_markdown(
        View(
            Timing,
            _run_title,
            "timing/run.html",
            _run_blocks,
            subject=lambda result: Subject(result.run, result.logical_date),
        )
    ),
    with_markdown(
        View(DagTiming, _dag_title, "timing/dag.html", _dag_blocks, subject=lambda result: Subject(result.dag))
    ),
    with_markdown(View(LateRuns, lambda result: Message("Which runs are late?"), "timing/late.html", _late_blocks)),
)
