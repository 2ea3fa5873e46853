"""Airflow's own commands, run in this process: a new one would spend seconds importing Airflow again."""

from __future__ import annotations

from airflow import __version__
from airflow.cli.cli_parser import get_parser

VERSION = tuple(int(part) for part in __version__.split(".")[:2])


def airflow(*words: str) -> None:
    arguments = get_parser().parse_args(words)
    arguments.func(arguments)
