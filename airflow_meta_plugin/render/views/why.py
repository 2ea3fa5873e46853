"""Why a DAG, run or task is in its state."""

from __future__ import annotations

from typing import Iterator

from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.diagnose.lookup import Matches
from airflow_meta_plugin.diagnose.why import Why
from airflow_meta_plugin.render.markdown import with_markdown
from airflow_meta_plugin.render.terminal import Block, Facts, Grid, Heading, Paragraph
from airflow_meta_plugin.render.view import Subject, View
from airflow_meta_plugin.render.views.reasons import reason_blocks, why_command
from airflow_meta_plugin.render.views.schedule import schedule_blocks

_AFFECTED_SHOWN = 20


def _why_blocks(result: Why) -> Iterator[Block]:
    yield Facts(
        [
            (Message("Subject"), result.subject),
            (Message("State"), result.state or "none"),
            (Message("Outlook"), result.outlook.value),
        ]
    )
    if result.late:
        yield Paragraph(result.late)
        yield Paragraph(Message("Where the time went: {command}", command=why_command(result.subject, "timing")))
    for number, reason, left_out_before in result.shown_chain:
        if left_out_before:
            yield Paragraph(Message("{count} steps in the middle of the chain are left out.", count=left_out_before))
        if number > 1 and reason is result.chain[-1]:
            yield Heading(Message("{number}. {code}, the root cause", number=number, code=Code(reason.code)))
        else:
            yield Heading(Message("{number}. {code}", number=number, code=Code(reason.code)))
        yield from reason_blocks(reason, with_evidence=True)
    for reason in result.reasons[1:]:
        code = Code(reason.code)
        yield Heading(Message("After that: {code}", code=code) if reason.later else Message("Also: {code}", code=code))
        yield from reason_blocks(reason, with_evidence=True)
    if result.impact.count:
        yield Heading(Message("What it holds up"))
        yield Paragraph(result.impact.summary)
        yield Facts([("", ref) for ref in result.impact.affected[:_AFFECTED_SHOWN]])
    if result.parts:
        yield Heading(
            Message("Active runs") if result.subject.kind == "dag" else Message("Unfinished and failed tasks")
        )
        rows = [[part.subject.path[-1], part.state or "none", part.code, part.outlook.value] for part in result.parts]
        yield Grid([Message("Name"), Message("State"), Message("Reason"), Message("Outlook")], rows)
    if result.more_parts:
        yield Paragraph(Message("{count} more", count=result.more_parts))
    yield from schedule_blocks(result)
    if result.gaps:
        yield Heading(Message("What this cannot show"))
        yield from map(Paragraph, result.gaps)


def _match_blocks(result: Matches) -> Iterator[Block]:
    yield Facts([(Message("DAG"), dag) for dag in result.dags])


VIEWS: tuple[View, ...] = (
    with_markdown(
        View(
            Why,
            lambda result: Message("Why is {name} in this state?", name=Code(result.subject.path[-1])),
            "diagnose/why.html",
            _why_blocks,
            subject=lambda result: Subject(result.subject, result.logical_date),
        )
    ),
    with_markdown(
        View(Matches, lambda result: Message("Why is it not running?"), "diagnose/why_search.html", _match_blocks)
    ),
)
