"""The overview: all that is stuck, and the checks that fail."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterator, Mapping

from airflow_meta_plugin.checks.overview import failing_checks
from airflow_meta_plugin.checks.results import CheckResult
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.parameters import LIMIT, OFFSET, read_parameters
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.diagnose.overview import Overview, stuck_groups
from airflow_meta_plugin.pages.checks.health import check_blocks
from airflow_meta_plugin.pages.explain.reasons import reason_blocks, why_command
from airflow_meta_plugin.pages.page import Command, Page, View, next_page
from airflow_meta_plugin.pages.render.terminal import Block, Facts, Heading, Paragraph


@dataclass(frozen=True)
class Status(Overview):
    checks: list[CheckResult]


def _status(request: RequestContext, typed: Mapping[str, str]) -> View:
    overview = stuck_groups(request, **read_parameters((LIMIT, OFFSET), typed, request.now))
    status = Status(**vars(overview), checks=failing_checks(request))
    return View(status, Message("What is stuck?"), "status.html", _status_blocks)


def _status_blocks(result: Status) -> Iterator[Block]:
    yield Paragraph(result.headline)
    for group in result.groups:
        yield Heading(Message("{code}: {outlook}", code=Code(group.root.code), outlook=group.outlook.value))
        if group.affected:
            yield Facts([(Message("Holds up"), group.held), (Message("Longest wait"), group.longest_wait)])
        yield from reason_blocks(group.root, with_evidence=False)
        if group.affected:
            yield Paragraph(Message("For the whole chain: {command}", command=why_command(group.affected[0])))
    yield from next_page(result)
    if result.checks:
        yield Heading(Message("Checks that need attention"))
        yield from check_blocks(result.checks)


STATUS = Page("", _status, Message("Overview"))

STATUS_COMMAND = Command(
    "status", Message("Show all that is stuck now, grouped by root cause"), STATUS, options=(LIMIT, OFFSET)
)
