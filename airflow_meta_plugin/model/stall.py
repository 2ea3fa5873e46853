"""Whether a scheduler that has a heartbeat has stopped deciding anything."""

from __future__ import annotations

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.refs import Ref, RunRef
from airflow_meta_plugin.core.settings import seconds
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.records import in_run_state, run_date
from airflow_meta_plugin.db.release.scheduling import RULES
from airflow_meta_plugin.db.sql.hints import starting_from
from airflow_meta_plugin.db.sql.reuse import built_once, given
from airflow_meta_plugin.db.tables import Table, Tables
from airflow_meta_plugin.model.liveness import Component

STALL = seconds(
    "scheduler_stall_seconds", 300, "How long a scheduler with a heartbeat may leave all runs that are ready untouched."
)
STALL_READ = Message("Whether the scheduler is stalled")
_MOST_DAGS_SEARCHED = 500


def neglected_runs(reader: Reader, scheduler: Component, cutoff: datetime) -> dict[RunRef, datetime]:
    """The ready runs that have waited since before `cutoff`. Empty if the scheduler has shown any work since."""
    # One that has only just started has had no time yet.
    if not any(job.start_date and job.start_date < cutoff for job in scheduler.live_jobs):
        return {}
    ready = reader.rows(_ready_unless_any_was_decided(reader), cutoff=cutoff)
    if any(each.state == "running" and each.start_date and each.start_date >= cutoff for each in ready):
        return {}
    waiting = {Ref.run(each.dag_id, each.run_id): max(filter(None, each[3:]), default=cutoff) for each in ready}
    neglected = {ref: since for ref, since in waiting.items() if since < cutoff}
    dag_ids = sorted({ref.dag_id for ref in neglected})[:_MOST_DAGS_SEARCHED]
    # A run that has just ended counts too: the next one of its DAG starts a moment later.
    run = reader.tables.dag_run
    if not neglected or reader.first(_decided_since(run, cutoff).where(run.c.dag_id.in_(dag_ids))):
        return {}
    return neglected


@built_once
def _ready_unless_any_was_decided(reader: Reader) -> Any:
    decided = reader.tables.dag_run.alias("decided")
    at_work = _decided_since(decided, given("cutoff")).where(in_run_state(decided, "running")).exists()
    return starting_from(_ready_runs(reader.tables), reader.tables.dag_run).where(~at_work)


def _decided_since(run: Table, cutoff: Any) -> Any:
    decided = sa.select(run.c.id).where(run.c.last_scheduling_decision >= cutoff)
    # On Airflow 2 a backfill's own process writes that column.
    return decided if RULES.drives_backfills else decided.where(run.c.run_type != "backfill")


def _ready_runs(tables: Tables) -> Any:
    """The runs that a working scheduler looks at in every round, or starts at once, and the times they wait from."""
    run, dag, other = tables.dag_run, tables.dag, tables.dag_run.alias("other")
    has_room = sa.and_(
        dag.c.max_active_runs > 0, ~sa.exists().where(other.c.dag_id == run.c.dag_id, in_run_state(other, "running"))
    )
    return (
        sa.select(run.c.dag_id, run.c.run_id, run.c.state, run.c.last_scheduling_decision, run.c.start_date)
        .add_columns(run.c.queued_at, run.c.logical_date, run_date(run).label("due"))
        .join_from(run, dag, dag.c.dag_id == run.c.dag_id)
        .where(sa.or_(in_run_state(run, "running"), sa.and_(in_run_state(run, "queued"), has_room)))
        # Backfills have a process, or a pause, of their own.
        .where(run.c.run_type != "backfill", ~dag.c.is_paused, dag.c.is_active)
        .where(sa.exists().where(tables.serialized_dag.c.dag_id == run.c.dag_id))
        .order_by(run.c.id)
    )
