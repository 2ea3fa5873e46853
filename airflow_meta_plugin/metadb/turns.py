"""Bounds how many requests of one process use the database at once, so that Airflow keeps its connections."""

from __future__ import annotations

import threading
from contextlib import contextmanager
from typing import Iterator

from airflow_meta_plugin.metadb.failures import too_busy

_MAX_WAITING = 30


class Turns:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._working = 0
        self._waiting = 0

    @contextmanager
    def take(self, at_once: int, patience_seconds: float) -> Iterator[None]:
        with self._changed:
            if self._waiting >= _MAX_WAITING:
                raise too_busy()
            self._waiting += 1
            got_turn = self._changed.wait_for(lambda: self._working < at_once, patience_seconds)
            self._waiting -= 1
            if not got_turn:
                raise too_busy()
            self._working += 1
        try:
            yield
        finally:
            with self._changed:
                self._working -= 1
                self._changed.notify()
