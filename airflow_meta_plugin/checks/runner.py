"""Runs checks so that each has its own time limit and its own failure."""

from __future__ import annotations

import logging
import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import lru_cache, reduce
from typing import Callable, ContextManager, Sequence

from airflow_meta_plugin.checks.catalogue import TOPIC_OF
from airflow_meta_plugin.checks.declaration import Check, CheckContext, Cost
from airflow_meta_plugin.checks.results import (
    NEEDS_ATTENTION,
    STATUSES,
    UNKNOWN,
    CheckOutcome,
    CheckResult,
    FixStep,
    offending,
)
from airflow_meta_plugin.core.errors import (
    ConnectionLost,
    DiagnosticsError,
    Fault,
    NotPermitted,
    TableLocked,
    TooBusy,
    TooSlow,
)
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.settings import REQUEST_TIMEOUT, SECTION, STATEMENT_TIMEOUT, Setting
from airflow_meta_plugin.core.viewer import ONLY_READABLE_DAGS, PER_DAG, Resource, Scope, Viewer
from airflow_meta_plugin.db.database import Database, Reader, RequestContext
from airflow_meta_plugin.db.shared_read import SharedRead
from airflow_meta_plugin.diagnose.diagnosis import Diagnosis, diagnosing

log = logging.getLogger(__name__)

CHECK_TIMEOUT = Setting(
    "check_timeout_seconds",
    30,
    "How long one health check may take. A check that scans history may spend all of it on one statement.",
    0.01,
    3600,
)
# Once one quick check has timed out, the others are likely to wait for the same lock.
_SECONDS_AFTER_A_TIMEOUT = 0.5


@dataclass
class Runner:
    """Serves one request. Raises only if the database cannot be reached at all."""

    request: RequestContext
    limit: int
    offset: int = 0

    def run(self, checks: Sequence[Check]) -> list[CheckResult]:
        """The cheapest first, in case the request runs out of time. All but the quick have a transaction each."""
        results = self.run_together([check for check in checks if check.cost is Cost.QUICK])
        for cost in (Cost.MODERATE, Cost.SCAN):
            for check in (check for check in checks if check.cost is cost):
                with self._diagnosing(cost) as diagnosis:
                    results.append(self._run_one(check, diagnosis))
        by_name = {result.name: result for result in results}
        return [by_name[check.name] for check in checks]

    def run_together(self, checks: Sequence[Check], patience: float | None = None) -> list[CheckResult]:
        """For quick checks. `patience` is how many seconds each statement may take, if less than usual."""
        with self._diagnosing(Cost.QUICK, patience) as diagnosis:
            return self.run_beside(diagnosis, checks)

    def run_beside(self, diagnosis: Diagnosis, checks: Sequence[Check]) -> list[CheckResult]:
        """Shares the diagnosis, and its transaction for as long as no check fails."""
        diagnosis.renew_time()
        return [self._run_one(check, diagnosis) for check in checks]

    def _diagnosing(self, cost: Cost, patience: float | None = None) -> ContextManager[Diagnosis]:
        db = self.request.db
        whole, usual = db.settings[CHECK_TIMEOUT], db.settings[STATEMENT_TIMEOUT]
        if cost is Cost.QUICK:
            statement, lock = min(usual, patience or usual), patience or db.brief_lock_wait
        else:
            statement, lock = (whole, min(usual, whole)) if cost is Cost.SCAN else (usual, None)
        return diagnosing(self.request, SharedRead(db.within(whole), statement, lock))

    def _run_one(self, check: Check, diagnosis: Diagnosis) -> CheckResult:
        transaction = diagnosis.transaction
        try:
            with ExitStack() as stack:
                # Opened on first use, since a check may be refused, or read only the diagnosis.
                reader = lru_cache(None)(lambda: stack.enter_context(transaction.part()))
                return self._judge(check, reader, diagnosis)
        except DiagnosticsError as error:
            failure = error
        except Exception:
            log.exception("A health check of Diagnostics failed")
            failure = Fault(
                Message("This check hit a bug in Diagnostics. The web server's log has the details; please report it.")
            )
        if isinstance(failure, (ConnectionLost, TooBusy)):
            with self.request.db.read():
                pass
        if isinstance(failure, TooSlow):
            transaction.lock_seconds = _SECONDS_AFTER_A_TIMEOUT
        if isinstance(failure, TooSlow) and not isinstance(failure, TableLocked):
            transaction.statement_seconds = _SECONDS_AFTER_A_TIMEOUT
            return bare_result(check, UNKNOWN, self._out_of_time(transaction.db), failure.code)
        return bare_result(check, UNKNOWN, failure.message, failure.code)

    def _judge(self, check: Check, reader: Callable[[], Reader], diagnosis: Diagnosis) -> CheckResult:
        scope = _admit(self.request.viewer, check)
        # The diagnosis falls back on a bad setting's default, but a check that judges by it must not.
        for setting in check.settings:
            self.request.db.settings[setting]
        context = CheckContext(self.request, scope, self.offset + self.limit + 1, reader, diagnosis)
        outcome = check.judge(context)
        if not scope.everything and PER_DAG.intersection(check.needs):
            context.notes.append(ONLY_READABLE_DAGS)
        return self._result(check, outcome, context.notes)

    def _result(self, check: Check, outcome: CheckOutcome, notes: list[Message]) -> CheckResult:
        findings = sorted(outcome.findings, key=lambda finding: STATUSES.index(finding.status))
        end = self.offset + self.limit
        advice, steps = (outcome.advice, list(outcome.steps)) if outcome.status in NEEDS_ATTENTION else (None, [])
        return replace(
            bare_result(check, outcome.status, outcome.summary, outcome.error),
            findings=findings[self.offset : end],
            count=len(offending(findings)) if outcome.count is None else outcome.count,
            truncated=len(findings) > end,
            fix=advice and reduce(_followed_by, steps, advice),
            advice=advice,
            steps=steps,
            notes=notes,
            measures=list(outcome.measures),
        )

    def _out_of_time(self, limited: Database) -> Message:
        db, clock = self.request.db, time.monotonic()
        spent_it_all = clock >= limited.deadline
        setting = REQUEST_TIMEOUT if clock >= db.deadline else CHECK_TIMEOUT if spent_it_all else STATEMENT_TIMEOUT
        return Message(
            "The check timed out after {limit} ({setting}). A table is locked, the database is busy, or there is too "
            "much to read.",
            setting=Code(f"[{SECTION}] {setting.key}"),
            limit=timedelta(seconds=db.settings[setting]),
        )


def _followed_by(before: Message, step: FixStep) -> Message:
    return Message("{before}\n{text} {code}", before=before, text=step.text, code=step.code)


def _admit(viewer: Viewer, check: Check) -> Scope:
    scope = viewer.require(*check.needs)
    if check.needs_every_dag and not viewer.scope(Resource.DAGS).everything:
        raise NotPermitted(Message("This check needs access to all DAGs. Ask an admin to run it."))
    return scope


def refusal(viewer: Viewer, check: Check) -> CheckResult | None:
    try:
        _admit(viewer, check)
    except NotPermitted as error:
        return bare_result(check, UNKNOWN, error.message, error.code)
    return None


def bare_result(check: Check, status: str, summary: Message, error: str | None = None) -> CheckResult:
    keys = [Code(setting.key) for setting in check.settings]
    return CheckResult(check.name, check.title, TOPIC_OF[check.name], check.rule, keys, status, summary, error=error)
