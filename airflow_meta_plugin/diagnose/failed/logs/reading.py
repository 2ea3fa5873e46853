"""What the logs of failed tries say, for one viewer."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Iterable

from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.diagnose.failed.logs.endings import Ending
from airflow_meta_plugin.diagnose.failed.logs.parsing import parse
from airflow_meta_plugin.sources.logs import local
from airflow_meta_plugin.sources.logs.configured import log_setup
from airflow_meta_plugin.sources.logs.paths import log_path
from airflow_meta_plugin.sources.logs.tails import FailedTry, LogRefused, LogStatus, Reach, Store


@dataclass(frozen=True)
class LogReading:
    status: LogStatus
    # The store that had the log, or that did not answer.
    store: Store | None = None
    # Set if and only if the log was read.
    content: Ending | None = None


def read_logs(request: RequestContext, tries: Iterable[FailedTry], reach: Reach) -> dict[FailedTry, LogReading]:
    """Has an entry for each try. Call it outside any transaction, with the tries that matter most first."""
    permitted = request.viewer.scope(Resource.TASK_LOGS)
    return {
        each: _read(each) if each.task.dag_id in permitted else LogReading(LogStatus.NOT_PERMITTED) for each in tries
    }


def _read(wanted: FailedTry) -> LogReading:
    folder, template = log_setup()
    try:
        found = local.read_tail(os.path.expanduser(folder), log_path(template, wanted), 262144)
    except LogRefused:
        return LogReading(LogStatus.UNAVAILABLE, Store.LOCAL)
    if found is None or found[0].predates(wanted):
        return LogReading(LogStatus.MISSING)
    return LogReading(LogStatus.READ, Store.LOCAL, parse(found[0], wanted.dag_file))
