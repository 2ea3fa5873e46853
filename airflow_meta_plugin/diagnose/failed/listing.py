"""The failed tries of a period, grouped by cause."""

from __future__ import annotations

from datetime import datetime, timedelta
from functools import partial

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.viewer import ONLY_READABLE_DAGS, Resource, Scope
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.db.lookup import find_dag
from airflow_meta_plugin.diagnose.advice.groups import for_groups
from airflow_meta_plugin.diagnose.advice.plan import Plan
from airflow_meta_plugin.diagnose.diagnosis import diagnosing
from airflow_meta_plugin.diagnose.failed.describing import describe, load_past
from airflow_meta_plugin.diagnose.failed.examining import Examined, Examiner
from airflow_meta_plugin.diagnose.failed.grouping import ended, grouped
from airflow_meta_plugin.diagnose.failed.reasons import examiner_of
from airflow_meta_plugin.diagnose.failed.results import Failure, FailureGroup, Failures, Kind
from airflow_meta_plugin.model.failures.rows import MOST_TRIES, Listing, failed_between
from airflow_meta_plugin.model.task_filter import TaskFilter
from airflow_meta_plugin.sources.logs.tails import LogStatus, Reach

MOST_AFFECTED = 100
_BARS = 24


def failures(request: RequestContext, dag_id: str | None, since: datetime, limit: int, offset: int) -> Failures:
    dags = readable_dags(request)
    with diagnosing(request) as diagnosis:
        examiner = examiner_of(diagnosis)
        if dag_id is not None:
            dag_id = examiner.reads.needed("dag", lambda reader: find_dag(reader, dags, dag_id or ""))
        wanted = TaskFilter(dags, dag_id, since=since, until=request.now)
        listing = list_tries(examiner, wanted, MOST_TRIES)
        tries = examiner.examine(listing.tries, Reach.REMOTE)
        groups = grouped(tries)
        shown = groups[offset : offset + limit]
        past = load_past(examiner.reads, [group[0].failed for group in shown])
        plans = for_groups(diagnosis, [[each.failed for each in group] for group in shown])
    page = [summed_up(describe(group[0], past), group, since, request.now, plan) for group, plan in zip(shown, plans)]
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


def readable_dags(request: RequestContext) -> Scope:
    return request.viewer.require(Resource.DAGS, Resource.RUNS, Resource.TASKS)


def list_tries(examiner: Examiner, wanted: TaskFilter, most: int, *, only_recent_runs: bool = False) -> Listing:
    events = examiner.request.viewer.scope(Resource.EVENTS)
    read = partial(failed_between, wanted=wanted, readable_events=events, most=most, only_recent_runs=only_recent_runs)
    return examiner.reads.needed("task_instance", read)


def summed_up(
    failure: Failure, tries: list[Examined], since: datetime, until: datetime, rerun: Plan | None = None
) -> FailureGroup:
    times = [ended(each) for each in tries]
    chart, period = [0] * _BARS, max(until - since, timedelta(seconds=1))
    for time in times:
        chart[max(0, min(_BARS - 1, int((time - since) / period * _BARS)))] += 1
    tasks = list(dict.fromkeys(each.failed.task for each in tries))
    owners = {name.strip() for listed in {each.failed.owners for each in tries} for name in (listed or "").split(",")}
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
        plan=Plan(failure.advice) + (rerun or Plan()) if tries[0].failed.is_unresolved else Plan(),
    )


def _unread(tries: list[Examined]) -> list[Message]:
    count = sum(each.log is not LogStatus.READ and each.verdict.kind is Kind.UNKNOWN for each in tries)
    by_task = Message.counted(
        "The log of {count} try was not read, so it is listed by task and not by cause. Why? on the task fetches its "
        "log.",
        "The logs of {count} tries were not read, so they are listed by task and not by cause. Why? on a task fetches "
        "its log.",
        count,
    )
    return [by_task] if count else []
