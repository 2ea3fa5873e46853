"""Loads the reschedules of one page of task instances. One sensor can have tens of thousands."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.records import reschedule_try_number, reschedules_by_task
from airflow_meta_plugin.lineage.results import Reschedule
from airflow_meta_plugin.lineage.rows import TaskKey
from airflow_meta_plugin.lineage.tasks.records import Selection


@dataclass
class Pokes:
    count: int = 0
    first_by_try: dict[int, datetime] = field(default_factory=dict)
    # Those of the page, oldest first.
    listed: list[Reschedule] = field(default_factory=list)


def load_pokes(reader: Reader, page: Selection) -> dict[TaskKey, Pokes]:
    source, poke, owner = reschedules_by_task(reader)
    pokes = (
        sa.select(owner.c.task_id, owner.c.map_index, reschedule_try_number(reader))
        .add_columns(poke.c.start_date, poke.c.end_date, poke.c.reschedule_date, poke.c.id)
        .select_from(source)
        .where(*page.rows_of(owner))
        .subquery("pokes")
    )
    of_a_try = (pokes.c.task_id, pokes.c.map_index, pokes.c.try_number)
    figures = (sa.func.count(), sa.func.min(pokes.c.start_date), sa.func.max(pokes.c.id))
    tries = reader.rows(sa.select(*of_a_try, *figures).group_by(*of_a_try))
    found: dict[TaskKey, Pokes] = {}
    for task_id, map_index, number, count, first, _ in tries:
        own = found.setdefault((task_id, map_index), Pokes())
        own.count += count
        own.first_by_try[number] = first
    if found:
        listing = _of_one_task(pokes, page, max(row[-1] for row in tries)) if len(found) == 1 else _of_each(pokes, page)
        for row in sorted(reader.rows(listing), key=lambda row: row.id):
            listed = Reschedule(row.try_number, row.start_date, row.end_date, row.reschedule_date)
            found[row.task_id, row.map_index].listed.append(listed)
    return found


def _of_one_task(pokes: Any, page: Selection, last_id: int) -> Any:
    # Without the last id, the database may scan back from the end of the table through other tasks' rows.
    latest = sa.select(pokes).where(pokes.c.id <= last_id).order_by(pokes.c.id.desc())
    return latest.offset(page.skip_latest).limit(page.per_task)


def _of_each(pokes: Any, page: Selection) -> Any:
    back = sa.func.row_number().over(partition_by=[pokes.c.task_id, pokes.c.map_index], order_by=pokes.c.id.desc())
    numbered = sa.select(pokes, back.label("back")).subquery()
    return sa.select(numbered).where(page.holds(numbered.c.back))
