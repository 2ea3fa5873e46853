"""Running the health checks: all of them, some, or one."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from airflow_meta_plugin.api.operation import NAME, Command, Operation
from airflow_meta_plugin.checks.catalogue import CHECKS, find_check
from airflow_meta_plugin.checks.declaration import Check, Cost
from airflow_meta_plugin.checks.results import PENDING, CheckList, CheckResult
from airflow_meta_plugin.checks.runner import Runner, bare_result, refusal
from airflow_meta_plugin.core.errors import BadParameter, NotPermitted, TooSlow
from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.parameters import (
    LIMIT,
    OFFSET,
    Parameter,
    one_of,
)
from airflow_meta_plugin.db.database import RequestContext


def _names(text: str, now: datetime) -> list[str]:
    return [find_check(name).name for name in re.split(r"[\s,]+", text) if name]


_ONLY = Parameter("only", Message("The checks to run; without one, all"), _names)
_SKIP = Parameter("skip", Message("The checks to leave out"), _names)
_SCANS = Parameter("scans", Message("Set to no to skip the checks that scan history"), one_of("yes", "no"), "yes")
_WAIT = Parameter("wait", Message("Set to yes to wait for the slow checks"), one_of("yes", "no"), "no")
# A check that is not done by then is left for the page's script to fetch.
_SECONDS_BEFORE_THE_PAGE = 1


@dataclass(frozen=True)
class OneCheck(CheckList):
    """A list of exactly one check, which gets a page of its own."""


def _run_checks(
    request: RequestContext,
    only: list[str] | None,
    skip: list[str] | None,
    scans: str,
    wait: str,
    limit: int,
    offset: int,
    *,
    for_browser: bool = False,
) -> CheckList:
    left_out = {*(skip or ()), *(name for name, check in CHECKS.items() if scans == "no" and check.cost is Cost.SCAN)}
    checks = [check for name, check in CHECKS.items() if name in (only or CHECKS) and name not in left_out]
    if not checks:
        raise BadParameter(Message("These parameters exclude every check."))
    # If the database is unreachable, give one error instead of the same error for each check.
    with request.db.read():
        pass
    runner = Runner(request, limit, offset)
    results = _quick_results(runner, checks) if for_browser and wait == "no" else runner.run(checks)
    return CheckList(results, request.now, limit, offset, any(each.truncated for each in results))


def _quick_results(runner: Runner, checks: list[Check]) -> list[CheckResult]:
    """Runs only the quick checks, and lists the others as pending."""
    quick = [check for check in checks if check.cost is Cost.QUICK]
    results = runner.run_together(quick, _SECONDS_BEFORE_THE_PAGE)
    ready = {result.name: result for result in results if result.error != TooSlow.code}
    return [
        ready.get(check.name)
        or refusal(runner.request.viewer, check)
        or bare_result(check, PENDING, Message("Not run yet."))
        for check in checks
    ]


def _run_one_check(request: RequestContext, name: str, limit: int, offset: int) -> OneCheck:
    only = [find_check(name).name]
    answer = _run_checks(request, only=only, skip=None, scans="yes", wait="yes", limit=limit, offset=offset)
    if answer.checks[0].error == NotPermitted.code:
        raise NotPermitted(answer.checks[0].summary)
    return OneCheck(**vars(answer))


ALL_CHECKS = Operation(
    "checks",
    _run_checks,
    results=(CheckList,),
    parameters=(_ONLY, _SKIP, _SCANS, _WAIT, LIMIT, OFFSET),
    run_for_browser=partial(_run_checks, for_browser=True),
    command=Command(
        "check", Message("Run the health checks"), positionals=(_ONLY,), repeatable=(_ONLY, _SKIP), page_only=(_WAIT,)
    ),
)
ONE_CHECK = Operation("checks/<name>", _run_one_check, results=(OneCheck,), parameters=(NAME, LIMIT, OFFSET))
