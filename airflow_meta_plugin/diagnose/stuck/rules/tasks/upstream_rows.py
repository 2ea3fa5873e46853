"""The task instances that a trigger rule counts. They are counted once, however many tasks depend on them."""

from __future__ import annotations

from collections import Counter
from functools import cached_property
from typing import NamedTuple, Optional, Tuple

from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.db.release.scheduling import RULES
from airflow_meta_plugin.diagnose.causes import Wait
from airflow_meta_plugin.model.facts.rows import Run, Task
from airflow_meta_plugin.model.facts.store import Facts, memoized
from airflow_meta_plugin.model.structure import TaskStructure

_States = Tuple[Optional[str], ...]


class Size(NamedTuple):
    total: int
    setups: int


class UpstreamRows:
    def __init__(self, by_task: list[tuple[TaskStructure, list[Task]]]) -> None:
        self._by_task = by_task
        self.rows = [row for _, rows in by_task for row in rows]
        self.counts = Counter(row.state for row in self.rows)
        self.setup_counts = Counter(row.state for task, rows in by_task if task.is_setup for row in rows)
        self.any_mapped = any(task.is_mapped or task.mapped_group for task, _ in by_task)
        self._sizes: dict[bool, Size] = {}
        self._in_state: dict[_States, list[Ref]] = {}
        self._waits: dict[tuple[_States, bool], Wait] = {}

    @cached_property
    def states(self) -> dict[Ref, str | None]:
        return {row.ref: row.state for row in self.rows}

    def size(self, any_mapped: bool) -> Size:
        """How many upstream task instances Airflow expects, which can differ from how many rows there are."""
        if any_mapped not in self._sizes:
            sizes = [(task.is_setup, _expected(rows, any_mapped)) for task, rows in self._by_task]
            self._sizes[any_mapped] = Size(sum(size for _, size in sizes), sum(size for setup, size in sizes if setup))
        return self._sizes[any_mapped]

    def in_state(self, states: _States) -> list[Ref]:
        if states not in self._in_state:
            self._in_state[states] = [row.ref for row in self.rows if row.state in states]
        return self._in_state[states]

    def wait_for(self, states: _States, any_of: bool) -> Wait:
        if (states, any_of) not in self._waits:
            self._waits[states, any_of] = Wait(self.in_state(states), any_of)
        return self._waits[states, any_of]


def _expected(rows: list[Task], any_mapped: bool) -> int:
    if not RULES.counts_upstream_rows:
        return 1 + sum(row.map_index > 0 for row in rows)
    return len(rows) if any_mapped else 1


@memoized
def upstream_rows(facts: Facts, run: Run, task_ids: tuple[str, ...], indexes: tuple[int, ...] | None) -> UpstreamRows:
    """The rows of these tasks at these map indexes or, for None, at all of them."""
    by_task = []
    for task in filter(None, (facts.task_structure(run, task_id) for task_id in task_ids)):
        rows = facts.tasks[run.id].get(task.task_id, {})
        by_task.append(
            (task, [rows[index] for index in (rows if indexes is None else sorted(set(indexes))) if index in rows])
        )
    return UpstreamRows(by_task)
