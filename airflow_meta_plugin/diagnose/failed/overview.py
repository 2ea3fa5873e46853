"""The overview with its failures: what is stuck and what has failed, under one headline."""

from __future__ import annotations

from dataclasses import dataclass, replace

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.diagnose.codes import NEEDS_ACTION
from airflow_meta_plugin.diagnose.failed.listing import unresolved_failures
from airflow_meta_plugin.diagnose.failed.reasons import with_failures
from airflow_meta_plugin.diagnose.failed.results import FailureGroup
from airflow_meta_plugin.diagnose.overview import NOT_ALL_EXAMINED, Overview, headline_for_action
from airflow_meta_plugin.sources.logs.tails import Reach

_MOST_GROUPS = 100


@dataclass(frozen=True)
class FullOverview(Overview):
    # The last day's groups that have an unresolved task, and how many more there are.
    failures: list[FailureGroup]
    more_failures: int
    # What was left out of those.
    failure_gaps: list[Message]


def with_what_failed(request: RequestContext, stuck: Overview, *, with_log_text: bool = True) -> FullOverview:
    """Call it outside any transaction."""
    failed = unresolved_failures(request, _MOST_GROUPS, with_log_text=with_log_text)
    roots, gaps = with_failures(request, [each.root for each in stuck.groups], Reach.LOCAL, with_log_text=with_log_text)
    groups = [replace(group, root=root) for group, root in zip(stuck.groups, roots)]
    # A failed task that also holds up other work is one problem, not two.
    listed = {task for group in failed.groups for task in group.affected[: group.unresolved]}
    twice = sum(
        each.outlook is NEEDS_ACTION and each.root.failure is not None and each.root.subject in listed
        for each in groups
    )
    problems = stuck.needing_action + failed.total - twice
    overview = replace(stuck, groups=groups, needing_action=problems)
    if failed.total:
        overview = replace(overview, healthy=False, headline=headline_for_action(problems))
    elif stuck.healthy and not failed.complete:
        overview = replace(overview, healthy=False, headline=NOT_ALL_EXAMINED)
    gaps = [gap for gap in dict.fromkeys([*failed.gaps, *gaps]) if gap not in stuck.gaps]
    return FullOverview(
        **vars(overview), failures=failed.groups, more_failures=failed.total - len(failed.groups), failure_gaps=gaps
    )
