"""Every check, by topic."""

from __future__ import annotations

from airflow_meta_plugin.checks import components, dags, lateness, pools, tasks, trends
from airflow_meta_plugin.checks.database import (
    capacity,
    growth,
    leftovers,
    schema,
    secrets,
    server_settings,
    sessions,
    upgrade,
)
from airflow_meta_plugin.checks.declaration import Check, Cost
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.names import require_name
from airflow_meta_plugin.core.refs import Ref

TOPICS: dict[Message, tuple[Check, ...]] = {
    Message("Components"): (components.scheduler, components.dag_processor, components.triggerer),
    Message("DAGs"): (dags.import_errors, dags.stale_dags, dags.slow_parsing, dags.overdue_dags, dags.version_churn),
    Message("Work"): (
        tasks.stuck_queued,
        tasks.workers,
        tasks.lost_tasks,
        pools.pool_pressure,
        tasks.long_running,
        lateness.late_runs,
        trends.slower_tasks,
        trends.failure_spike,
        trends.sla_misses,
        tasks.callback_backlog,
    ),
    Message("Schema"): (
        schema.schema_version,
        schema.schema_drift,
        leftovers.leftover_tables,
        leftovers.orphan_rows,
        upgrade.upgrade_blockers,
    ),
    Message("Capacity"): (growth.table_growth, capacity.id_headroom, capacity.large_xcoms),
    Message("Database"): (
        sessions.blocking_locks,
        sessions.db_connections,
        server_settings.db_settings,
        secrets.secrets_at_rest,
    ),
}
CHECKS = {check.name: check for checks in TOPICS.values() for check in checks}
TOPIC_OF = {check.name: topic for topic, checks in TOPICS.items() for check in checks}
OF_AIRFLOW_ITSELF = {name for name, topic in TOPIC_OF.items() if topic not in (Message("DAGs"), Message("Work"))}
QUICK = tuple(check for check in CHECKS.values() if check.cost is Cost.QUICK)


def find_check(typed: str) -> Check:
    missing = Message("There is no check {name}.", name=Code(typed))
    return CHECKS[require_name(typed.replace("-", "_"), CHECKS, missing, lambda each: Ref.named("check", each))]
