"""`airflow-meta demo`: the installed Airflow, with the plugin and the example DAGs, in a folder of its own.

Importing Airflow writes to its home, so this process never does. Only the modules in `inside/` do, in child
processes whose environment points at the demo's folder.
"""

from __future__ import annotations

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=_port, help="the port on 127.0.0.1 (default: 8080, or the next free one)")
    parser.add_argument(
        "--home",
        metavar="FOLDER",
        help="keep the demo's files in this folder: a new or empty one, or an earlier demo's, whose database is "
        "replaced (default: a temporary folder, removed at exit)",
    )


def run(arguments: argparse.Namespace) -> int:
    """Runs until interrupted. Returns 0 then, 1 if Airflow failed, or 2 for a bad option."""
    # Imported late, because every other command imports this package too.
    from airflow_meta_plugin.demo.command import run_demo

    return run_demo(arguments.port, arguments.home)


def _port(text: str) -> int:
    digits = text.strip()
    if not (digits.isdecimal() and 1 <= int(digits) <= 65535):
        raise argparse.ArgumentTypeError(f"{text!r} is not a port; give a number from 1 to 65535")
    return int(digits)
