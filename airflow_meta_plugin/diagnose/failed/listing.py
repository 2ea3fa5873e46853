"""The failed tries of a period, grouped by cause."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from airflow_meta_plugin.core.errors import NotPermitted, Unavailable
from airflow_meta_plugin.core.messages import Message, left_out
from airflow_meta_plugin.core.viewer import ONLY_READABLE_DAGS, Resource, Scope
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.db.lookup import find_dag
from airflow_meta_plugin.diagnose.failed.describing import describe
from airflow_meta_plugin.diagnose.failed.examining import Examined, Examiner, examining
from airflow_meta_plugin.diagnose.failed.grouping import ended, grouped
from airflow_meta_plugin.diagnose.failed.results import Failure, FailureGroup, Failures, Kind
from airflow_meta_plugin.model.failures.rows import MOST_TRIES, Listing, failed_between
from airflow_meta_plugin.model.task_filter import TaskFilter
from airflow_meta_plugin.sources.logs.tails import LogStatus, Reach

USUAL_PERIOD = timedelta(hours=24)
MOST_AFFECTED = 100
# The overview has its own time to keep to.
_TRIES_ON_THE_OVERVIEW = 500
_BARS = 24


def failures(request: RequestContext, dag_id: str | None, since: datetime, limit: int, offset: int) -> Failures:
    dags = _readable(request)
    with examining(request) as examiner:
        if dag_id is not None:
            dag_id = examiner.reads.needed("dag", lambda reader: find_dag(reader, dags, dag_id or ""))
        wanted = TaskFilter(dags, dag_id, since=since, until=request.now)
        listing = _list(examiner, wanted, MOST_TRIES)
        tries = examiner.examine(listing.tries, Reach.REMOTE)
        groups = sorted(grouped(tries), key=_urgency, reverse=True)
        page = _described(examiner, groups[offset : offset + limit], since)
    gaps = [*examiner.gaps, *_unread(tries)]
    if listing.truncated:
        gaps.append(
            Message(
                "More than {count} tries failed. The counts cover that many: the unresolved first, then the latest. "
                "Choose a DAG or a shorter period.",
                count=MOST_TRIES,
            )
        )
    if not (dags.everything or dag_id):
        gaps.append(ONLY_READABLE_DAGS)
    return Failures(
        dag_id,
        since,
        request.now,
        page,
        total=len(groups),
        unresolved_groups=sum(group[0].failed.is_unresolved for group in groups),
        tries=len(tries),
        gaps=gaps,
        complete=listing.has_every_unresolved,
        limit=limit,
        offset=offset,
        truncated=len(groups) > offset + limit,
    )


def unresolved_failures(request: RequestContext, limit: int, *, with_log_text: bool = True) -> Failures:
    """The last day's groups that have an unresolved task. It waits for no remote log, and never raises for a table."""
    since = request.now - USUAL_PERIOD
    nothing = Failures(None, since, request.now, [], 0, 0, 0, [], complete=True, limit=limit, offset=0, truncated=False)
    with examining(request) as examiner:
        try:
            listing = _list(
                examiner, TaskFilter(_readable(request), since=since, until=request.now), _TRIES_ON_THE_OVERVIEW
            )
        except NotPermitted:
            # The headline already says that it covers only the tasks that the viewer may read.
            return nothing
        except Unavailable as error:
            return replace(nothing, gaps=[left_out(Message("Failures"), error.message)], complete=False)
        has_unresolved = bool(listing.tries) and listing.tries[0].is_unresolved
        tries = examiner.examine(listing.tries if has_unresolved else [], Reach.LOCAL)
        groups = sorted((each for each in grouped(tries) if each[0].failed.is_unresolved), key=_urgency, reverse=True)
        page = _described(examiner, groups[:limit], since, with_log_text=with_log_text)
    gaps = examiner.gaps
    if listing.truncated and (groups or not listing.has_every_unresolved):
        gaps.append(
            Message(
                "More than {count} tries failed in the last day. These counts cover that many, unresolved first.",
                count=_TRIES_ON_THE_OVERVIEW,
            )
        )
    return replace(
        nothing,
        groups=page,
        total=len(groups),
        unresolved_groups=len(groups),
        tries=sum(map(len, groups)),
        gaps=gaps,
        complete=listing.has_every_unresolved,
        truncated=len(groups) > limit,
    )


def _readable(request: RequestContext) -> Scope:
    return request.viewer.require(Resource.DAGS, Resource.RUNS, Resource.TASKS)


def _list(examiner: Examiner, wanted: TaskFilter, most: int) -> Listing:
    events = examiner.request.viewer.scope(Resource.EVENTS)
    read = partial(failed_between, wanted=wanted, readable_events=events, most=most)
    return examiner.reads.needed("task_instance", read)


def _urgency(group: list[Examined]) -> tuple[int, int, datetime, list[str]]:
    return sum(each.failed.is_unresolved for each in group), len(group), ended(group[0]), group[0].failed.task.path


def _described(
    examiner: Examiner, groups: list[list[Examined]], since: datetime, *, with_log_text: bool = True
) -> list[FailureGroup]:
    described = describe(examiner, [group[0] for group in groups], with_log_text=with_log_text)
    return [_group(failure, group, since, examiner.request.now) for failure, group in zip(described, groups)]


def _group(failure: Failure, tries: list[Examined], since: datetime, until: datetime) -> FailureGroup:
    times = [ended(each) for each in tries]
    chart, period = [0] * _BARS, max(until - since, timedelta(seconds=1))
    for time in times:
        chart[max(0, min(_BARS - 1, int((time - since) / period * _BARS)))] += 1
    tasks = list(dict.fromkeys(each.failed.task for each in tries))
    owners = {name.strip() for listed in {each.dag.owners for each in tries} for name in (listed or "").split(",")}
    return FailureGroup(
        failure,
        count=len(tries),
        unresolved=sum(each.failed.is_unresolved for each in tries),
        affected=tasks[:MOST_AFFECTED],
        more_affected=len(tasks[MOST_AFFECTED:]),
        dags=sorted({task.dag_id for task in tasks}),
        owners=sorted(owners - {""}),
        first=min(times),
        last=max(times),
        chart=chart,
    )


def _unread(tries: list[Examined]) -> list[Message]:
    count = sum(each.log is not LogStatus.READ and each.verdict.kind is Kind.UNKNOWN for each in tries)
    by_task = Message.counted(
        "The log of {count} try was not read. It is listed under its task, whatever its cause.",
        "The logs of {count} tries were not read. They are listed under their tasks, whatever their causes.",
        count,
    )
    return [by_task] if count else []
