"""From the end of a log to how the try ended."""

from __future__ import annotations

from airflow_meta_plugin.diagnose.failed.logs.endings import Ending, EndingKind
from airflow_meta_plugin.sources.logs.tails import Tail


def parse(tail: Tail, dag_file: str | None) -> Ending:
    return Ending(EndingKind.UNKNOWN)
