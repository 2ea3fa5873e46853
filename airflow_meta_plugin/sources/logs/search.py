"""Looks for each log in the log folder, then in the remote store, then on its worker, and keeps what it said."""

from __future__ import annotations

import logging
import socket
import time
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import Callable, Generic, Hashable, Protocol, Sequence, TypeVar

from airflow_meta_plugin.core.settings import Setting
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.sources.cache import BoundedCache
from airflow_meta_plugin.sources.logs import airflow_reader, local, s3, worker
from airflow_meta_plugin.sources.logs.configured import log_setup
from airflow_meta_plugin.sources.logs.paths import log_path
from airflow_meta_plugin.sources.logs.tails import FailedTry, LogRefused, LogStatus, Reach, Store, Tail
from airflow_meta_plugin.sources.waiting import run_until

log = logging.getLogger(__name__)

TAIL_BYTES = Setting("log_tail_bytes", 65536, "How much of the end of a task log is read.", 4096, 4 * 2**20)
LOG_WAIT = Setting("log_wait_seconds", 3, "How long one request may wait for all remote task logs together.", 0.01, 600)
ASK_WORKERS = Setting("ask_workers", 1, "Whether to ask a worker's log server for a task log: 1 or 0.", 0, 1)

# After its try has ended, a log may still be written to and uploaded for this long.
_SETTLING_SECONDS = 600
# How long a remote answer is kept. A settled log does not change, but it can be deleted.
_KEEP_UNSETTLED_SECONDS = 10
_KEEP_SETTLED_SECONDS = 3600
_S3_THREADS = 4
_ENTRY_BYTES = 1500


class Sized(Protocol):
    def size(self) -> int:
        """Roughly, in bytes."""


Content = TypeVar("Content", bound=Sized)


@dataclass(frozen=True)
class LogReading(Generic[Content]):
    status: LogStatus
    # The store that had the log, or that did not answer.
    store: Store | None = None
    # Set if and only if the log was read.
    content: Content | None = None


@dataclass(frozen=True)
class Kept(Generic[Content]):
    reading: LogReading[Content]
    # A local log's reading holds until the file changes, and a remote one's until it expires.
    file: tuple[str, local.FileVersion] | None = None
    expires: float = 0

    def holds(self, grace: float) -> bool:
        if self.file:
            return local.version_of(self.file[0]) == self.file[1]
        return time.monotonic() < self.expires + grace


@dataclass
class _Source:
    """S3, Airflow's reader or one worker, for one request. After one failure it is not asked again."""

    store: Store
    read: Callable[[FailedTry], Tail | None]
    asked: bool = False
    answered: bool = False
    failed: bool = False


