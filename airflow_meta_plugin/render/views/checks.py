"""The health checks' pages and command."""

from __future__ import annotations

from collections import Counter
from typing import Iterator

from airflow_meta_plugin.api.checks import OneCheck
from airflow_meta_plugin.checks.results import NEEDS_ATTENTION, OK, STATUSES, CheckList, CheckResult
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.render.prometheus import PROMETHEUS
from airflow_meta_plugin.render.terminal import Block, Grid, Heading, Paragraph
from airflow_meta_plugin.render.view import View

_FINDINGS_IN_A_LIST = 10


def _blocks(result: CheckList) -> Iterator[Block]:
    if len(result.checks) == 1:
        yield from check_blocks(result.checks[0], result.limit)
        return
    columns = [Message("Status"), Message("Check"), Message("Summary")]
    yield Grid(columns, [[check.status, check.name, check.summary] for check in result.checks])
    for check in result.checks:
        if check.status in NEEDS_ATTENTION and check.fix:
            yield from check_blocks(check)
    counts = Counter(check.status for check in result.checks)
    yield Heading([f"{counts[status]} {status}" for status in STATUSES if counts[status]])


def check_blocks(check: CheckResult, most: int = _FINDINGS_IN_A_LIST) -> Iterator[Block]:
    yield Heading(Message("{name}: {status}", name=check.name, status=check.status))
    yield Paragraph(check.summary)
    shown = check.findings[:most]
    columns = [Message("Status"), Message("What"), Message("Finding")]
    yield Grid(columns, [[finding.status, finding.subject, finding.summary] for finding in shown])
    if any(finding.status != OK for finding in check.findings[most:]) or check.truncated:
        more = Code.command("airflow-meta", "check", check.name)
        yield Paragraph(Message("There is more: see {command}, with `--limit` and `--offset`.", command=more))
    yield from map(Paragraph, check.notes)
    if check.advice:
        yield Paragraph(Message("Fix: {advice}", advice=check.advice))
    for step in check.steps:
        yield from (Paragraph(step.text), Paragraph(step.code))


VIEWS: tuple[View, ...] = (
    View(CheckList, lambda result: Message("Health checks"), "checks/checks.html", _blocks, {"prometheus": PROMETHEUS}),
    View(OneCheck, lambda result: result.checks[0].title, "checks/check.html", _blocks, {"prometheus": PROMETHEUS}),
)
