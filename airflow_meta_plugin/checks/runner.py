"""Runs checks so that each has its own time limit and its own failure."""

from __future__ import annotations

import logging
import time
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import lru_cache, reduce
from typing import Any, Callable, Sequence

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
from airflow_meta_plugin.core.errors import ConnectionLost, DiagnosticsError, Fault, NotPermitted, TooBusy, TooSlow
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.settings import REQUEST_TIMEOUT, SECTION, STATEMENT_TIMEOUT, Setting
from airflow_meta_plugin.core.viewer import ONLY_READABLE_DAGS, PER_DAG, Resource, Scope, Viewer
from airflow_meta_plugin.db.bounded import read_within
from airflow_meta_plugin.db.database import Reader, RequestContext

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
    _shared: dict[str, Any] = field(default_factory=dict)

    def run(self, checks: Sequence[Check]) -> list[CheckResult]:
        """Each in a transaction of its own; the cheapest first, in case the request runs out of time."""
        results: dict[str, CheckResult] = {}
        patience = None
        for check in sorted(checks, key=lambda check: list(Cost).index(check.cost)):
            (results[check.name],) = self._run_until_one_fails([check], patience)
            if check.cost is Cost.QUICK and results[check.name].error == TooSlow.code:
                patience = _SECONDS_AFTER_A_TIMEOUT
        return [results[check.name] for check in checks]

    def run_together(self, checks: Sequence[Check], patience: float | None = None) -> list[CheckResult]:
        """For quick checks that a person waits for: they share a transaction for as long as none fails."""
        results: list[CheckResult] = []
        while len(results) < len(checks):
            results += self._run_until_one_fails(checks[len(results) :], patience)
            if results[-1].error == TooSlow.code:
                patience = _SECONDS_AFTER_A_TIMEOUT
        return results

    def _run_until_one_fails(self, checks: Sequence[Check], patience: float | None) -> list[CheckResult]:
        results: list[CheckResult] = []
        began = time.monotonic()
        try:
            with ExitStack() as stack:
                # Opened on first use, since a check may be refused, or ask a feature that reads by itself.
                reader = lru_cache(None)(lambda: stack.enter_context(self._read(checks[0], patience)))
                for check in checks:
                    results.append(refusal(self.request.viewer, check) or self._judge(check, reader))
            return results
        except DiagnosticsError as error:
            failure = error
        except Exception:
            log.exception("A health check of Diagnostics failed")
            failure = Fault(Message("Diagnostics hit a fault of its own. Its log has the details."))
        if isinstance(failure, (ConnectionLost, TooBusy)):
            with self.request.db.read():
                pass
        cause = self._out_of_time(began) if isinstance(failure, TooSlow) else failure.message
        return results + [bare_result(check, UNKNOWN, cause, failure.code) for check in checks[len(results) :][:1]]

    def _read(self, check: Check, patience: float | None) -> Any:
        settings = self.request.db.settings
        whole, usual = settings[CHECK_TIMEOUT], settings[STATEMENT_TIMEOUT]
        lock_wait = min(usual, patience or usual, whole)
        statement = {Cost.QUICK: lock_wait, Cost.MODERATE: min(usual, whole), Cost.SCAN: whole}[check.cost]
        return read_within(self.request.db, whole, statement, lock_wait)

    def _judge(self, check: Check, reader: Callable[[], Reader]) -> CheckResult:
        scope = _admit(self.request.viewer, check)
        db = self.request.db
        # For a check that has another feature do its reading.
        limited = replace(db, deadline=min(db.deadline, time.monotonic() + db.settings[CHECK_TIMEOUT]))
        context = CheckContext(
            replace(self.request, db=limited), scope, self.offset + self.limit + 1, reader, self._shared
        )
        outcome = check.judge(context)
        if not scope.everything and PER_DAG.intersection(check.needs):
            context.notes.append(ONLY_READABLE_DAGS)
        return self._result(check, outcome, context.notes)

    def _result(self, check: Check, outcome: CheckOutcome, notes: list[Message]) -> CheckResult:
        findings = sorted(outcome.findings, key=lambda finding: STATUSES.index(finding.status))
        end = self.offset + self.limit
        advice, steps = (outcome.advice, list(outcome.steps)) if outcome.status in NEEDS_ATTENTION else (None, [])
        return replace(
            bare_result(check, outcome.status, outcome.summary),
            findings=findings[self.offset : end],
            count=len(offending(findings)) if outcome.count is None else outcome.count,
            truncated=len(findings) > end,
            fix=advice and reduce(_followed_by, steps, advice),
            advice=advice,
            steps=steps,
            notes=notes,
            measures=list(outcome.measures),
        )

    def _out_of_time(self, began: float) -> Message:
        db, clock = self.request.db, time.monotonic()
        spent_it_all = clock - began >= db.settings[CHECK_TIMEOUT]
        setting = REQUEST_TIMEOUT if clock >= db.deadline else CHECK_TIMEOUT if spent_it_all else STATEMENT_TIMEOUT
        return Message(
            "It ran out of time: a table is locked, the database is busy, or there is too much to read. "
            "{setting} allows {limit}.",
            setting=Code(f"[{SECTION}] {setting.key}"),
            limit=timedelta(seconds=db.settings[setting]),
        )


def _followed_by(before: Message, step: FixStep) -> Message:
    return Message("{before}\n{text} {code}", before=before, text=step.text, code=step.code)


def _admit(viewer: Viewer, check: Check) -> Scope:
    scope = viewer.require(*check.needs)
    if check.needs_every_dag and not viewer.scope(Resource.DAGS).everything:
        raise NotPermitted(Message("This check covers all DAGs, and you may not read all of them."))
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
