"""Failed tries, grouped by cause; and the terminal blocks for one failure."""

from __future__ import annotations

from typing import Iterator

from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.diagnose.failed.results import FailureGroup, Failures
from airflow_meta_plugin.render.markdown import with_markdown
from airflow_meta_plugin.render.terminal import Block, Facts, Heading, Paragraph, next_page
from airflow_meta_plugin.render.view import View
from airflow_meta_plugin.render.views.reasons import failure_blocks, plan_blocks, why_command

_BARS = "▁▂▃▄▅▆▇█"
_NAMES_SHOWN = 10


def group_blocks(group: FailureGroup) -> Iterator[Block]:
    failure = group.failure
    yield Heading(Message("{code}: {outlook}", code=Code(failure.kind.value), outlook=group.size))
    yield Paragraph(failure.summary)
    yield Facts(
        [
            (Message("DAGs"), _first(group.dags)),
            (Message("Owners"), _first(group.owners)),
            (Message("First"), group.first),
            (Message("Last"), group.last),
            (Message("Over time"), _sparkline(group.chart)),
        ]
    )
    yield from failure_blocks(failure, with_excerpt=False)
    yield from plan_blocks(group.plan)
    if group.unresolved and not group.plan.steps:
        yield Paragraph(Message("For the rerun script: `airflow-meta failures`"))
    yield Paragraph(Message("For the task's log: {command}", command=why_command(failure.subject)))


def _first(names: list[str]) -> list[object]:
    more = len(names[_NAMES_SHOWN:])
    return [*names[:_NAMES_SHOWN], *([Message("{count} more", count=more)] if more else [])]


def _sparkline(counts: list[int]) -> str:
    return "".join(_BARS[count * (len(_BARS) - 1) // max(counts)] if count else "·" for count in counts)


def _failures_blocks(result: Failures) -> Iterator[Block]:
    yield Paragraph(result.headline)
    yield from map(Paragraph, result.gaps)
    for group in result.groups:
        yield from group_blocks(group)
    yield from next_page(result.truncated, result.offset + result.limit)


def _title(result: Failures) -> Message:
    return Message("What failed in {dag}?", dag=Code(result.dag_id)) if result.dag_id else Message("What failed?")


VIEWS: tuple[View, ...] = (with_markdown(View(Failures, _title, "diagnose/failures.html", _failures_blocks)),)
