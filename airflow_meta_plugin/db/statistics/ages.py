"""How old a table's rows are. Few time columns have an index, so a large table is sampled."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.sql.conditions import same_run
from airflow_meta_plugin.db.tables import Table

SAMPLE_ROWS = 200_000
_PROBES = 900
_DAY = timedelta(days=1)
_RECENT = timedelta(days=7)


@dataclass(frozen=True)
class Ages:
    rows: int
    oldest: datetime | None
    # Rows older than the cutoff.
    old_rows: int
    # Over the last week.
    rows_per_day: int
    sampled: bool


def row_ages(reader: Reader, name: str, column: str, estimated_rows: int, before: datetime, now: datetime) -> Ages:
    table = reader.tables[name]
    sample = _sample(reader, table, column, estimated_rows) if estimated_rows > SAMPLE_ROWS else None
    counted = None if sample is None else _count(reader, sample, before, now)
    sampled = bool(counted and counted[0])
    if counted is None or not sampled:
        counted = _count(reader, sa.select(table.c[column].label("at")), before, now)
    seen, oldest, old, recent = counted
    days = min(max(now - oldest, _DAY), _RECENT) / _DAY if oldest else 1
    if not sampled:
        return Ages(seen, oldest, old, round(recent / days), sampled)
    rows, old_rows, rows_per_day = (_roughly(each * estimated_rows / seen) for each in (seen, old, recent / days))
    return Ages(rows, oldest, old_rows, rows_per_day, sampled)


def _roughly(number: float) -> int:
    return int(float(f"{number:.2g}"))


def _count(reader: Reader, times: Any, before: datetime, now: datetime) -> Any:
    at = times.subquery().c.at
    among = [sa.func.count(sa.case((condition, 1))) for condition in (at < before, at.between(now - _RECENT, now))]
    return reader.rows(sa.select(sa.func.count(), sa.func.min(at), *among))[0]


def _sample(reader: Reader, table: Table, column: str, rows: int) -> Any:
    if reader.dialect == "postgresql":
        pages = sa.tablesample(table.source, sa.func.system(100 * SAMPLE_ROWS / rows), seed=sa.literal(0))
        return sa.select(pages.c[column].label("at"))
    times = sa.select(table.c[column].label("at"))
    for key in ("id", "dag_run_id"):
        if table.has(key) and isinstance(table.c[key].type, sa.Integer):
            return times.where(_evenly_spread(reader, table.c[key]))
    if table.has("dag_id") and table.has("run_id"):
        run = reader.tables.dag_run
        return times.join_from(run, table, same_run(run, table)).where(_evenly_spread(reader, run.c.id))
    return None


def _evenly_spread(reader: Reader, key: Any) -> Any:
    ends = [sa.select(end(key)).scalar_subquery() for end in (sa.func.min, sa.func.max)]
    first, last = reader.rows(sa.select(*ends))[0]
    return sa.false() if first is None else key.in_(list(range(first, last + 1, (last - first) // _PROBES + 1)))
