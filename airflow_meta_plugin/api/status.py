"""The overview: all that is stuck, and the checks that need attention."""

from __future__ import annotations

from dataclasses import dataclass

from airflow_meta_plugin.api.operation import Command, Operation
from airflow_meta_plugin.checks.overview import failing_checks
from airflow_meta_plugin.checks.results import CheckResult
from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.parameters import (
    LIMIT,
    OFFSET,
)
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.diagnose.overview import Overview, stuck_groups


@dataclass(frozen=True)
class Status(Overview):
    checks: list[CheckResult]


def _status(request: RequestContext, limit: int, offset: int) -> Status:
    overview = stuck_groups(request, limit=limit, offset=offset)
    return Status(**vars(overview), checks=failing_checks(request))


STATUS = Operation(
    "",
    _status,
    results=(Status,),
    parameters=(LIMIT, OFFSET),
    tab=Message("Overview"),
    command=Command("status", Message("Show all that is stuck now, grouped by root cause")),
)
