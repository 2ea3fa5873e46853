"""Starts child processes, watches them, and leaves none behind."""

from __future__ import annotations

import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Callable, Iterator

import psutil  # type: ignore[import-untyped]

from airflow_meta_plugin.demo.errors import DemoFailed, Interrupted
from airflow_meta_plugin.demo.home import child_environment

POLL_SECONDS = 0.25
GRACE_SECONDS = 5
PATIENCE_SECONDS = 600
TAIL_LINES = 25


@contextmanager
def stop_signals() -> Iterator[list[int]]:
    """Records stop signals instead of raising, so that none can interrupt a start-up or clean-up halfway."""
    received: list[int] = []
    numbers = [signal.SIGINT, signal.SIGTERM, signal.SIGQUIT]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        numbers.append(signal.SIGHUP)
    previous = {number: signal.signal(number, lambda caught, _: received.append(caught)) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


class Supervisor:
    def __init__(self, home: Path, signals: list[int]) -> None:
        self._home = home
        self._signals = signals
        self._children: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, name: str, command: list[str]) -> None:
        # A new process session keeps Ctrl-C from reaching the child, and lets us find all that the child starts.
        with self._log(name).open("wb") as log:
            self._children[name] = subprocess.Popen(
                command,
                cwd=self._home,
                env=child_environment(self._home),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    def run(self, name: str, command: list[str]) -> None:
        """Runs a one-off command and waits for it to exit."""
        self.start(name, command)
        self.wait_for(name, lambda: self._children[name].poll() == 0, may_end=name)
        del self._children[name]

    def wait_for(self, name: str, is_ready: Callable[[], bool], may_end: str | None = None) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not is_ready():
            if time.monotonic() > deadline:
                raise self._failure(name, f"was not ready after {PATIENCE_SECONDS} seconds")
            self.pause(may_end)

    def pause(self, may_end: str | None = None) -> None:
        """Wait a moment, then raise if we were asked to stop or a child has died."""
        time.sleep(POLL_SECONDS)
        if self._signals:
            raise Interrupted
        for name, child in self._children.items():
            status = child.poll()
            if status is not None and (name, status) != (may_end, 0):
                how = f"was killed by signal {-status}" if status < 0 else f"stopped with exit status {status}"
                raise self._failure(name, how)

    def close(self) -> None:
        family = self._family(set())
        for child in self._children.values():
            child.terminate()
        deadline = time.monotonic() + GRACE_SECONDS
        while time.monotonic() < deadline and any(child.poll() is None for child in self._children.values()):
            time.sleep(POLL_SECONDS)
            family = self._family(family)
        # Look again after each round: a process may have forked just before it was killed.
        while family := self._family(family):
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            time.sleep(POLL_SECONDS / 5)
        for child in self._children.values():
            child.wait()

    def _family(self, known: set[psutil.Process]) -> set[psutil.Process]:
        """Every live process that the demo started, found by its process session or else through its parent."""
        sessions = {child.pid for child in self._children.values()}
        family = set()
        for process in psutil.process_iter():
            with suppress(psutil.NoSuchProcess, ProcessLookupError, PermissionError):
                if process in known or os.getsid(process.pid) in sessions:
                    family.update([process, *process.children(recursive=True)])
        return set(filter(_is_alive, family))

    def _log(self, name: str) -> Path:
        return self._home / "logs" / f"{name}.log"

    def _failure(self, name: str, what: str) -> DemoFailed:
        tail = self._log(name).read_text(encoding="utf-8", errors="replace").splitlines()[-TAIL_LINES:]
        return DemoFailed("\n    ".join([f"The {name} {what}. The end of its log:", *(tail or ["(empty)"])]))


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
