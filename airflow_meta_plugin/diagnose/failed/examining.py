"""Gathers what the database and the logs say about failed tries, and decides the kind of each."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Collection, NamedTuple, Sequence

from airflow_meta_plugin.core.errors import BadSetting
from airflow_meta_plugin.core.messages import Message, left_out
from airflow_meta_plugin.core.times import is_plausible
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.db.shared_read import SharedRead
from airflow_meta_plugin.diagnose.failed.kinds import Verdict, as_a_failure, decide
from airflow_meta_plugin.diagnose.failed.logs.endings import Ending
from airflow_meta_plugin.diagnose.failed.logs.reading import LogReading, read_logs
from airflow_meta_plugin.model.facts.reads import Reads
from airflow_meta_plugin.model.failures.events import TryEvents, events_of, with_a_silent_job
from airflow_meta_plugin.model.failures.rows import Try
from airflow_meta_plugin.model.serialized import load_structures
from airflow_meta_plugin.model.structure import DagStructure
from airflow_meta_plugin.sources.logs.tails import FailedTry, LogStatus, Reach

_NO_EVENTS = TryEvents()


class Examined(NamedTuple):
    """Holds only what the viewer may read."""

    failed: Try
    verdict: Verdict
    log: LogStatus
    ending: Ending | None
    events: TryEvents
    dag: DagStructure | None


class Examiner:
    """For one request. It ends the transaction before it reads any log."""

    def __init__(self, request: RequestContext, transaction: SharedRead, reads: Reads | None = None) -> None:
        self.request, self._transaction = request, transaction
        self.reads = reads or Reads(transaction)
        self._log_gaps: list[Message] = []

    @property
    def gaps(self) -> list[Message]:
        return [*self.reads.gaps, *self._log_gaps]

    def examine(self, tries: Sequence[Try], reach: Reach) -> list[Examined]:
        """Keeps the order, and drops a skipped task unless `as_a_failure` keeps it."""
        if not tries:
            return []
        dags = self._dags({each.task.dag_id for each in tries})
        tries = [kept for each in tries if (kept := as_a_failure(each, dags.get(each.task.dag_id)))]
        if not tries:
            return []
        events = self.reads.optional("log", partial(events_of, tries=tries)) or {}
        for each in self.reads.optional("job", partial(with_a_silent_job, tries=tries)) or ():
            events.setdefault(each, TryEvents()).heartbeat_lost = True
        self._transaction.close()
        readings = self._logs(tries, reach)
        audited = self.request.viewer.scope(Resource.EVENTS)
        examined = []
        for each, reading in zip(tries, readings):
            dag, own = dags.get(each.task.dag_id), events.get(each, _NO_EVENTS)
            if own is not _NO_EVENTS and each.task.dag_id not in audited:
                own = replace(own, pod_reason=None, mark=own.mark and replace(own.mark, owner=None))
            verdict = decide(each, reading.content, own, dag)
            examined.append(Examined(each, verdict, reading.status, reading.content, own, dag))
        return examined

    def _dags(self, dag_ids: Collection[str]) -> dict[str, DagStructure]:
        latest = partial(load_structures, keys=[(dag_id, None) for dag_id in dag_ids])
        found = self.reads.optional("serialized_dag", latest) or {}
        return {dag_id: each for (dag_id, _), each in found.items() if isinstance(each, DagStructure)}

    def _logs(self, tries: Sequence[Try], reach: Reach) -> list[LogReading]:
        wanted = list(map(_log_of, tries))
        try:
            readings = read_logs(self.request, filter(None, wanted), reach)
        except BadSetting as error:
            self._log_gaps.append(left_out(Message("Task logs"), error.message))
            readings = {}
        permitted = self.request.viewer.scope(Resource.TASK_LOGS)

        def unread(failed: Try) -> LogReading:
            if failed.task.dag_id not in permitted:
                return LogReading(LogStatus.NOT_PERMITTED)
            return LogReading(LogStatus.MISSING if failed.number == 0 else LogStatus.NOT_READ)

        return [(log and readings.get(log)) or unread(each) for each, log in zip(tries, wanted)]


def _log_of(failed: Try) -> FailedTry | None:
    if not failed.number:
        return None
    start = failed.start or (failed.queued if failed.is_latest else failed.end)
    # Where an earlier try's host is not recorded, the latest one is the best place to look.
    host = None if failed.never_started else failed.host or failed.latest_host
    start = start if start and is_plausible(start) else None
    interval = (failed.data_interval_start, failed.data_interval_end)
    return FailedTry(failed.task, failed.number, failed.run_date, host, failed.dag_file, start, failed.end, *interval)
