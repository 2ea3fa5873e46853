"""The `airflow-meta` command: what must happen before Airflow is imported."""

from __future__ import annotations

import argparse
import logging
import os
import sys
import warnings
from typing import IO

from airflow_meta_plugin import demo

_DATABASE_UNREACHABLE = 3
_BAD_USAGE = 2
_INTERRUPTED = 130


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


def _quieten_libraries() -> None:
    """Hides what Airflow, SQLAlchemy and Alembic say about themselves, which the user can do nothing about.

    Only the command may do this, as the process is its own. Call it after importing Airflow, which adds filters too.
    """
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
    logging.getLogger("alembic").setLevel(logging.WARNING)


def _run(arguments: list[str], out: IO[str]) -> int:
    try:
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
