"""The troubleshooting queries."""

from __future__ import annotations

from typing import Mapping

from airflow_meta_plugin.api.operation import NAME, Command, Operation
from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.parameters import (
    LIMIT,
    OFFSET,
)
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.queries.catalogue import QueryList, find_query, list_queries
from airflow_meta_plugin.queries.runner import QueryResult, run_query


def _query(request: RequestContext, name: str, raw_params: Mapping[str, str]) -> QueryResult:
    return run_query(request, find_query(name), raw_params)


_COMMAND = Command("query", Message("List the troubleshooting queries, or run one"), positionals=(NAME,))

QUERIES = Operation("queries", list_queries, results=(QueryList,), command=_COMMAND)
QUERY = Operation(
    "queries/<name>",
    _query,
    results=(QueryResult,),
    parameters=(NAME, LIMIT, OFFSET),
    open_ended=True,
    command=_COMMAND,
)
