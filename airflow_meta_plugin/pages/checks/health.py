"""The health checks' pages and command."""

from __future__ import annotations

import argparse
from collections import Counter
from typing import Iterable, Iterator, Mapping

from airflow_meta_plugin.checks.choosing import SCANS, run_checks, run_one_check, run_quick_checks
from airflow_meta_plugin.checks.results import FAIL, NEEDS_ATTENTION, OK, STATUSES, UNKNOWN, CheckList, CheckResult
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.parameters import LIMIT, OFFSET
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.pages.checks.prometheus import PROMETHEUS
from airflow_meta_plugin.pages.page import NAME, Command, Page, View
from airflow_meta_plugin.pages.render.terminal import Block, Grid, Heading, Paragraph

_TITLE = Message("Health checks")
_FINDINGS_IN_A_LIST = 10
_ALARMING = {"fail": (FAIL, UNKNOWN), "warn": NEEDS_ATTENTION}


def _all(request: RequestContext, typed: Mapping[str, str]) -> View:
    return View(run_checks(request, typed), _TITLE, "checks.html", _blocks)


def _quick(request: RequestContext, typed: Mapping[str, str]) -> View:
    return View(run_quick_checks(request, typed), _TITLE, "checks.html", _blocks)


def _one(request: RequestContext, typed: Mapping[str, str]) -> View:
    paging = {name: text for name, text in typed.items() if name != NAME.name}
    result = run_one_check(request, NAME.read(typed[NAME.name], request.now), paging)
    return View(result, result.checks[0].title, "check.html", _blocks)


def _blocks(result: CheckList) -> Iterator[Block]:
    if len(result.checks) == 1:
        yield from _details(result.checks[0], result.limit)
        return
    yield from check_blocks(result.checks)
    counts = Counter(check.status for check in result.checks)
    yield Heading([f"{counts[status]} {status}" for status in STATUSES if counts[status]])


def check_blocks(checks: Iterable[CheckResult]) -> Iterator[Block]:
    """A line for each check, then the details of those that need attention."""
    listed = list(checks)
    columns = [Message("Status"), Message("Check"), Message("Summary")]
    yield Grid(columns, [[check.status, check.name, check.summary] for check in listed])
    for check in listed:
        if check.status in NEEDS_ATTENTION and check.fix:
            yield from _details(check, _FINDINGS_IN_A_LIST)


def _details(check: CheckResult, most: int) -> Iterator[Block]:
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


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="The checks to run; without one, all")
    parser.add_argument("--skip", action="append", default=[], metavar="NAME", help="Leave this check out")
    parser.add_argument(
        "--fail-on",
        type=lambda typed: typed.strip().lower(),
        choices=list(_ALARMING),
        default="fail",
        help="The mildest status that gives exit status 1; a check that could not run always does",
    )


def _exit_status(result: CheckList, arguments: argparse.Namespace) -> int:
    return int(any(check.status in _ALARMING[arguments.fail_on] for check in result.checks))


CHECKS = Page("checks", _all, Message("Checks"), {"prometheus": PROMETHEUS}, quick_answer=_quick)
CHECK = Page("checks/<name>", _one, exports={"prometheus": PROMETHEUS})

CHECK_COMMAND = Command(
    "check",
    Message("Run the health checks"),
    CHECKS,
    options=(SCANS, LIMIT, OFFSET),
    add_arguments=_add_arguments,
    more_parameters=lambda arguments: [("only", ",".join(arguments.names)), ("skip", ",".join(arguments.skip))],
    exit_status=_exit_status,
)
