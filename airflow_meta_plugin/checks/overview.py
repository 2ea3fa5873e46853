"""The checks that the overview shows."""

from __future__ import annotations

from airflow_meta_plugin.checks.catalogue import OF_AIRFLOW_ITSELF, QUICK
from airflow_meta_plugin.checks.results import NEEDS_ATTENTION, STATUSES, CheckResult
from airflow_meta_plugin.checks.runner import Runner
from airflow_meta_plugin.core.errors import MissingPrivilege, NotPermitted
from airflow_meta_plugin.diagnose.diagnosis import Diagnosis

_FINDINGS = 3
# Before a locked table can use up the time.
_LOCKS_FIRST = sorted(QUICK, key=lambda check: check.name != "blocking_locks")
_OF_NO_DAG = [check for check in _LOCKS_FIRST if check.name in OF_AIRFLOW_ITSELF]


def failing_checks(diagnosis: Diagnosis) -> list[CheckResult]:
    """The quick checks that fail, could not run or warn, in that order. Not those that the viewer may not run."""
    results = Runner(diagnosis.request, _FINDINGS).run_beside(
        diagnosis, _LOCKS_FIRST if diagnosis.narrowed_to.everything else _OF_NO_DAG
    )
    shown = (
        each
        for each in results
        if each.status in NEEDS_ATTENTION and each.error not in (NotPermitted.code, MissingPrivilege.code)
    )
    return sorted(shown, key=lambda each: STATUSES.index(each.status))
