"""The `airflow-meta` command: what must happen before Airflow is imported."""

from __future__ import annotations

import argparse
import logging
import os
import sys
import warnings
from contextlib import contextmanager
from typing import IO, Iterator

from airflow_meta_plugin import demo

_DATABASE_UNREACHABLE = 3
_BAD_USAGE = 2
_INTERRUPTED = 130
_LOGGING_LEVEL = "AIRFLOW__LOGGING__LOGGING_LEVEL"


def main() -> int:
    arguments = sys.argv[1:]
    if arguments[:1] == ["demo"]:
        # Importing Airflow writes to its home, which the demo must not touch.
        parser = argparse.ArgumentParser(prog="airflow-meta demo")
        demo.add_arguments(parser)
        return demo.run(parser.parse_args(arguments[1:]))
    # As in the API server. Otherwise Airflow 3's hooks do not look in the database for the log store's connection.
    os.environ.setdefault("_AIRFLOW_PROCESS_CONTEXT", "server")
    try:
        with _claim_standard_output() as out:
            return _run(arguments, out)
    except BrokenPipeError:
        return 0
    except KeyboardInterrupt:
        return _INTERRUPTED


def _claim_standard_output() -> IO[str]:
    """Returns the real standard output, and sends all that Airflow logs there to standard error instead."""
    ours = os.dup(1)
    os.dup2(2, 1)
    return open(ours, "w", encoding="utf-8", errors="backslashreplace", newline="")


@contextmanager
def _without_start_up_logging() -> Iterator[None]:
    """Drops what Airflow prints as it loads, and its later INFO lines. With the level DEBUG set, all of it shows."""
    if os.environ.get(_LOGGING_LEVEL, "").upper() == "DEBUG":
        yield
        return
    os.environ[_LOGGING_LEVEL] = "WARNING"
    errors = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            _send_logging_to(nowhere.fileno())
        yield
    finally:
        _send_logging_to(errors)
        os.close(errors)


def _send_logging_to(descriptor: int) -> None:
    for stream, number in ((sys.stdout, 1), (sys.stderr, 2)):
        stream.flush()
        os.dup2(descriptor, number)


def _quieten_libraries() -> None:
    """Hides what Airflow, SQLAlchemy and Alembic say about themselves, which the user can do nothing about.

    Only the command may do this, as the process is its own. Call it after importing Airflow, which adds filters too.
    """
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
    logging.getLogger("alembic").setLevel(logging.WARNING)


def _run(arguments: list[str], out: IO[str]) -> int:
    try:
        with _without_start_up_logging():
            from airflow_meta_plugin.db.release.installed import SUPPORTED, UNSUPPORTED_NOTICE
    except Exception as error:
        # The error's text is not shown, as it can hold the database's URL.
        print(f"Airflow does not load ({type(error).__name__}). `airflow version` shows why.", file=sys.stderr)
        return _DATABASE_UNREACHABLE
    if not SUPPORTED:
        print(UNSUPPORTED_NOTICE, file=sys.stderr)
        return _BAD_USAGE
    _quieten_libraries()
    from airflow_meta_plugin.hosts.commands import run_command

    return run_command(arguments, out, sys.stderr)
