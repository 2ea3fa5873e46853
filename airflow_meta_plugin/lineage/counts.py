"""How many failed tries, reschedules and XComs each task of a run has, over all its indexes."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Mapping, Sequence

import sqlalchemy as sa

from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.records import reschedules_by_task, xcoms_of_run
from airflow_meta_plugin.lineage.graph import Badges
from airflow_meta_plugin.lineage.results import RunFacts, TaskKey, TaskLineage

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
    reader: Reader, run: RunFacts, instances: Sequence[Any], known: Mapping[TaskKey, TaskLineage], omitted: list[str]
) -> Counts:
    """`known` are the instances whose tries are already merged. Nothing is counted of an `omitted` section."""
    tables, counts = reader.tables, Counts()
    if "attempts" not in omitted:
        counts.failed_tries.update(_failed_tries(reader, run, instances, known))
    xcom, (pokes, owner) = tables.xcom, reschedules_by_task(reader)
    for name, counter, task_id, source, of_run in (
        ("reschedules", counts.reschedules, owner.c.task_id, pokes, _of_run(owner, run)),
        ("xcoms", counts.xcoms, xcom.c.task_id, xcom, xcoms_of_run(tables, run.dag_id, run.run_id)),
    ):
        if name not in omitted:
            counted = sa.select(task_id, sa.func.count()).select_from(source).where(of_run)
            counter.update({row[0]: row[1] for row in reader.rows(counted.group_by(task_id))})
    return counts


def _failed_tries(
    reader: Reader, run: RunFacts, instances: Sequence[Any], known: Mapping[TaskKey, TaskLineage]
) -> Counter[str]:
    """One try can be in `task_instance`, its history and `task_fail` at once, and in the last more than once."""
    # The indexes of these tables have the task before the run.
    task_ids = {each.task_id for each in instances if (each.task_id, each.map_index) not in known}
    archived, reported = (_per_instance(reader, run, task_ids, name) for name in ("task_instance_history", "task_fail"))
    failed: Counter[str] = Counter()
    for instance in instances:
        key, started = (instance.task_id, instance.map_index), instance.try_number or 0
        if key in known:
            failed[instance.task_id] += sum(attempt.state == "failed" for attempt in known[key].attempts)
        elif instance.state in _FAILED or key in archived or key in reported:
            earlier, latest = archived.get(key, (0, 0))
            numbered = earlier + (instance.state in _FAILED and started > latest)
            failed[instance.task_id] += max(numbered, min(reported.get(key, (0, 0))[0], max(started, 1)))
    return failed


def _per_instance(reader: Reader, run: RunFacts, task_ids: set[str], name: str) -> dict[TaskKey, tuple[int, int]]:
    """How many failures a table holds of each task instance, and the number of the latest if it numbers them."""
    if not (task_ids and reader.tables.has(name)):
        return {}
    table = reader.tables[name]
    key, numbers_tries = (table.c.task_id, table.c.map_index), table.has("try_number")
    latest = sa.func.max(table.c.try_number) if numbers_tries else sa.literal(0)
    failures = [table.c.state.in_(_FAILED), table.c.try_number > 0] if numbers_tries else []
    rows = reader.rows(
        sa.select(*key, sa.func.count(), latest)
        .where(_of_run(table, run), table.c.task_id.in_(task_ids), *failures)
        .group_by(*key)
    )
    return {(task_id, map_index): (count, number) for task_id, map_index, count, number in rows}


def _of_run(table: Any, run: RunFacts) -> Any:
    return sa.and_(table.c.dag_id == run.dag_id, table.c.run_id == run.run_id)
