"""The overview: all that is stuck, has failed or is late, and the checks that need attention."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

from airflow_meta_plugin.api.operation import Command, Operation
from airflow_meta_plugin.api.problems import Problem, failing_checks_in, problems
from airflow_meta_plugin.checks.overview import failing_checks
from airflow_meta_plugin.checks.results import FAIL, CheckResult
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.parameters import DAG_ID, LIMIT, OFFSET, Parameter
from airflow_meta_plugin.core.viewer import Resource, Scope
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.db.lookup import find_dags
from airflow_meta_plugin.diagnose.diagnosis import diagnosing
from airflow_meta_plugin.diagnose.failed.overview import MOST_GROUPS, FullOverview, with_what_failed
from airflow_meta_plugin.diagnose.late.live import MOST_LISTED, late_runs_if_readable
from airflow_meta_plugin.diagnose.late.results import LateRun
from airflow_meta_plugin.diagnose.overview import Count, headline_for_action, stuck_groups

_TAG = Parameter("tag", Message("Only the DAGs with this tag"))
_OWNER = Parameter("owner", Message("Only the DAGs of this owner"))
_DAGS_NAMED = 5


@dataclass(frozen=True)
class Status(FullOverview):
    checks: list[CheckResult]
    # Live runs that are well behind their usual end, or will not meet a limit; and how many more there are.
    late: list[LateRun]
    more_late: int
    late_count: Count
    # The DAGs that a filter chose, or None without a filter.
    dags: list[str] | None

    @property
    def problems(self) -> list[Problem]:
        return problems(self, self.late, self.checks)

    @property
    def narrowed_to(self) -> Message | None:
        if self.dags is None:
            return None
        more = len(self.dags[_DAGS_NAMED:])
        names = [*map(Code, self.dags[:_DAGS_NAMED]), *([Message("{count} more", count=more)] if more else [])]
        return Message("This covers only {dags}, and Airflow's own processes and database.", dags=names)


def _status(
    request: RequestContext,
    dag_id: str | None,
    tag: str | None,
    owner: str | None,
    limit: int,
    offset: int,
    most_failures: int = MOST_GROUPS,
    most_late: int = MOST_LISTED,
) -> Status:
    with diagnosing(request) as diagnosis:
        dags = None
        if dag_id or tag or owner:
            with diagnosis.transaction.part() as reader:
                dags = find_dags(reader, request.viewer.require(Resource.DAGS), dag_id, tag, owner)
            diagnosis.narrowed_to = Scope.of(dags)
        stuck = stuck_groups(diagnosis, limit=limit, offset=offset)
        late = late_runs_if_readable(diagnosis, most_late)
        checks = failing_checks(diagnosis)
        overview = with_what_failed(diagnosis, stuck, most_failures)
    late_count = Count(len(late.late) + late.more_late, not late.gaps and request.viewer.scope(Resource.RUNS).permitted)
    status = Status(
        **vars(overview), checks=checks, late=late.late, more_late=late.more_late, late_count=late_count, dags=dags
    )
    if late.gaps and not status.gaps:
        status = replace(status, gaps=late.gaps)
    if status.healthy and (late.late or late.gaps):
        status = replace(status, headline=late.summary, healthy=False)
    failing = sum(check.status == FAIL for check in checks)
    if overview.needing_action:
        # As many as the list marks in red.
        headline = headline_for_action(overview.needing_action + failing_checks_in(replace(status, offset=0).problems))
        return replace(status, headline=headline)
    headline = Message.counted("{count} check fails and needs action.", "{count} checks fail and need action.", failing)
    return replace(status, headline=headline, healthy=False) if failing else status


STATUS = Operation(
    "",
    _status,
    results=(Status,),
    parameters=(DAG_ID, _TAG, _OWNER, LIMIT, OFFSET),
    # The rest are one click away, and must not push stuck work off the screen.
    run_for_browser=partial(_status, most_failures=5, most_late=10),
    command=Command(
        "status", Message("Show everything that is stuck, failed or late, the most urgent first"), positionals=(DAG_ID,)
    ),
)
