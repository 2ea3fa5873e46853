"""A run's lineage, and the list to pick a run from."""

from __future__ import annotations

from airflow_meta_plugin.api.operation import Command, Operation
from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.parameters import (
    DAG_ID,
    LIMIT,
    MAP_INDEX,
    NESTED_IDS,
    OFFSET,
    RUN_ID,
    SEARCH,
    TASK_ID,
)
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.lineage.picker import RunChoices, choose_run
from airflow_meta_plugin.lineage.results import Lineage
from airflow_meta_plugin.lineage.run import run_lineage


def _run(
    request: RequestContext,
    dag_id: str | None,
    run_id: str | None,
    task_id: str | None,
    map_index: int | None,
    q: str | None,
    limit: int,
    offset: int,
) -> Lineage | RunChoices:
    if dag_id is None or run_id is None:
        return choose_run(request, dag_id, q, limit, offset)
    return run_lineage(request, dag_id, run_id, task_id, map_index, limit, offset)


RUN = Operation(
    "run",
    _run,
    results=(Lineage, RunChoices),
    parameters=(DAG_ID, RUN_ID, TASK_ID, MAP_INDEX, SEARCH, LIMIT, OFFSET),
    needs=NESTED_IDS,
    command=Command(
        "run", Message("Show a run's lineage; without a run, list the runs"), positionals=(DAG_ID, RUN_ID, TASK_ID)
    ),
)
