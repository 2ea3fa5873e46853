"""Queries that look back over many tries and runs."""

from __future__ import annotations

from datetime import timedelta
from typing import Any, Sequence

import sqlalchemy as sa

from airflow_meta_plugin.core.messages import Message, left_out
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import Resource, missing_permission
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.sql.conditions import latest_first, same_task, task_key
from airflow_meta_plugin.model.failures.history import Pattern, patterns
from airflow_meta_plugin.model.tries import failed_tries
from airflow_meta_plugin.queries.declaration import BY_TASK, BY_TIME, QueryContext, query

# Each takes a look at its task's last runs.
_ROWS_WITH_A_PATTERN = 20


def patterns_in_ranking(reader: Reader, rows: Sequence[Any]) -> list[Pattern | None]:
    tasks = [Ref.task(row.dag_id, row.last_run_id, row.task_id, None) for row in rows[:_ROWS_WITH_A_PATTERN]]
    return [*patterns(reader, tasks), *[None] * (len(rows) - len(tasks))]


@query(
    Message("Which tasks fail most often?"),
    how_to_read=Message(
        "`failures` counts failed tries, even if a retry then succeeded. `pattern` describes the last failure: `new`, "
        "`recurring` (the run before failed too) or `flaky` (it succeeds on a retry, or fails on and off). Only the "
        "first 20 rows of a page have a `pattern`. On Airflow 3, a try that was cleared before it finished is recorded"
        " as failed too."
    ),
    when_empty=Message("No try failed in this period."),
    reads=("task_fail", "task_instance_history", "task_instance"),
    also_reads=("dag_run", "log"),
    parameters=(*BY_TASK, *BY_TIME),
    added={"pattern": lambda reader, rows: [each and each.value for each in patterns_in_ranking(reader, rows)]},
)
def failure_ranking(context: QueryContext) -> Any:
    context.default_window(timedelta(days=7))
    events = context.viewer.scope(Resource.EVENTS)
    if not (events.permitted or context.tables.has("task_fail")):
        part = Message("Tries that failed in the queue and were retried")
        context.notes.append(left_out(part, missing_permission(Resource.EVENTS)))
    counted = failed_tries(context.reader, context.task_filter, events)
    last_run = sa.func.first_value(counted.c.run_id).over(
        partition_by=(counted.c.dag_id, counted.c.task_id),
        order_by=(*latest_first(counted.c.end_date), counted.c.run_id),
    )
    tries = sa.select(counted, last_run.label("last_run_id")).subquery("with_last_run")
    failures = sa.func.sum(tries.c.failures).label("failures")
    return (
        sa.select(
            tries.c.dag_id,
            tries.c.task_id,
            failures,
            sa.func.count(tries.c.run_id.distinct()).label("runs"),
            sa.func.max(tries.c.end_date).label("last_failure"),
            sa.func.max(tries.c.last_run_id).label("last_run_id"),
        )
        .group_by(tries.c.dag_id, tries.c.task_id)
        .order_by(failures.desc(), tries.c.dag_id, tries.c.task_id)
    )


@query(
    Message("Which sensors keep being rescheduled?"),
    how_to_read=Message(
        "One row per sensor task instance, the most pokes first. A sensor that is `up_for_reschedule` pokes "
        "again at `reschedule_date`. If that date has passed, something is keeping the sensor from being "
        "scheduled. Sensors in poke mode and deferred sensors are not listed."
    ),
    when_empty=Message("No sensor was rescheduled in this period."),
    reads=("task_instance", "task_reschedule"),
    parameters=(*BY_TASK, *BY_TIME),
)
def sensor_reschedules(context: QueryContext) -> Any:
    poke, ti = context.tables.task_reschedule, context.tables.task_instance
    context.default_window(timedelta(days=7))
    # Counted and ranked first, so that only the page's tasks are looked up.
    owner = [poke.c.ti_id] if poke.has("ti_id") else task_key(poke)
    counts = sa.select(
        *owner,
        sa.func.count().label("reschedules"),
        sa.func.min(poke.c.end_date).label("first_poke"),
        sa.func.max(poke.c.end_date).label("last_poke"),
        sa.func.max(poke.c.reschedule_date).label("reschedule_date"),
    ).where(*context.task_filter.on_time_of_writing(context.reader, poke, "end_date"))
    if not poke.has("ti_id"):
        counts = counts.where(*context.task_filters(poke))
    elif not context.scope.everything or context.equal(ti, "dag_id", "run_id", "task_id"):
        counts = counts.where(poke.c.ti_id.in_(sa.select(ti.c.id).where(*context.task_filters(ti))))

    def most_first(of: Any) -> list[Any]:
        return [of.reschedules.desc(), of.last_poke.desc(), *(of[column.name] for column in owner)]

    pokes = (
        counts.group_by(*owner).order_by(*most_first(counts.selected_columns)).limit(context.wanted).subquery("pokes")
    )
    return (
        sa.select(*task_key(ti), ti.c.state, *list(pokes.c)[len(owner) :])
        .join_from(pokes, ti, pokes.c.ti_id == ti.c.id if poke.has("ti_id") else same_task(pokes, ti))
        .where(*context.task_filters(ti))
        .order_by(*most_first(pokes.c))
    )
