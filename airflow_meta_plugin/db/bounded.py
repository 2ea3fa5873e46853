"""A read with a time limit on the whole of it, for work that takes many statements or long ones."""

from __future__ import annotations

import math
import time
from contextlib import contextmanager
from datetime import timedelta
from typing import Iterator

from sqlalchemy import event

from airflow_meta_plugin.core.errors import TooSlow
from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.db.database import Database, Reader

# `Database.read` puts each of these back.
_LOCK_WAIT = {
    "postgresql": "SET LOCAL lock_timeout = {milliseconds}",
    "mysql": "SET SESSION lock_wait_timeout = {seconds}",
    "sqlite": "PRAGMA busy_timeout = {milliseconds}",
}


@contextmanager
def read_within(db: Database, whole: float, statement: float, lock_wait: float) -> Iterator[Reader]:
    """All limits are in seconds. No statement starts once `whole` has passed."""
    deadline = time.monotonic() + whole

    def stop_if_late(*_: object) -> None:
        if time.monotonic() > deadline:
            raise TooSlow(Message("Reading took over {limit}.", limit=timedelta(seconds=whole)))

    with db.read(statement) as reader:
        if lock_wait < statement:
            limits = {"milliseconds": math.ceil(lock_wait * 1000), "seconds": math.ceil(lock_wait)}
            reader.connection.exec_driver_sql(_LOCK_WAIT[reader.dialect].format(**limits))
        event.listen(reader.connection, "before_cursor_execute", stop_if_late)
        try:
            yield reader
        finally:
            event.remove(reader.connection, "before_cursor_execute", stop_if_late)
