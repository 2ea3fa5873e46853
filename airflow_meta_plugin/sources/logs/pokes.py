"""The dates in an `ExternalTaskSensor`'s last poke. Nothing else leaves the log, so this needs no permission."""

from __future__ import annotations

import re
from datetime import datetime, timezone
from typing import NamedTuple, Sequence

from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.sources.cache import BoundedCache
from airflow_meta_plugin.sources.logs.search import Kept, LogSearch
from airflow_meta_plugin.sources.logs.tails import FailedTry, Reach, Tail

_START = b"Poking for "
_DATE = rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{6})?[+-]\d\d:\d\d"
# The same in a text log and inside a line of JSON.
_POKE = re.compile(rb"(?:tasks|task_group|DAG) [^\n]*? on (%b(?:,%b){0,999}) \.\.\." % (_DATE, _DATE))


class Poke(NamedTuple):
    dates: tuple[datetime, ...] = ()

    def size(self) -> int:
        return 64 * len(self.dates)


_cache: BoundedCache[Kept[Poke]] = BoundedCache(4 * 2**20)


def poked_dates(
    request: RequestContext, tries: Sequence[FailedTry], reach: Reach
) -> dict[FailedTry, Sequence[datetime]]:
    """For the tries whose log shows a poke. Call it outside any transaction."""
    readings = LogSearch(request, lambda tail, _: last_poke(tail), _cache, None).find(tries, reach)
    return {each: found.content.dates for each, found in readings.items() if found.content and found.content.dates}


def last_poke(tail: Tail) -> Poke:
    _, start, rest = tail.data.rpartition(_START)
    match = _POKE.match(rest) if start else None
    texts = match[1].decode().split(",") if match else []
    try:
        return Poke(tuple(datetime.fromisoformat(text).astimezone(timezone.utc) for text in texts))
    except (ValueError, OverflowError):
        return Poke()
