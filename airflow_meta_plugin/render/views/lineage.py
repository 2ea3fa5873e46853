"""A run's lineage, and the list to pick a run from."""

from __future__ import annotations

from typing import Iterator

from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.lineage.picker import RunChoices
from airflow_meta_plugin.lineage.results import Lineage, TaskLineage
from airflow_meta_plugin.render.terminal import Block, Facts, Grid, Heading, Paragraph, next_page
from airflow_meta_plugin.render.view import Subject, View


def _choice_title(result: RunChoices) -> Message:
    return Message("Runs of {dag}", dag=Code(result.dag_id)) if result.dag_id else Message("Pick a run")


def _choice_blocks(result: RunChoices) -> Iterator[Block]:
    yield Grid(
        ["dag_id", "run_id", "state", "start", "end"],
        [[run.dag_id, run.run_id, run.state, run.start, run.end] for run in result.runs],
    )
    if not result.runs:
        yield Paragraph(Message("No run matches."))
    yield from next_page(result.truncated, result.offset + result.limit)


def _lineage_blocks(result: Lineage) -> Iterator[Block]:
    run = result.run
    yield Facts(
        [
            (Message("DAG"), run.dag_id),
            (Message("Run"), run.run_id),
            (Message("State"), run.state),
            (Message("Logical date"), run.logical_date),
            (Message("Started"), run.start),
            (Message("Ended"), run.end),
            (Message("Failed first"), _causes(result, "failed")),
            (Message("Waiting here"), _causes(result, "waiting")),
            *((each.title, ref) for each in result.related for ref in each.runs),
            *((event.time, event.action) for event in result.events),
        ]
    )
    if result.folded:
        folded = Message("This run is very large: {count} tasks are left out of this summary.", count=result.folded)
        yield Paragraph(folded)
    for task in result.summary:
        if task.mapping_length is not None:
            counts = [f"{count} {state}" for state, count in task.states.items()]
            yield Paragraph(Message("{task} is mapped: {counts}.", task=Code(task.task_id), counts=counts))
    if result.comparison and result.comparison.trouble and result.comparison.changes:
        yield Heading(Message("What changed since {run}, the last successful run", run=result.comparison.baseline))
        yield Facts([(change.task_id or Message("The run"), change.text) for change in result.comparison.changes])
    for each in result.tasks:
        yield from _task_blocks(Ref.task(run.dag_id, run.run_id, each.task_id, each.map_index), each)
    yield from next_page(result.truncated, result.offset + result.limit)
    yield Heading(Message("What this cannot show"))
    yield from map(Paragraph, result.gaps)


def _causes(result: Lineage, cause: str) -> list[str | Message]:
    if result.graph is None:
        return []
    shown = [task.task_id for task in result.graph.tasks if task.cause == cause]
    more = result.graph.causes.get(cause, 0) - len(shown)
    return [*shown, *([Message("and {count} more", count=more)] if more else [])]


def _task_blocks(ref: Ref, task: TaskLineage) -> Iterator[Block]:
    yield Heading(ref)
    yield Facts(
        [
            (Message("State"), task.state or "none"),
            (Message("Upstream"), task.upstream),
            (Message("Downstream"), task.downstream),
            (Message("Rendered fields"), task.rendered_fields),
            (Message("Items to map over"), task.produces_length),
        ]
    )
    columns = [Message("Time"), Message("What happened"), Message("Source")]
    yield Grid(columns, [[moment.time, moment.text, moment.source] for moment in task.timeline])
    yield from (Paragraph(failure.summary) for failure in task.failures)
    yield from map(Paragraph, task.gaps)


VIEWS: tuple[View, ...] = (
    View(
        RunChoices,
        _choice_title,
        "lineage/runs.html",
        _choice_blocks,
        subject=lambda result: Subject(Ref.dag(result.dag_id)) if result.dag_id else None,
    ),
    View(
        Lineage,
        lambda result: Message("Lineage of {name}", name=Code(result.subject.path[-1])),
        "lineage/run.html",
        _lineage_blocks,
        subject=lambda result: Subject(result.subject, result.run.logical_date),
    ),
)
