"""Failed tries, grouped by cause."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime

from airflow_meta_plugin.api.operation import Command, Operation
from airflow_meta_plugin.core.errors import BadParameter
from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.parameters import DAG_ID, LIMIT, OFFSET, SINCE
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.diagnose.failed.listing import failures
from airflow_meta_plugin.diagnose.failed.results import Failures


def _failures(request: RequestContext, dag_id: str | None, since: datetime, limit: int, offset: int) -> Failures:
    if since > request.now:
        raise BadParameter(Message("`since` is in the future. Try `24h` or `yesterday`."))
    return failures(request, dag_id, since, limit, offset)


FAILURES = Operation(
    "failures",
    _failures,
    results=(Failures,),
    parameters=(DAG_ID, replace(SINCE, default="24h"), LIMIT, OFFSET),
    command=Command("failures", Message("Show the tries that failed, grouped by cause"), positionals=(DAG_ID,)),
)
