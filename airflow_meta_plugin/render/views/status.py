"""The overview: all that is stuck, and the checks that fail."""

from __future__ import annotations

from typing import Iterator

from airflow_meta_plugin.api.status import Status
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.render.markdown import with_markdown
from airflow_meta_plugin.render.terminal import Block, Facts, Heading, Paragraph, next_page
from airflow_meta_plugin.render.view import View
from airflow_meta_plugin.render.views.checks import check_blocks
from airflow_meta_plugin.render.views.failures import group_blocks
from airflow_meta_plugin.render.views.reasons import reason_blocks, why_command
from airflow_meta_plugin.render.views.timing import late_blocks

_FAILURES_SHOWN = 10


def _status_blocks(result: Status) -> Iterator[Block]:
    yield Paragraph(result.headline)
    yield from map(Paragraph, result.gaps)
    yield from map(Paragraph, result.failure_gaps)
    for group in result.groups:
        yield Heading(Message("{code}: {outlook}", code=Code(group.root.code), outlook=group.outlook.value))
        if group.affected:
            yield Facts([(Message("Holds up"), group.held), (Message("Longest wait"), group.longest_wait)])
        yield from reason_blocks(group.root, with_evidence=False)
        if group.affected:
            yield Paragraph(Message("For the whole chain: {command}", command=why_command(group.affected[0])))
    yield from next_page(result.truncated, result.offset + result.limit)
    for failed in result.failures[:_FAILURES_SHOWN]:
        yield from group_blocks(failed)
    if more := len(result.failures[_FAILURES_SHOWN:]) + result.more_failures:
        yield Paragraph(Message("{count} more groups of failures: `airflow-meta failures`", count=more))
    if result.late:
        yield Heading(Message("Late"))
        yield from late_blocks(result.late, result.more_late)
    if result.checks:
        yield Heading(Message("Checks that need attention"))
        yield from check_blocks(result.checks)


VIEWS: tuple[View, ...] = (
    with_markdown(
        View(Status, lambda result: Message("What is stuck or has failed?"), "diagnose/status.html", _status_blocks)
    ),
)
