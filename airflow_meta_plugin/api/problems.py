"""The overview as one list: every kind of problem by urgency, and each said once."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator, NamedTuple, Sequence

from airflow_meta_plugin.checks.results import FAIL, CheckResult
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.diagnose.codes import CLEARS, NEEDS_ACTION
from airflow_meta_plugin.diagnose.failed.overview import FullOverview
from airflow_meta_plugin.diagnose.failed.results import FailureGroup
from airflow_meta_plugin.diagnose.late.results import LateRun
from airflow_meta_plugin.diagnose.overview import Group

_COMPONENT_DOWN, _NEEDS_ACTION, _LATE, _IN_DOUBT, _CLEARS_ITSELF = range(5)
_IN_THE_QUEUE = ("queued_not_started", "queue_unserved", "workers_busy", "broker_down")
# The root causes that say what a check would say.
_CODES_OF_CHECK = {
    "pool_pressure": ("pool_missing", "pool_closed", "pool_too_small", "pool_full"),
    "import_errors": ("import_error",),
    "stuck_queued": _IN_THE_QUEUE,
    "workers": _IN_THE_QUEUE,
    "lost_tasks": ("heartbeat_lost",),
    "long_running": ("running",),
}


class Problem(NamedTuple):
    rank: int
    # How many tasks, runs or DAGs it affects.
    size: int
    # "stuck", "failed", "late" or "check".
    kind: str
    item: Group | FailureGroup | LateRun | CheckResult


def problems(overview: FullOverview, late: Sequence[LateRun] = (), checks: Sequence[CheckResult] = ()) -> list[Problem]:
    """Only the stuck work is paged, so the rest is on the first page alone."""
    found = [Problem(_rank(group), group.count, "stuck", group) for group in overview.groups]
    if not overview.offset:
        found += _others(overview, late, checks)
    return sorted(found, key=lambda each: (each.rank, -each.size))


def failing_checks_in(listed: Sequence[Problem]) -> int:
    return sum(each.kind == "check" and each.rank == _NEEDS_ACTION for each in listed)


def _rank(group: Group) -> int:
    if group.outlook is NEEDS_ACTION:
        return _COMPONENT_DOWN if group.root.subject.kind == "component" else _NEEDS_ACTION
    return _CLEARS_ITSELF if group.outlook is CLEARS else _IN_DOUBT


def _others(overview: FullOverview, late: Sequence[LateRun], checks: Sequence[CheckResult]) -> Iterator[Problem]:
    failed_roots = {group.root.failure.subject for group in overview.groups if group.root.failure}
    for failed in overview.failures:
        if not failed_roots.issuperset(failed.affected[: failed.unresolved]):
            yield Problem(_NEEDS_ACTION, failed.unresolved, "failed", failed)
    yield from (Problem(_LATE, 0, "late", run) for run in late)
    for check in filter(None, (_news_in(check, overview.groups) for check in checks)):
        yield Problem(_NEEDS_ACTION if check.status == FAIL else _IN_DOUBT, 0, "check", check)


def _news_in(check: CheckResult, groups: Sequence[Group]) -> CheckResult | None:
    """The check without the findings that the groups tell already, or None if that is all of them."""
    if any(group.root.subject == Ref.named("component", check.name) for group in groups):
        return None
    alike = [group for group in groups if group.root.code in _CODES_OF_CHECK.get(check.name, ())]
    told = {ref for group in alike for ref in (group.root.subject, *group.root.culprits, *group.affected)}
    news = [finding for finding in check.findings if not _is_among(finding.subject, told)]
    if len(news) == len(check.findings):
        return check
    # Only the first findings are listed. The rest are told too if the groups have as many things of that kind.
    kind = next(each.subject.kind for each in check.findings if each.subject and each not in news)
    room = sum(group.count for group in alike) if kind == "task" else sum(ref.kind == kind for ref in told)
    return replace(check, findings=news) if news or check.count > room else None


def _is_among(subject: Ref | None, told: set[Ref]) -> bool:
    if subject is None or subject.kind != "file":
        return subject in told
    # Airflow 3 keeps an import error under the path within its bundle, and a DAG under the whole path.
    return any(f"/{ref.name}".endswith(f"/{subject.name}") for ref in told if ref.kind == "file")
