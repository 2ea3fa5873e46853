"""What the executor told the scheduler about a task. Airflow does not mask it, so only known words are taken."""

from __future__ import annotations

import re
from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.db.payloads.capped import capped
from airflow_meta_plugin.db.tables import Table

STATE_MISMATCH = "state mismatch"
# Kubernetes' own reasons for a pod or its container.
_POD_REASONS = (
    "OOMKilled",
    "Evicted",
    "Preempting",
    "DeadlineExceeded",
    "NodeLost",
    "NodeShutdown",
    "Shutdown",
    "Terminated",
    "NodeAffinity",
    "OutOfcpu",
    "OutOfmemory",
    "OutOfpods",
    "UnexpectedAdmissionError",
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
    "CreateContainerConfigError",
    "CreateContainerError",
)
_POD_REASON = re.compile(rf"Extra info: Pod failed because of .{{0,100}}?\b({'|'.join(_POD_REASONS)})\b")


def executor_report(log: Table) -> Any:
    """The column to pass to the functions below, and to nothing else."""
    return sa.case((log.c.event == STATE_MISMATCH, capped(log, "extra"))).label("report")


def pod_reason(report: str | None) -> str | None:
    found = _POD_REASON.search(report or "")
    return found[1] if found else None


def was_still_queued(report: str | None) -> bool:
    return "state attribute is queued" in (report or "")


def reached_a_worker(report: str | None) -> bool:
    return "Extra info: Celery command failed on host" in (report or "")
