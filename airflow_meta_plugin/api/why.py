"""Why a DAG, run or task is in its state."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from airflow_meta_plugin.api.operation import Command, Operation
from airflow_meta_plugin.core.errors import BadParameter, NotFound
from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.names import folded
from airflow_meta_plugin.core.parameters import (
    MAP_INDEX,
    NESTED_IDS,
    RUN_ID,
    TASK_ID,
    Parameter,
    check_needs,
)
from airflow_meta_plugin.core.refs import UNMAPPED
from airflow_meta_plugin.core.times import Period, parse_period
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.diagnose.lookup import Matches, matching_dags
from airflow_meta_plugin.diagnose.urls import Address, is_url, read_pasted, read_url
from airflow_meta_plugin.diagnose.why import Why, why
from airflow_meta_plugin.diagnose.why_date import why_date

_EMPTY_SEARCH = Matches([], truncated=False)


def _map_index(text: str, now: datetime) -> int | None:
    # For "no one index", Airflow sends -1, and Airflow 3's tabs leave their placeholder unfilled.
    index = UNMAPPED if folded(text) == "{map_index}" else MAP_INDEX.parse(text, now)
    return None if index == UNMAPPED else index


_DAG = Parameter("dag_id", Message("The DAG's id, or the URL of a page in Airflow"))
_DATE = Parameter(
    "date",
    Message("A logical date, such as yesterday or 2026-03-01 08:00; a bare date means its whole day"),
    parse_period,
)
_SEARCH = Parameter("q", Message("Part of a DAG's id, or the URL of a page in Airflow"))


def explain(
    request: RequestContext,
    dag_id: str | None = None,
    run_id: str | None = None,
    task_id: str | None = None,
    map_index: int | None = None,
    date: Period | None = None,
    q: str | None = None,
) -> Why | Matches:
    """The diagnosis, or the DAGs to choose from if `q` names no single one."""
    text = dag_id or q
    try:
        if date:
            if run_id or task_id or map_index is not None:
                raise BadParameter(Message("Give either a date or a run's id, not both."))
            check_needs({"dag_id": text, "date": date}, {"date": "dag_id"})
            return why_date(request, read_url(text, request.now).dag_id if text and is_url(text) else text or "", date)
        if text and not run_id and (meanings := read_pasted(text)):
            return _first_that_exists(request, meanings)
        if text and is_url(text):
            if run_id or task_id or map_index is not None:
                raise BadParameter(Message("Give either a URL or ids, not both."))
            return why(request, read_url(text, request.now))
        check_needs({"dag_id": dag_id, "run_id": run_id, "task_id": task_id, "map_index": map_index}, NESTED_IDS)
        if dag_id:
            return why(request, Address(dag_id, run_id, task_id, map_index))
        return _search(request, q) if q else _EMPTY_SEARCH
    except (BadParameter, NotFound) as error:
        # The page keeps its search box under the error.
        error.partial = _EMPTY_SEARCH
        raise


def _first_that_exists(request: RequestContext, meanings: list[Address]) -> Why:
    for address in meanings[1:]:
        with suppress(NotFound):
            return why(request, address)
    return why(request, meanings[0])


def _search(request: RequestContext, text: str) -> Why | Matches:
    matches = matching_dags(request, text)
    exact = any(folded(ref.dag_id or "") == folded(text) for ref in matches.dags)
    # With no match, `why` raises an error that suggests similar ids and lists the files that fail to import.
    return why(request, Address(text)) if exact or not matches.dags else matches


WHY = Operation(
    "why",
    explain,
    results=(Why, Matches),
    parameters=(_DAG, RUN_ID, TASK_ID, replace(MAP_INDEX, parse=_map_index), _DATE, _SEARCH),
    command=Command(
        "why",
        Message("Explain why a DAG, run or task is in its state, down to the root cause"),
        positionals=(_DAG, RUN_ID, TASK_ID),
        page_only=(_SEARCH,),
        usage_error=Message("Give a DAG's id, or the URL of a page in Airflow: `airflow-meta why DAG [RUN [TASK]]`."),
    ),
)
