"""What the logs of failed tries say, for one viewer."""

from __future__ import annotations

from functools import lru_cache
from typing import Iterable

from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.diagnose.failed.logs.endings import Ending
from airflow_meta_plugin.diagnose.failed.logs.masking import Masker
from airflow_meta_plugin.diagnose.failed.logs.parsing import parse
from airflow_meta_plugin.sources.cache import BoundedCache
from airflow_meta_plugin.sources.logs import search
from airflow_meta_plugin.sources.logs.configured import sensitive_names
from airflow_meta_plugin.sources.logs.tails import FailedTry, LogStatus, Reach

LogReading = search.LogReading[Ending]

CACHE_BYTES = 24 * 2**20
_cache: BoundedCache[search.Kept[Ending]] = BoundedCache(CACHE_BYTES)
_masker = lru_cache(maxsize=1)(Masker)


def read_logs(request: RequestContext, tries: Iterable[FailedTry], reach: Reach) -> dict[FailedTry, LogReading]:
    """Has an entry for each try. Call it outside any transaction, with the tries that matter most first."""
    readings = dict.fromkeys(tries, LogReading(LogStatus.NOT_PERMITTED))
    if not readings:
        return readings
    # Before the cache, which all viewers share.
    permitted = request.viewer.scope(Resource.TASK_LOGS)
    names = sensitive_names()
    mask = _masker(names)
    logs = search.LogSearch(request, lambda tail, wanted: parse(tail, wanted.dag_file, mask), _cache, names)
    readings.update(logs.find([each for each in readings if each.task.dag_id in permitted], reach))
    return readings
