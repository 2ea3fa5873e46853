"""A DAG's schedule, and the runs of a date."""

from __future__ import annotations

from typing import Iterator

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.diagnose.why import Why
from airflow_meta_plugin.render.terminal import Block, Facts, Grid, Heading, Paragraph


def schedule_blocks(result: Why) -> Iterator[Block]:
    date, schedule = result.date, result.schedule
    if date and (len(date.runs) > 1 or (date.runs and result.subject.kind == "dag")):
        yield Heading(Message("The runs of that date"))
        rows = [[run.subject.run_id, run.logical_date, run.state] for run in date.runs]
        yield Grid([Message("Run"), Message("Logical date"), Message("State")], rows)
        if date.more_runs:
            yield Paragraph(Message("{count} more", count=date.more_runs))
    if schedule is None:
        return
    yield Heading(Message("Schedule"))
    yield Paragraph(schedule.summary)
    if schedule.next_runs:
        coming = [[run.due, run.logical_date] for run in schedule.next_runs]
        yield Grid([Message("Next run is due"), Message("Logical date")], coming)
    if schedule.skipped:
        yield Heading(Message("Recent dates with no run"))
        yield Facts([("", each) for each in schedule.skipped])
        if schedule.more_skipped:
            yield Paragraph(Message("And earlier ones."))
