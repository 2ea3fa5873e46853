"""Which log is wanted, and what a store gives back."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from airflow_meta_plugin.core.refs import TaskRef

# How far a worker's or a store's clock may lag behind the one that timed the try.
_CLOCK_SKEW_SECONDS = 120


class FailedTry(NamedTuple):
    """A try that has ended. Its times tell it from an earlier try of the same number."""

    task: TaskRef
    try_number: int
    # On Airflow 3, `run_after` for a run that has no logical date.
    logical_date: datetime | None = None
    host: str | None = None
    dag_file: str | None = None
    # When it started or, if it never did, when it was queued.
    start: datetime | None = None
    end: datetime | None = None
    data_interval_start: datetime | None = None
    data_interval_end: datetime | None = None


class Reach(enum.Enum):
    """How far a request may go for a log."""

    # The log folder, and what earlier requests fetched.
    LOCAL = "local"
    # Also S3 and the workers, within one wait.
    REMOTE = "remote"
    # Also Airflow's own reader, which loads a whole log. For the tries of one task only.
    ANY_STORE = "any_store"


class Store(enum.Enum):
    LOCAL = "local"
    S3 = "s3"
    WORKER = "worker"
    AIRFLOW_READER = "airflow_reader"


class LogStatus(enum.Enum):
    READ = "read"
    MISSING = "missing"
    NOT_PERMITTED = "not_permitted"
    UNAVAILABLE = "unavailable"
    NOT_READ = "not_read"


@dataclass(frozen=True)
class Tail:
    data: bytes
    # Whether the log has more before `data`, whose first line is then a fragment.
    cut: bool
    # When the log was last written, in seconds since the epoch.
    written: float | None = None

    def belongs_to(self, wanted: FailedTry) -> bool:
        """An upload empties the local copy. A deleted run leaves its logs to a new run of the same id."""
        if self.written is None or wanted.start is None:
            return bool(self.data)
        return bool(self.data) and self.written >= wanted.start.timestamp() - _CLOCK_SKEW_SECONDS


class LogRefused(Exception):
    """This log cannot be read, though the store's other logs may be."""
