"""The overview with its failures: what is stuck and what has failed, under one headline."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from airflow_meta_plugin.core.errors import NotPermitted, Unavailable
from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.viewer import Resource, Scope
from airflow_meta_plugin.diagnose.codes import NEEDS_ACTION
from airflow_meta_plugin.diagnose.diagnosis import Diagnosis
from airflow_meta_plugin.diagnose.failed.describing import describe, load_past
from airflow_meta_plugin.diagnose.failed.examining import Examiner
from airflow_meta_plugin.diagnose.failed.grouping import grouped
from airflow_meta_plugin.diagnose.failed.listing import list_tries, readable_dags, summed_up
from airflow_meta_plugin.diagnose.failed.reasons import examiner_of, told, tries_behind
from airflow_meta_plugin.diagnose.failed.results import FailureGroup
from airflow_meta_plugin.diagnose.overview import NOT_ALL_EXAMINED, Count, Overview, headline_for_action
from airflow_meta_plugin.model.failures.rows import Listing
from airflow_meta_plugin.model.task_filter import TaskFilter
from airflow_meta_plugin.sources.logs.tails import Reach

_PERIOD = timedelta(hours=24)
# The overview has its own time to keep to. The Failures page reads more.
_MOST_TRIES, MOST_GROUPS = 200, 50


@dataclass(frozen=True)
class FullOverview(Overview):
    # The last day's groups that have an unresolved task, and how many more there are.
    failures: list[FailureGroup]
    more_failures: int
    # The unresolved tasks in all of them.
    failed_count: Count
    # What was left out of those.
    failure_gaps: list[Message]


def with_what_failed(
    diagnosis: Diagnosis, stuck: Overview, most_groups: int = MOST_GROUPS, *, with_log_text: bool = True
) -> FullOverview:
    """Call it last: it ends the transaction. It waits for no remote log."""
    examiner, now = examiner_of(diagnosis), diagnosis.request.now
    listing = _recent_tries(examiner, diagnosis.narrowed_to, now - _PERIOD)
    # A skipped task can turn out to be unresolved.
    has_unresolved = any(each.is_unresolved for each in listing.tries[:1])
    recent = dict.fromkeys(each for each in listing.tries if has_unresolved or each.is_skipped)
    roots = [group.root for group in stuck.groups]
    behind = tries_behind(examiner, roots, loaded=listing.tries)
    examined = {each.failed: each for each in examiner.examine(list({**dict.fromkeys(behind), **recent}), Reach.LOCAL)}
    skipped = {each.task for each in recent if each.is_skipped}
    groups = [
        group
        for group in grouped([each for failed, each in examined.items() if failed in recent or failed.task in skipped])
        if group[0].failed.is_unresolved
    ]
    shown = [each for each in (*behind, *(group[0].failed for group in groups[:most_groups])) if each in examined]
    past = load_past(examiner.reads, shown)
    failure_of = {each: describe(examined[each], past, with_log_text=with_log_text) for each in shown}
    roots = told(roots, [failure_of[each] for each in behind if each in failure_of])
    overview = replace(stuck, groups=[replace(group, root=root) for group, root in zip(stuck.groups, roots)])
    if groups:
        # A failed task that also holds up other work is one problem, not two.
        listed = {each.failed.task for group in groups for each in group if each.failed.is_unresolved}
        twice = sum(
            bool(each.outlook is NEEDS_ACTION and each.root.failure and each.root.failure.subject in listed)
            for each in overview.groups
        )
        problems = stuck.needing_action + len(groups) - twice
        overview = replace(overview, needing_action=problems, healthy=False, headline=headline_for_action(problems))
    elif stuck.healthy and not listing.has_every_unresolved:
        overview = replace(overview, healthy=False, headline=NOT_ALL_EXAMINED)
    gaps = [gap for gap in examiner.gaps if gap not in stuck.gaps]
    if listing.truncated and (groups or not listing.has_every_unresolved):
        cut = Message(
            "More than {count} tries failed in the last day. These counts cover that many, unresolved first.",
            count=_MOST_TRIES,
        )
        gaps.append(cut)
    return FullOverview(
        **vars(overview),
        failures=[summed_up(failure_of[group[0].failed], group, now - _PERIOD, now) for group in groups[:most_groups]],
        more_failures=len(groups[most_groups:]),
        failed_count=Count(
            sum(each.failed.is_unresolved for group in groups for each in group),
            listing.has_every_unresolved and diagnosis.request.viewer.scope(Resource.TASKS).permitted,
        ),
        failure_gaps=gaps,
    )


def _recent_tries(examiner: Examiner, dags: Scope, since: datetime) -> Listing:
    request = examiner.request
    try:
        wanted = TaskFilter(readable_dags(request) & dags, since=since, until=request.now)
        return list_tries(examiner, wanted, _MOST_TRIES, only_recent_runs=True)
    except NotPermitted:
        # The headline says that it covers only the tasks that the viewer may read.
        return Listing([], truncated=False, has_every_unresolved=True)
    except Unavailable:
        return Listing([], truncated=False, has_every_unresolved=False)
