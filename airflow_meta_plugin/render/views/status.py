"""The overview: counts, then one list of problems."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Callable, Iterable, Iterator

from airflow_meta_plugin.api.status import Status
from airflow_meta_plugin.core.messages import Code, Message, sentences
from airflow_meta_plugin.diagnose.late.results import LateRun
from airflow_meta_plugin.diagnose.overview import Group
from airflow_meta_plugin.render.markdown import with_markdown
from airflow_meta_plugin.render.terminal import Block, Facts, Heading, Paragraph, labelled, next_page
from airflow_meta_plugin.render.view import View
from airflow_meta_plugin.render.views.checks import check_blocks
from airflow_meta_plugin.render.views.failures import group_blocks
from airflow_meta_plugin.render.views.reasons import reason_blocks, why_command
from airflow_meta_plugin.render.views.timing import late_blocks

_FAILURES_SHOWN, _LATE_SHOWN = 10, 20


def _status_blocks(result: Status) -> Iterator[Block]:
    counts = {"stuck": result.stuck_count, "failed": result.failed_count, "late": result.late_count}
    figures = {name: f"{each.count:,}{'' if each.complete else '+'}" for name, each in counts.items()}
    yield Paragraph(
        sentences(result.headline, Message("Stuck: {stuck}. Still failed: {failed}. Late: {late}.", **figures))
    )
    yield from map(Paragraph, filter(None, (result.narrowed_to, *result.gaps, *result.failure_gaps)))
    shown = replace(result, failures=result.failures[:_FAILURES_SHOWN], late=result.late[:_LATE_SHOWN])
    for problem in shown.problems:
        yield from _BLOCKS[problem.kind](problem.item)
    yield from next_page(result.truncated, result.offset + result.limit)
    if more := len(result.failures[_FAILURES_SHOWN:]) + result.more_failures:
        yield Paragraph(Message("{count} more groups of failures: `airflow-meta failures`", count=more))
    if more := len(result.late[_LATE_SHOWN:]) + result.more_late:
        yield Paragraph(Message("{count} more late runs: `airflow-meta timing`", count=more))


def _stuck_blocks(group: Group) -> Iterator[Block]:
    yield Heading(Message("{code}: {outlook}", code=Code(group.root.code), outlook=group.outlook.value))
    if group.affected:
        yield Facts([(Message("Holds up"), group.held), (Message("Longest wait"), group.longest_wait)])
    yield from reason_blocks(group.root, with_evidence=False)
    if group.affected:
        yield Paragraph(Message("For the full diagnosis: {command}", command=why_command(group.affected[0])))


def _late_blocks(late: LateRun) -> Iterator[Block]:
    yield Heading(labelled(Message("Late"), Code(" / ".join(late.run.path))))
    yield from late_blocks([late], 0)


_BLOCKS: dict[str, Callable[[Any], Iterable[Block]]] = {
    "stuck": _stuck_blocks,
    "failed": group_blocks,
    "late": _late_blocks,
    "check": check_blocks,
}


VIEWS: tuple[View, ...] = (
    with_markdown(
        View(Status, lambda result: Message("What is stuck, failed or late?"), "diagnose/status.html", _status_blocks)
    ),
)
