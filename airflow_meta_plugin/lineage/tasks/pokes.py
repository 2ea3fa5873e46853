"""Loads the reschedules of one page of task instances. One sensor can have tens of thousands."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.records import reschedule_try_number, reschedules_by_task
from airflow_meta_plugin.db.sql.reuse import built_once, given
from airflow_meta_plugin.lineage.results import Reschedule
from airflow_meta_plugin.lineage.rows import TaskKey
from airflow_meta_plugin.lineage.tasks.records import Selection, is_listed, of_page


@dataclass
class Pokes:
    count: int = 0
    first_by_try: dict[int, datetime] = field(default_factory=dict)
    # Those of the page, oldest first.
    listed: list[Reschedule] = field(default_factory=list)


def load_pokes(reader: Reader, page: Selection) -> dict[TaskKey, Pokes]:
    tries = page.read(reader, _by_try)
    found: dict[TaskKey, Pokes] = {}
    for task_id, map_index, number, count, first, _ in tries:
        own = found.setdefault((task_id, map_index), Pokes())
        own.count += count
        own.first_by_try[number] = first
    if found:
        rows = page.read(reader, _of_one_task if len(found) == 1 else _of_each, last_id=max(row[-1] for row in tries))
        for row in sorted(rows, key=lambda row: row.id):
            listed = Reschedule(row.try_number, row.start_date, row.end_date, row.reschedule_date)
            found[row.task_id, row.map_index].listed.append(listed)
    return found


def _pokes(reader: Reader, terms: int) -> Any:
    source, poke, owner = reschedules_by_task(reader, lambda tasks: of_page(tasks, terms))
    return (
        sa.select(owner.c.task_id, owner.c.map_index, reschedule_try_number(reader))
        .add_columns(poke.c.start_date, poke.c.end_date, poke.c.reschedule_date, poke.c.id)
        .select_from(source)
        .where(of_page(owner, terms))
        .subquery("pokes")
    )


@built_once
def _by_try(reader: Reader, terms: int) -> Any:
    pokes = _pokes(reader, terms)
    of_a_try = (pokes.c.task_id, pokes.c.map_index, pokes.c.try_number)
    figures = (sa.func.count(), sa.func.min(pokes.c.start_date), sa.func.max(pokes.c.id))
    return sa.select(*of_a_try, *figures).group_by(*of_a_try)


@built_once
def _of_one_task(reader: Reader, terms: int) -> Any:
    pokes = _pokes(reader, terms)
    # Without the last id, the database may scan back from the end of the table through other tasks' rows.
    latest = sa.select(pokes).where(pokes.c.id <= given("last_id")).order_by(pokes.c.id.desc())
    return latest.offset(given("skip_latest")).limit(given("per_task"))


@built_once
def _of_each(reader: Reader, terms: int) -> Any:
    pokes = _pokes(reader, terms)
    back = sa.func.row_number().over(partition_by=[pokes.c.task_id, pokes.c.map_index], order_by=pokes.c.id.desc())
    numbered = sa.select(pokes, back.label("back")).subquery()
    return sa.select(numbered).where(is_listed(numbered.c.back))
