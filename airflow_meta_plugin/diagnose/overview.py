"""All that is stuck now, grouped by root cause."""

from __future__ import annotations

import heapq
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice
from typing import Hashable

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.diagnose.codes import CLEARS, NEEDS_ACTION, SEVERITY, Outlook
from airflow_meta_plugin.diagnose.diagnosis import Diagnosis
from airflow_meta_plugin.diagnose.redaction import Reason
from airflow_meta_plugin.diagnose.stuck.survey import Held, Survey, Waiter

MOST_AFFECTED = 100
NOT_ALL_EXAMINED = Message("No problem was found, but not everything could be examined.")


@dataclass(frozen=True)
class Group:
    root: Reason
    outlook: Outlook
    count: int
    # How many of them are tasks, runs and DAGs.
    counts: dict[str, int]
    since: datetime | None
    longest_wait: timedelta | None
    # The longest waiting first, and at most MOST_AFFECTED.
    affected: list[Ref]

    @property
    def held(self) -> list[Message]:
        wordings = (
            Message.counted("{count} task", "{count} tasks", self.counts.get("task", 0)),
            Message.counted("{count} run", "{count} runs", self.counts.get("run", 0)),
            Message.counted("{count} DAG", "{count} DAGs", self.counts.get("dag", 0)),
        )
        return [each for each in wordings if each.params["count"]]


@dataclass(frozen=True)
class Count:
    count: int
    # If false, there may be more.
    complete: bool


@dataclass(frozen=True)
class Overview:
    groups: list[Group]
    # Over all pages.
    total: int
    needing_action: int
    # The tasks, runs and DAGs whose wait is not known to end by itself.
    stuck_count: Count
    # Nothing is stuck, though some things may wait for capacity.
    healthy: bool
    headline: Message
    # What could not be read, and how many tasks, runs and DAGs were not judged for that or for lack of time.
    gaps: list[Message]
    not_examined: int
    limit: int
    offset: int
    truncated: bool


def stuck_groups(diagnosis: Diagnosis, limit: int = 100, offset: int = 0) -> Overview:
    survey = Survey(diagnosis)
    survey.run()
    by_root: dict[Hashable, list[Held]] = {}
    for held in survey.held:
        by_root.setdefault(held.root.group_key, []).append(held)
    groups = sorted((_Tally(diagnosis, survey, parts) for parts in by_root.values()), key=_Tally.urgency)
    outlooks, gaps = Counter(group.outlook for group in groups), diagnosis.gaps
    if survey.not_examined:
        gaps.append(
            Message.counted(
                "{count} waiting task, run or DAG was not examined.",
                "{count} waiting tasks, runs and DAGs were not examined.",
                survey.not_examined,
            )
        )
    every_dag = diagnosis.request.viewer.scope(Resource.TASKS).everything
    return Overview(
        [group.shown() for group in groups[offset : offset + limit]],
        total=len(groups),
        needing_action=outlooks[NEEDS_ACTION],
        stuck_count=Count(sum(group.size for group in groups if group.outlook is not CLEARS), not gaps),
        healthy=outlooks[CLEARS] == len(groups) and not gaps,
        headline=_headline(outlooks, len(groups), every_dag=every_dag, complete=not gaps),
        gaps=gaps,
        not_examined=survey.not_examined,
        limit=limit,
        offset=offset,
        truncated=len(groups) > offset + limit,
    )


class _Tally:
    """All that one root cause holds up. Only the groups on the page are worked out in full."""

    def __init__(self, diagnosis: Diagnosis, survey: Survey, parts: list[Held]) -> None:
        self._diagnosis, self._survey, self._now = diagnosis, survey, diagnosis.facts.now
        self._parts = sorted(parts, key=lambda held: self._order(held.waiters[0]) if held.waiters else (self._now,))
        self._root = min((held.root for held in self._parts), key=lambda root: root.guess)
        self.outlook = max(
            CLEARS, diagnosis.chains.outlook(self._root), *(held.outlook for held in parts), key=SEVERITY.__getitem__
        )
        self._counts: Counter[str] = Counter()
        for held in parts:
            if held.waiters:
                self._counts[held.waiters[0].subject.kind] += survey.count(held)
        self.size = sum(self._counts.values())

    def urgency(self) -> tuple[int, bool, int, datetime]:
        return (
            -SEVERITY[self.outlook],
            self._root.subject.kind != "component",
            -self.size,
            self._since() or self._now,
        )

    def shown(self) -> Group:
        reason = self._diagnosis.reason(self._root, is_awaited=True)
        since = self._since() or reason.since
        longest_first = heapq.merge(*map(self._survey.waiters, self._parts[:MOST_AFFECTED]), key=self._order)
        return Group(
            reason,
            self.outlook,
            self.size,
            dict(self._counts),
            since,
            max(self._now - since, timedelta(0)) if since else None,
            [ref for ref, _ in islice(longest_first, MOST_AFFECTED)],
        )

    def _since(self) -> datetime | None:
        return next((held.waiters[0].since for held in self._parts if held.waiters), None)

    def _order(self, waiter: Waiter) -> tuple[datetime, str, str, str, int]:
        ref = waiter.subject
        return waiter.since or self._now, ref.dag_id or "", ref.run_id or "", ref.task_id or "", ref.map_index or 0


def headline_for_action(problems: int) -> Message:
    return Message.counted("{count} problem needs action.", "{count} problems need action.", problems)


def _headline(outlooks: Counter[Outlook], total: int, *, every_dag: bool, complete: bool) -> Message:
    if outlooks[NEEDS_ACTION]:
        return headline_for_action(outlooks[NEEDS_ACTION])
    if not complete:
        return NOT_ALL_EXAMINED
    if total > outlooks[CLEARS]:
        return Message("Nothing is known to need action, but some waits may never end.")
    if total:
        return Message("Nothing needs action. Some work waits, and will go on by itself.")
    return (
        Message("Nothing is stuck.")
        if every_dag
        else Message("Nothing is stuck in the DAGs whose tasks you have access to.")
    )
