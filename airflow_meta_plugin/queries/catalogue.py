"""Every query, in the order of an investigation."""

from __future__ import annotations

from dataclasses import dataclass

from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.names import require_name
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import Viewer
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.queries import dags, events, history, lateness, latest, resources, system, tasks, xcoms
from airflow_meta_plugin.queries.declaration import Query
from airflow_meta_plugin.queries.runner import ParameterHelp, parameter_help

TOPICS: dict[Message, tuple[Query, ...]] = {
    Message("DAGs and runs"): (dags.dag_status, dags.import_errors, dags.recent_runs),
    Message("Tasks"): (tasks.run_tasks, latest.latest_tasks, tasks.failed_tasks, tasks.queued_tasks),
    Message("Retries, sensors and XComs"): (history.failure_ranking, history.sensor_reschedules, xcoms.largest_xcoms),
    Message("Slow and late work"): (
        tasks.long_running_tasks,
        lateness.slower_tasks,
        lateness.sla_misses,
        lateness.missed_deadlines,
    ),
    Message("Airflow itself"): (system.job_heartbeats, events.event_log, system.schema_version),
    Message("Configuration and users"): (
        resources.connections,
        resources.variables,
        resources.pools,
        resources.users_and_roles,
    ),
}
QUERIES = {query.name: query for queries in TOPICS.values() for query in queries}


@dataclass(frozen=True)
class QueryEntry:
    name: str
    topic: Message
    question: Message
    parameters: list[ParameterHelp]
    permitted: bool
    unavailable: Message | None


@dataclass(frozen=True)
class QueryList:
    queries: list[QueryEntry]


def find_query(typed: str) -> Query:
    missing = Message("There is no query {name}.", name=Code(typed))
    return QUERIES[require_name(typed.replace("-", "_"), QUERIES, missing, lambda each: Ref.named("query", each))]


def may_run(viewer: Viewer, query: Query) -> bool:
    return all(viewer.scope(kind).permitted for kind in query.needs)


def list_queries(request: RequestContext) -> QueryList:
    with request.db.read() as reader:
        unavailable = {name: query.unavailable(reader.tables) for name, query in QUERIES.items()}
    return QueryList(
        [
            QueryEntry(
                query.name,
                topic,
                query.question,
                parameter_help(query),
                may_run(request.viewer, query),
                unavailable[query.name],
            )
            for topic, queries in TOPICS.items()
            for query in queries
        ]
    )
