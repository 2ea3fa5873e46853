"""Chooses the rows of a run's timeline. They do not depend on the page."""

from __future__ import annotations

from datetime import datetime, timedelta
from operator import itemgetter
from typing import Iterator, Mapping

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.states import FINISHED
from airflow_meta_plugin.core.times import is_plausible
from airflow_meta_plugin.lineage.chart.rows import chart_row
from airflow_meta_plugin.lineage.chart.shapes import Bar, Chart
from airflow_meta_plugin.lineage.graph.nodes import worst_state
from airflow_meta_plugin.lineage.ordering import state_rank
from airflow_meta_plugin.lineage.results import TaskLineage
from airflow_meta_plugin.lineage.rows import Instance, TaskKey

MOST_ROWS = 300
_NOT_STARTED = ("scheduled", "queued")


class RunPlan:
    """One row for each task. A mapped task's row spans all its indexes, and shows one that failed or ended last."""

    def __init__(self, by_task: Mapping[str, list[Instance]], shown: list[str], until: datetime) -> None:
        """`shown` are the tasks that the graph does not fold. Only they get a row."""
        self._by_task, self._until = by_task, until
        kept = set(sorted(shown, key=self._importance)[:MOST_ROWS])
        self.keys = [self._key(task_id) for task_id in by_task if task_id in kept]

    def chart(self, tasks: Mapping[TaskKey, TaskLineage]) -> Chart:
        rows = [
            chart_row(
                tasks[task_id, map_index],
                self._until,
                state=worst_state({each.state for each in self._by_task[task_id]}),
                whole=self._all_indexes(task_id),
            )
            for task_id, map_index in self.keys
            if (task_id, map_index) in tasks
        ]
        # Tasks that never ran come last, still in dependency order.
        rows.sort(key=lambda row: (not row.bars, min((bar.start for bar in row.bars), default=self._until)))
        return Chart(rows, len(self._by_task) - len(rows))

    def _importance(self, task_id: str) -> tuple[bool, int, timedelta]:
        """Of tasks in one state, the longest first."""
        worst = self._by_task[task_id][0]
        took = worst.end_date - worst.start_date if worst.start_date and worst.end_date else timedelta(0)
        return worst.state != "failed", state_rank(worst.state), -took

    def _key(self, task_id: str) -> TaskKey:
        worst = self._by_task[task_id][0]
        if worst.state in ("failed", "up_for_retry"):
            return task_id, worst.map_index
        return task_id, max(self._ends(task_id), key=itemgetter(0), default=(None, worst))[1].map_index

    def _ends(self, task_id: str) -> Iterator[tuple[datetime, Instance]]:
        for each in self._by_task[task_id]:
            # A cleared task keeps the dates of the try before, and one that never ran is given dates too.
            if each.state not in (None, "removed", "upstream_failed"):
                end = each.end_date if each.state in FINISHED else self._until
                if end and is_plausible(end):
                    yield end, each

    def _all_indexes(self, task_id: str) -> Bar | None:
        count = len(self._by_task[task_id])
        spans = sorted(
            (min(each.start_date, end), end)
            for end, each in self._ends(task_id)
            # Likewise, one that waits to start again still has its old start.
            if each.state not in _NOT_STARTED and each.start_date and is_plausible(each.start_date)
        )
        if count < 2 or not spans:
            return None
        start, end, idle = *spans[0], timedelta(0)
        for since, until in spans:
            if since > end:
                idle += since - end
            if until > end:
                end = until
        text = Message(
            "All {count} instances: {time} of running, from {start}.", count=count, time=end - start - idle, start=start
        )
        return Bar("indexes", None, start, end, text, idle=idle)


def task_chart(tasks: list[TaskLineage], until: datetime) -> Chart:
    """For the page of one task: one row for each map index."""
    return Chart([chart_row(task, until, state=task.state, whole=None) for task in tasks], 0)
