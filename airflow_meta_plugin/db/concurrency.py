"""Bounds how many requests of one process use the database at once, so that Airflow keeps its connections."""

from __future__ import annotations

import threading
import time
from contextlib import contextmanager
from typing import Callable, Iterator

from airflow_meta_plugin.db.failures import too_busy

MOST_WAITING = 30


class ConcurrencyLimiter:
    """Admits requests in order of arrival, so that none times out because later ones overtook it."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        # The running requests, followed by the waiting ones.
        self._line: list[object] = []

    @contextmanager
    def take(
        self, at_once: int, patience_seconds: float, before_waiting: Callable[[], object] = lambda: None
    ) -> Iterator[None]:
        place = object()
        with self._changed:
            if len(self._line) >= at_once + MOST_WAITING:
                raise too_busy()
            must_wait = len(self._line) >= at_once
            self._line.append(place)
        try:
            if must_wait:
                before_waiting()
            with self._changed:
                if not self._changed.wait_for(lambda: place in self._line[:at_once], patience_seconds):
                    raise too_busy()
            yield
        finally:
            with self._changed:
                self._line.remove(place)
                self._changed.notify_all()


def let_other_threads_run() -> None:
    """Call it often in long work. Else Airflow's own requests wait 5 ms for the GIL after each read or write."""
    time.sleep(0)
