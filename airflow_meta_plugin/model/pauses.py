"""When a DAG's pause switch was used. Only the event log knows, and not always which way."""

from __future__ import annotations

from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from airflow_meta_plugin.db.database import Reader

PAUSE_COMMAND, UNPAUSE_COMMAND = "cli_dag_pause", "cli_dag_unpause"
# These are logged alike for pausing and for unpausing.
EITHER_WAY = ("paused", "patch_dag", "api.patch_dag", "ui.patch_dag")
_MOST = 200


class Switch(NamedTuple):
    event: str
    owner: str | None
    time: datetime


def switches(reader: Reader, dag_id: str) -> list[Switch]:
    """The latest first."""
    log = reader.tables.log
    events = log.c.event.in_([PAUSE_COMMAND, UNPAUSE_COMMAND, *EITHER_WAY])
    used = sa.select(log.c.event, log.c.owner, log.c.dttm).where(log.c.dag_id == dag_id, events, log.c.dttm.isnot(None))
    return list(map(Switch._make, reader.each(used.order_by(log.c.dttm.desc()).limit(_MOST))))