class LogSearch(Generic[Content]):
    """Lives for one request, and checks no permission."""

    def __init__(
        self,
        request: RequestContext,
        extract: Callable[[Tail, FailedTry], Content],
        cache: BoundedCache[Kept[Content]],
        extraction_key: Hashable,
    ) -> None:
        settings = request.db.settings
        self._extract, self._cache, self._setup = extract, cache, log_setup()
        self._bytes, self._wait, self._deadline = int(settings[TAIL_BYTES]), settings[LOG_WAIT], request.db.deadline
        self._asks_workers = bool(settings[ASK_WORKERS]) and not request.now_is_given
        self._this_host = socket.gethostname()
        self._key = (self._setup, self._bytes, extraction_key)
        self._paths: dict[FailedTry, str] = {}

    def find(self, tries: Sequence[FailedTry], reach: Reach) -> dict[FailedTry, LogReading[Content]]:
        # A request that cannot fetch a log again is better off with what it last said.
        grace = _KEEP_SETTLED_SECONDS if reach is Reach.LOCAL else 0
        here = {each: self._kept(each, grace=grace) or self._from_folder(each) for each in tries}
        absent = [each for each, reading in here.items() if reading is None]
        found = {each: reading for each, reading in here.items() if reading}
        if not absent:
            return found
        if self._setup.s3_folder and reach is not Reach.LOCAL:
            s3.import_provider()
        deadline = min(self._deadline, time.monotonic() + self._wait)
        stored = self._from_store(absent, reach, tries[0], deadline)
        elsewhere = [each for each in absent if self._ran_elsewhere(each) and not _is_read(stored.get(each))]
        served = self._from_workers(elsewhere, reach, deadline)
        for each in absent:
            answers = [answer for answer in (stored.get(each), served.get(each)) if answer]
            found[each] = min(answers, key=_decisiveness, default=LogReading(LogStatus.MISSING))
        return found

    def _kept(self, wanted: FailedTry, store: Store | None = None, grace: float = 0) -> LogReading[Content] | None:
        """With a store, whether that store is known to lack the log."""
        kept = self._cache.get((wanted, store, self._key))
        return kept.reading if kept and kept.holds(grace) else None

    def _keep(self, wanted: FailedTry, kept: Kept[Content], store: Store | None = None) -> None:
        content = kept.reading.content
        self._cache.put((wanted, store, self._key), kept, _ENTRY_BYTES + (content.size() if content else 0))

    def _from_folder(self, wanted: FailedTry) -> LogReading[Content] | None:
        if time.monotonic() >= self._deadline:
            return LogReading(LogStatus.NOT_READ)
        try:
            path = self._paths[wanted] = log_path(self._setup.template, wanted)
            found = local.read_tail(self._setup.folder, path, self._bytes)
        except LogRefused:
            return LogReading(LogStatus.UNAVAILABLE, Store.LOCAL)
        if found is None or not found[0].belongs_to(wanted):
            return None
        reading = LogReading(LogStatus.READ, Store.LOCAL, self._extract(found[0], wanted))
        self._keep(wanted, Kept(reading, file=(f"{self._setup.folder}/{path}", found[1])))
        return reading

    def _from_store(
        self, tries: list[FailedTry], reach: Reach, first: FailedTry, deadline: float
    ) -> dict[FailedTry, LogReading[Content]]:
        if self._setup.s3_folder:
            source = _Source(Store.S3, partial(self._read_s3, self._setup.s3_folder))
            queues = [(source, tries[start::_S3_THREADS]) for start in range(min(_S3_THREADS, len(tries)))]
            return self._ask(queues, deadline if reach is not Reach.LOCAL else 0)
        if not self._setup.other_store:
            return {}
        one_task = [each for each in tries if reach is Reach.ANY_STORE and each.task == first.task]
        unread: dict[FailedTry, LogReading[Content]] = dict.fromkeys(tries, LogReading(LogStatus.NOT_READ))
        source = _Source(Store.AIRFLOW_READER, self._read_any_store)
        return {**unread, **self._ask([(source, one_task)] if one_task else [], deadline)}

    def _from_workers(
        self, tries: list[FailedTry], reach: Reach, deadline: float
    ) -> dict[FailedTry, LogReading[Content]]:
        by_host = defaultdict(list)
        for each in tries:
            by_host[each.host or ""].append(each)
        queues = [(_Source(Store.WORKER, partial(self._read_worker, host)), own) for host, own in by_host.items()]
        return self._ask(queues, deadline if self._asks_workers and reach is not Reach.LOCAL else 0)

    def _ran_elsewhere(self, wanted: FailedTry) -> bool:
        host = wanted.host or self._this_host
        return host not in (self._this_host, "localhost") and not host.startswith(f"{self._this_host}.")

    def _read_s3(self, folder: str, wanted: FailedTry) -> Tail | None:
        return s3.read_tail(folder, self._setup.connection_id, self._paths[wanted], self._bytes, self._wait)

    def _read_any_store(self, wanted: FailedTry) -> Tail:
        return airflow_reader.read_tail(self._setup.template, wanted, self._bytes, self._wait)

    def _read_worker(self, host: str, wanted: FailedTry) -> Tail | None:
        return worker.read_tail(host, self._setup.worker_port, self._paths[wanted], self._bytes, self._wait)

    def _ask(
        self, queues: Sequence[tuple[_Source, list[FailedTry]]], deadline: float
    ) -> dict[FailedTry, LogReading[Content]]:
        """Each queue has a thread, so a silent source holds up only its own logs."""
        answers = {each: known for source, own in queues for each in own if (known := self._kept(each, source.store))}

        def work_off(source: _Source, tries: list[FailedTry]) -> None:
            for each in tries:
                if each not in answers and not source.failed and time.monotonic() < deadline:
                    answers[each] = self._fetch(source, each)

        if time.monotonic() < deadline:
            run_until(deadline, [partial(work_off, *queue) for queue in queues])
        return {each: answers.get(each) or _unanswered(source) for source, own in queues for each in own}

    def _fetch(self, source: _Source, wanted: FailedTry) -> LogReading[Content]:
        source.asked = True
        try:
            tail = source.read(wanted)
        except Exception as error:
            source.failed = source.failed or not isinstance(error, LogRefused)
            # Another library's message could hold a URL with credentials.
            reason = error if isinstance(error, LogRefused) else type(error).__name__
            log.warning("Diagnostics could not read a task log from %s: %s", source.store.value, reason)
            return LogReading(LogStatus.UNAVAILABLE, source.store)
        source.answered = True
        settled = wanted.end is not None and time.time() - wanted.end.timestamp() > _SETTLING_SECONDS
        expires = time.monotonic() + (_KEEP_SETTLED_SECONDS if settled else _KEEP_UNSETTLED_SECONDS)
        if tail is None or not tail.belongs_to(wanted):
            self._keep(wanted, Kept(LogReading(LogStatus.MISSING), expires=expires), source.store)
            return LogReading(LogStatus.MISSING)
        reading = LogReading(LogStatus.READ, source.store, self._extract(tail, wanted))
        self._keep(wanted, Kept(reading, expires=expires))
        return reading


def _unanswered(source: _Source) -> LogReading[Content]:
    """A source that was answering when the time ran out is only slow."""
    if source.failed or (source.asked and not source.answered):
        return LogReading(LogStatus.UNAVAILABLE, source.store)
    return LogReading(LogStatus.NOT_READ)


def _is_read(reading: LogReading[Content] | None) -> bool:
    return reading is not None and reading.status is LogStatus.READ


def _decisiveness(reading: LogReading[Content]) -> int:
    """A log is missing only if every store says so."""
    return (LogStatus.READ, LogStatus.NOT_READ, LogStatus.UNAVAILABLE, LogStatus.MISSING).index(reading.status)
