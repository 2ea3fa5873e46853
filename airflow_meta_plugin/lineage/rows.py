"""The database rows that lineage reads. Each field is the column of the same name."""

from __future__ import annotations

from datetime import datetime
from typing import NamedTuple, Tuple

# A task id and a map index.
TaskKey = Tuple[str, int]


class Instance(NamedTuple):
    """What is read of every task instance of a run."""

    task_id: str
    map_index: int
    state: str | None
    try_number: int | None
    start_date: datetime | None
    end_date: datetime | None


class InstanceDetails(NamedTuple):
    """What is read of a task instance on the page."""

    state: str | None
    try_number: int | None
    start_date: datetime | None
    end_date: datetime | None
    hostname: str | None
    operator: str | None
    queued_dttm: datetime | None


class HistoryRow(NamedTuple):
    state: str | None
    try_number: int
    start_date: datetime | None
    end_date: datetime | None
    hostname: str | None


class TaskFailRow(NamedTuple):
    start_date: datetime | None
    end_date: datetime | None


class LogRow(NamedTuple):
    dttm: datetime
    event: str
    owner: str | None
    try_number: int | None
    # Not columns: whether a sensor logs this event at every poke, whether it ends a try, and how many events of the
    # task are the same in both respects.
    routine: int
    ending: int
    total: int
