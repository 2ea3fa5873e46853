"""How a cause from the diagnosis becomes a finding, so that a check and `why` cannot disagree."""

from __future__ import annotations

from typing import Iterable

from airflow_meta_plugin.checks.declaration import CheckContext
from airflow_meta_plugin.checks.results import FAIL, WARN, Finding
from airflow_meta_plugin.diagnose.causes import Cause
from airflow_meta_plugin.diagnose.codes import NEEDS_ACTION, Outlook


def status_of(outlook: Outlook) -> str:
    """For a condition that the check reports."""
    return FAIL if outlook is NEEDS_ACTION else WARN


def findings_for(context: CheckContext, causes: Iterable[Cause]) -> list[Finding]:
    """Redacted for the viewer as `why` is. The viewer must be allowed to read their DAGs' tasks."""
    diagnosis, listed = context.diagnosis, list(causes)
    diagnosis.judge(cause.wait for cause in listed if cause.wait)
    return [
        Finding(status_of(diagnosis.chains.outlook(cause)), cause.subject, diagnosis.redactor.summary(cause))
        for cause in listed
    ]
