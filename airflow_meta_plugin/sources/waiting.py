"""Waits a bounded time for calls that may never return, such as a name lookup."""

from __future__ import annotations

import threading
import time
from collections import deque
from contextlib import suppress
from typing import Callable, Iterable

from airflow import settings as airflow_settings

_THREADS_OF_A_REQUEST = 16
# Threads that were given up on count until they end.
_threads_of_the_process = threading.BoundedSemaphore(64)


def run_until(deadline: float, jobs: Iterable[Callable[[], None]]) -> None:
    """Starts no job after the deadline, and leaves behind any that is still running.

    Not a ThreadPoolExecutor, whose threads would keep the command from exiting.
    """
    waiting = deque(jobs)

    def work() -> None:
        try:
            with suppress(IndexError):
                while time.monotonic() < deadline:
                    waiting.popleft()()
        finally:
            _threads_of_the_process.release()
            # Looking up a connection gives this thread a session of Airflow's.
            airflow_settings.Session.remove()

    threads = []
    for _ in range(min(len(waiting), _THREADS_OF_A_REQUEST)):
        if _threads_of_the_process.acquire(blocking=False):
            threads.append(threading.Thread(target=work, name="diagnostics-source", daemon=True))
            threads[-1].start()
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
