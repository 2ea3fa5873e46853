"""The overview: all that is stuck or has failed, and the checks that need attention."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

from airflow_meta_plugin.api.operation import Command, Operation
from airflow_meta_plugin.checks.overview import failing_checks
from airflow_meta_plugin.checks.results import FAIL, CheckResult
from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.parameters import (
    LIMIT,
    OFFSET,
)
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.diagnose.diagnosis import diagnosing
from airflow_meta_plugin.diagnose.failed.overview import MOST_GROUPS, FullOverview, with_what_failed
from airflow_meta_plugin.diagnose.late.live import MOST_LISTED, late_runs_if_readable
from airflow_meta_plugin.diagnose.late.results import LateRun
from airflow_meta_plugin.diagnose.overview import stuck_groups


@dataclass(frozen=True)
class Status(FullOverview):
    checks: list[CheckResult]
    # Live runs that are well behind their usual end, or will not meet a limit; and how many more there are.
    late: list[LateRun]
    more_late: int


def _status(
    request: RequestContext, limit: int, offset: int, most_failures: int = MOST_GROUPS, most_late: int = MOST_LISTED
) -> Status:
    with diagnosing(request) as diagnosis:
        stuck = stuck_groups(diagnosis, limit=limit, offset=offset)
        late = late_runs_if_readable(diagnosis, most_late)
        checks = failing_checks(diagnosis)
        overview = with_what_failed(diagnosis, stuck, most_failures)
    status = Status(**vars(overview), checks=checks, late=late.late, more_late=late.more_late)
    if late.gaps and not status.gaps:
        status = replace(status, gaps=late.gaps)
    if status.healthy and (late.late or late.gaps):
        status = replace(status, headline=late.summary, healthy=False)
    failing = sum(check.status == FAIL for check in checks)
    if overview.needing_action or not failing:
        return status
    headline = Message.counted("{count} check fails and needs action.", "{count} checks fail and need action.", failing)
    return replace(status, headline=headline, healthy=False)


STATUS = Operation(
    "",
    _status,
    results=(Status,),
    parameters=(LIMIT, OFFSET),
    # The rest are one click away, and must not push stuck work off the screen.
    run_for_browser=partial(_status, most_failures=5, most_late=10),
    command=Command("status", Message("Show all that is stuck or has failed, grouped by root cause")),
)
