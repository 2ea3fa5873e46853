"""How many failed tries, reschedules and XComs each task of a run has, over all its indexes."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Iterable, Mapping

import sqlalchemy as sa

from airflow_meta_plugin.lineage.graph import Badges
from airflow_meta_plugin.lineage.results import RunFacts, TaskKey, TaskLineage
from airflow_meta_plugin.metadb.database import Reader
from airflow_meta_plugin.metadb.records import reschedules_with_tasks

_FAILED = ("failed", "up_for_retry")


@dataclass(frozen=True)
class Counts:
    """By task id. A kind that was not read is empty."""

    failed_tries: Counter[str] = field(default_factory=Counter)
    reschedules: Counter[str] = field(default_factory=Counter)
    xcoms: Counter[str] = field(default_factory=Counter)

    def badges(self, task_id: str) -> Badges:
        return Badges(self.failed_tries[task_id], self.reschedules[task_id], self.xcoms[task_id])


def load_counts(
    reader: Reader, run: RunFacts, instances: Iterable[Any], known: Mapping[TaskKey, TaskLineage], omitted: list[str]
) -> Counts:
    """`known` are the instances whose tries are already merged. Nothing is counted of an `omitted` section."""
    tables, counts = reader.tables, Counts()
    if "attempts" not in omitted:
        counts.failed_tries.update(_failed_tries(reader, run, instances, known))
    for name, counter, table, source in (
        ("reschedules", counts.reschedules, tables.task_instance, reschedules_with_tasks(tables)),
        ("xcoms", counts.xcoms, tables.xcom, tables.xcom),
    ):
        if name not in omitted:
            counted = sa.select(table.c.task_id, sa.func.count()).select_from(source).where(*_of_run(table, run))
            counter.update({row[0]: row[1] for row in reader.rows(counted.group_by(table.c.task_id))})
    return counts


def _failed_tries(
    reader: Reader, run: RunFacts, instances: Iterable[Any], known: Mapping[TaskKey, TaskLineage]
) -> Counter[str]:
    """One try can be in `task_instance`, its history and `task_fail` at once, and in the last more than once."""
    archived, reported = _per_instance(reader, run, "task_instance_history"), _per_instance(reader, run, "task_fail")
    failed: Counter[str] = Counter()
    for instance in instances:
        key, started = (instance.task_id, instance.map_index), instance.try_number or 0
        if key in known:
            failed[instance.task_id] += sum(attempt.state == "failed" for attempt in known[key].attempts)
            continue
        earlier, latest = archived.get(key, (0, 0))
        numbered = earlier + (instance.state in _FAILED and started > latest)
        failed[instance.task_id] += max(numbered, min(reported.get(key, (0, 0))[0], max(started, 1)))
    return failed


def _per_instance(reader: Reader, run: RunFacts, name: str) -> dict[TaskKey, tuple[int, int]]:
    """How many failures a table holds of each task instance, and the number of the latest if it numbers them."""
    if not reader.tables.has(name):
        return {}
    table = reader.tables[name]
    key, numbers_tries = (table.c.task_id, table.c.map_index), table.has("try_number")
    latest = sa.func.max(table.c.try_number) if numbers_tries else sa.literal(0)
    failures = [table.c.state.in_(_FAILED), table.c.try_number > 0] if numbers_tries else []
    rows = reader.rows(sa.select(*key, sa.func.count(), latest).where(*_of_run(table, run), *failures).group_by(*key))
    return {(task_id, map_index): (count, number) for task_id, map_index, count, number in rows}


def _of_run(table: Any, run: RunFacts) -> list[Any]:
    return [table.c.dag_id == run.dag_id, table.c.run_id == run.run_id]
