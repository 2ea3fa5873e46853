"""The query about Airflow's event log."""

from __future__ import annotations

from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.names import not_found
from airflow_meta_plugin.core.parameters import Parameter, keyword, one_of
from airflow_meta_plugin.db.recency import written_since
from airflow_meta_plugin.db.records import logged_for_run
from airflow_meta_plugin.db.release.installed import BEHAVIOUR
from airflow_meta_plugin.db.sql.conditions import in_scope
from airflow_meta_plugin.model import pauses
from airflow_meta_plugin.model.actions import was_carried_out
from airflow_meta_plugin.queries.declaration import BY_TASK, BY_TIME, QueryContext, columns, query

EVENT = Parameter("event", Message("The event's name or a part of it, such as clear or pause"), keyword)
OWNER = Parameter("owner", Message("The user who acted, or the task's owner"), keyword)
ONLY_PEOPLE = Parameter("only_people", Message("Only people's actions"), one_of("yes", "no"), "no")

# The names on offer are those of this many of the newest events, and the ones that people look for most.
_EVENTS_SAMPLED = 5000
_TASK_EVENTS = ("running", "success", "failed", "skipped", "up_for_retry")
_COMMON_ON_2 = (
    "clear",
    "dagrun_clear",
    "dagrun_failed",
    "dagrun_success",
    "action_clear",
    "paused",
    "trigger",
    "delete",
)
_COMMON_ON_3 = (
    "post_clear_task_instances",
    "clear_dag_run",
    "patch_task_instance",
    "patch_dag_run",
    "patch_dag",
    "trigger_dag_run",
    "delete_dag",
)
# Airflow starts its own processes, and probes them, through its command line.
_PROCESSES = "task_run run scheduler webserver api_server triggerer dag_processor worker flower kerberos check"
# Older versions log each look at these pages.
_PAGES = """grid graph tree dag calendar duration tries landing_times gantt task log xcom task_instances extra_links
    rendered_templates rendered_k8s get_logs_with_metadata dagrun_details robots legacy_tree legacy_graph"""
_NOT_ACTIONS = [*(f"cli_{each}" for each in _PROCESSES.split()), *_PAGES.split()]


@query(
    Message("What happened, and who did it?"),
    how_to_read=Message(
        "Airflow's event log, newest first: state changes of tasks, and actions in the UI, the API and the command "
        "line. For an action, `owner` is the user; for a state change it is the task's owner. Previews and dry runs "
        "are not listed. The column `extra` is not shown, because Airflow writes secrets into it."
    ),
    when_empty=Message("No event is recorded. `airflow db clean` removes old ones."),
    reads=("log",),
    also_reads=("dag_run",),
    parameters=(*BY_TASK, EVENT, OWNER, *BY_TIME, ONLY_PEOPLE),
)
def event_log(context: QueryContext) -> Any:
    log = context.tables.log
    event, owner = context.values["event"], context.values["owner"]
    known = context.choices[EVENT.name] = _event_names(context)
    named = [sa.func.lower(log.c.event).in_(_events_meant(context, event, known))] if event else []
    if context.values[ONLY_PEOPLE.name] == "yes":
        # What a task or the scheduler logs about a task has a map index. A request has none.
        named += [log.c.map_index.is_(None), log.c.owner != "scheduler", log.c.event.notin_(_NOT_ACTIONS)]
    if named and context.values["dag_id"]:
        unnamed = Message(
            "Airflow logs some clears and marks with no DAG, such as those made in a list of runs. `dag_id` leaves "
            "them out, but a run's lineage shows them."
        )
        context.notes.append(unnamed)
    if owner:
        # Airflow 2.6 logs "login (full name)".
        logged = sa.func.lower(log.c.owner)
        named.append(sa.or_(logged == owner, sa.func.substr(logged, 1, len(owner) + 2) == f"{owner} ("))
    # Without an index on the time, the id gives the order in which the events were written.
    time_is_indexed = any(index.columns == ["dttm"] for index in context.reader.schema.indexes("log"))
    recent = [] if time_is_indexed else [written_since(context.reader, log, "dttm", context.values["since"])]
    return (
        sa.select(
            *columns(log, "dttm event owner dag_id"),
            log.optional("run_id"),
            *columns(log, "task_id map_index"),
            log.optional("try_number"),
            *columns(log, "logical_date id"),
        )
        .where(*context.filters(log, "task_id"), *_of_the_run(context), *named)
        .where(log.c.dttm.isnot(None), *context.between(log.c.dttm), *recent, was_carried_out(log))
        .order_by(*([log.c.dttm.desc()] if time_is_indexed else []), log.c.id.desc())
    )


def _event_names(context: QueryContext) -> list[str]:
    log = context.tables.log
    newest = sa.select(log.c.event, log.c.dag_id).order_by(log.c.id.desc()).limit(_EVENTS_SAMPLED).subquery()
    logged = context.reader.values(sa.select(newest.c.event).where(in_scope(newest.c.dag_id, context.scope)).distinct())
    common = _COMMON_ON_3 if BEHAVIOUR.react_ui else _COMMON_ON_2
    return sorted({*(each.lower() for each in logged if each), *_TASK_EVENTS, *common})


def _events_meant(context: QueryContext, typed: str, known: list[str]) -> list[str]:
    """A known name means itself. Any other text also means the names that contain it."""
    # The API logs a pause under a name that does not say so.
    similar = [name for name in known if typed in name or ("pause" in typed and name in pauses.EITHER_WAY)]
    names = [Code(each) for each in similar if each != typed]
    if typed in known:
        if names and typed not in _TASK_EVENTS:
            context.notes.append(Message("Airflow logs similar actions under other names: {names}.", names=names))
        return [typed]
    if similar:
        context.notes.append(Message("For {typed}, this looks for the events {names}.", typed=Code(typed), names=names))
    else:
        unknown = Message("No recent event is named {typed}.", typed=Code(typed))
        context.notes.append(not_found(unknown, typed, known).message)
    return [typed, *similar]


def _of_the_run(context: QueryContext) -> list[Any]:
    log, run, run_id = context.tables.log, context.tables.dag_run, context.values["run_id"]
    if run_id is None:
        return []
    if not log.has("run_id"):
        context.notes.append(
            Message(
                "This Airflow version logs some marks and clears without a run id. Open the run's lineage to see them."
            )
        )
    its_date = sa.select(run.c.logical_date).where(run.c.dag_id == log.c.dag_id, run.c.run_id == run_id)
    return [sa.or_(*logged_for_run(log, run_id, its_date.scalar_subquery()))]
