"""Which tasks take up a pool's slots, for the diagnosis in Python and for the query `pools` in SQL."""

from __future__ import annotations

from typing import Any, Mapping

import sqlalchemy as sa

from airflow_meta_plugin.db.tables import Table

UNLIMITED = -1


def states_holding_slots(include_deferred: bool | None) -> tuple[str, ...]:
    return ("queued", "running", "deferred") if include_deferred else ("queued", "running")


def open_slots_in_sql(pool: Table, slots_by_state: Mapping[str, Any]) -> Any:
    """NULL for an unlimited pool."""

    def free(include_deferred: bool) -> Any:
        first, *others = (slots_by_state[state] for state in states_holding_slots(include_deferred))
        return pool.c.slots - sum(others, first)

    with_deferred = [(pool.c.include_deferred, free(True))] if pool.has("include_deferred") else []
    return sa.case((pool.c.slots == UNLIMITED, sa.null()), *with_deferred, else_=free(False))
