"""Queries about DAGs and their runs."""

from __future__ import annotations

from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.core.messages import Message, left_out
from airflow_meta_plugin.core.parameters import DAG_ID, RUN_ID, Parameter, one_of
from airflow_meta_plugin.core.viewer import Resource, missing_permission
from airflow_meta_plugin.db.recency import floor_of_latest
from airflow_meta_plugin.db.records import error_is_about, latest_runs_first, run_date
from airflow_meta_plugin.db.sql.conditions import in_scope, latest_first, seconds_between
from airflow_meta_plugin.db.sql.hints import by_date
from airflow_meta_plugin.queries.declaration import BY_TIME, QueryContext, columns, query

_LATELY = timedelta(days=2)
RUN_STATE = Parameter(
    "state", Message("queued, running, success or failed"), one_of("queued", "running", "success", "failed")
)


@query(
    Message("Is each DAG loaded and unpaused, when is it due, and how did its last run end?"),
    how_to_read=Message(
        "A DAG gets scheduled runs only while `is_paused` is false, `is_active` is true and `has_import_errors` is "
        "false. The next run is created at `next_dagrun_create_after`; `next_dagrun` is that run's logical date. "
        "An old `last_parsed_time` means that the DAG processor is not reading the file."
    ),
    when_empty=Message("Airflow has loaded no DAG. If you have added a DAG file, see the query `import_errors`."),
    reads=("dag",),
    also_reads=("dag_run",),
    parameters=(DAG_ID,),
)
def dag_status(context: QueryContext) -> Any:
    dag, run = context.tables.dag, context.tables.dag_run
    readable = in_scope(run.c.dag_id, context.viewer.scope(Resource.RUNS))
    if not context.viewer.scope(Resource.RUNS).permitted:
        context.notes.append(left_out(Message("The last run"), missing_permission(Resource.RUNS)))

    due = (run_date(run) <= context.now, readable)
    recent = _ranked_lately(context, due)

    latest = by_date(sa.select(run.c.id), run).where(run.c.dag_id == dag.c.dag_id, *due)
    # Keeps Airflow 3 off the index of `run_after`, which it would walk to the end for a DAG that has never run.
    order = latest_runs_first(run) if recent is None else [*latest_first(run.c.run_after), run.c.id.desc()]
    latest_id = latest.order_by(*order).limit(1).correlate(dag.source).scalar_subquery()

    def of_last_run(name: str) -> Any:
        # The run's id is found first, from the index alone. Otherwise MySQL reads many of the DAG's rows.
        last_run = run.alias("last_run")
        last = sa.select(last_run.c[name]).where(last_run.c.id == latest_id).scalar_subquery()
        return last if recent is None else sa.func.coalesce(recent.c[name], last)

    source = dag.source
    if recent is not None:
        source = source.outerjoin(recent, sa.and_(recent.c.dag_id == dag.c.dag_id, recent.c.position == 1))
    return (
        sa.select(
            *columns(dag, "dag_id is_paused is_active has_import_errors"),
            of_last_run("run_id").label("last_run_id"),
            of_last_run("state").label("last_run_state"),
            *columns(dag, "timetable_description next_dagrun next_dagrun_create_after max_active_runs"),
            *columns(dag, "last_parsed_time owners fileloc"),
        )
        .select_from(source)
        .where(*context.filters(dag))
        .order_by(dag.c.dag_id)
    )


def _ranked_lately(context: QueryContext, due: tuple[Any, ...]) -> Any:
    """The runs of the last two days, numbered within each DAG from its latest. None on Airflow 2, or for one DAG.

    Airflow 3 has no index that orders one DAG's runs. This finds most DAGs' last run without sorting their history.
    """
    run = context.tables.dag_run
    if not run.has("run_after") or context.values["dag_id"]:
        return None
    position = sa.func.row_number().over(partition_by=run.c.dag_id, order_by=latest_runs_first(run)).label("position")
    lately = sa.select(*columns(run, "dag_id run_id state"), position).where(
        *due, run.c.run_after >= context.now - _LATELY
    )
    return lately.subquery("lately")


@query(
    Message("Which DAG files fail to import, and why?"),
    how_to_read=Message(
        "One row per file. The last line of `stacktrace` names the error. Until the file imports again, its DAGs "
        "get no new runs. `stacktrace` is empty if the file also has a DAG that you have no access to."
    ),
    when_empty=Message("Every file that the DAG processor has read imports cleanly."),
    reads=("import_error",),
    also_reads=("dag",),
    parameters=(DAG_ID, *BY_TIME),
)
def import_errors(context: QueryContext) -> Any:
    error, dag = context.tables.import_error, context.tables.dag
    in_file = sa.exists().where(error_is_about(error, dag))
    conditions = context.between(error.c.timestamp)
    if context.values["dag_id"] or not context.scope.everything:
        conditions.append(in_file.where(*context.filters(dag)))
    stacktrace = error.c.stacktrace
    if not context.scope.everything:
        stacktrace = sa.case((~in_file.where(~in_scope(dag.c.dag_id, context.scope)), stacktrace)).label("stacktrace")
        context.notes.append(
            Message("Files that have never defined a DAG are shown only to users with access to all DAGs.")
        )
    return (
        sa.select(error.c.filename, error.optional("bundle_name"), error.c.timestamp, stacktrace)
        .where(*conditions)
        .order_by(*latest_first(error.c.timestamp), error.c.id.desc())
    )


@query(
    Message("Which runs started or were queued most recently, and how did they end?"),
    how_to_read=Message(
        "Newest first, by start time, or by queue time if the run has not started. An old run that was cleared counts "
        "as new. `logical_date` is the date that the run is for, not its start time. Only leaf tasks decide a run's "
        "state, so a successful run can contain a failed task."
    ),
    when_empty=Message("No run exists. Check that the DAG is unpaused and due, and that a scheduler is alive."),
    reads=("dag_run",),
    parameters=(DAG_ID, RUN_ID, RUN_STATE, *BY_TIME),
)
def recent_runs(context: QueryContext) -> Any:
    run = context.tables.dag_run
    began = sa.func.coalesce(run.c.start_date, run.c.queued_at)
    conditions = [*context.filters(run, "run_id", "state"), *context.between(began)]
    newest = sa.select(began).where(*conditions).order_by(run.c.id.desc()).limit(2 * context.wanted)
    floor = None if context.values["dag_id"] else floor_of_latest(context.reader, newest, context.wanted)
    return (
        sa.select(
            *columns(run, "dag_id run_id state run_type logical_date queued_at start_date end_date"),
            seconds_between(run.c.start_date, run.c.end_date).label("duration"),
        )
        .where(*conditions, began >= floor if floor else sa.true())
        .order_by(*latest_first(began), run.c.id.desc())
    )
