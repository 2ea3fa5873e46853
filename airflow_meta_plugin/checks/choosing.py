"""Runs the checks that a request asks for."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Mapping

from airflow_meta_plugin.checks.catalogue import CHECKS, find_check
from airflow_meta_plugin.checks.declaration import Check, Cost
from airflow_meta_plugin.checks.results import PENDING, CheckList, CheckResult
from airflow_meta_plugin.checks.runner import Runner, bare_result, refusal
from airflow_meta_plugin.core.errors import BadParameter, NotPermitted, TooSlow
from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.parameters import LIMIT, OFFSET, Parameter, one_of, read_parameters
from airflow_meta_plugin.db.database import RequestContext


def _names(typed: str, now: datetime) -> list[str]:
    return [find_check(name).name for name in re.split(r"[\s,]+", typed) if name]


ONLY = Parameter("only", Message("Run only these checks, with commas between"), _names)
SKIP = Parameter("skip", Message("Leave these checks out, with commas between"), _names)
SCANS = Parameter("scans", Message("no leaves out the checks that scan history"), one_of("yes", "no"), "yes")
WAIT = Parameter("wait", Message("yes has the page wait for its slow checks"), one_of("yes", "no"), "no")
# What is not ready by then is left to the page's script.
_SECONDS_BEFORE_THE_PAGE = 1


@dataclass(frozen=True)
class _Choice:
    checks: list[Check]
    runner: Runner
    wait: bool

    @classmethod
    def read(cls, request: RequestContext, typed: Mapping[str, str]) -> _Choice:
        values = read_parameters((ONLY, SKIP, SCANS, WAIT, LIMIT, OFFSET), typed, request.now)
        checks = [check for check in CHECKS.values() if _is_chosen(check, values)]
        if not checks:
            raise BadParameter(Message("These parameters leave no check to run."))
        # Without a database there is one answer, and not one a check.
        with request.db.read():
            pass
        return cls(checks, Runner(request, values["limit"], values["offset"]), values["wait"] == "yes")

    def listed(self, results: list[CheckResult]) -> CheckList:
        runner = self.runner
        return CheckList(
            results, runner.request.now, runner.limit, runner.offset, any(each.truncated for each in results)
        )


def _is_chosen(check: Check, values: dict[str, Any]) -> bool:
    left_out = check.name in (values["skip"] or ()) or (values["scans"] == "no" and check.cost is Cost.SCAN)
    return check.name in (values["only"] or CHECKS) and not left_out


def run_checks(request: RequestContext, typed: Mapping[str, str]) -> CheckList:
    choice = _Choice.read(request, typed)
    return choice.listed(choice.runner.run(choice.checks))


def run_one_check(request: RequestContext, name: str, paging: Mapping[str, str]) -> CheckList:
    read_parameters((LIMIT, OFFSET), paging, request.now)
    answer = run_checks(request, {**paging, "only": find_check(name).name})
    if answer.checks[0].error == NotPermitted.code:
        raise NotPermitted(answer.checks[0].summary)
    return answer


def run_quick_checks(request: RequestContext, typed: Mapping[str, str]) -> CheckList:
    """The others are listed as pending."""
    choice = _Choice.read(request, typed)
    if choice.wait:
        return choice.listed(choice.runner.run(choice.checks))
    quick = [check for check in choice.checks if check.cost is Cost.QUICK]
    results = choice.runner.run_together(quick, _SECONDS_BEFORE_THE_PAGE)
    ready = {result.name: result for result in results if result.error != TooSlow.code}
    return choice.listed(
        [
            ready.get(check.name)
            or refusal(request.viewer, check)
            or bare_result(check, PENDING, Message("Not run yet."))
            for check in choice.checks
        ]
    )
