"""Creates the demo's runs and incidents. It runs after the DAGs are parsed and before the scheduler starts."""

from __future__ import annotations

import json
from datetime import datetime, timedelta, timezone

from airflow_meta_plugin.db.release.installed import RELEASE
from airflow_meta_plugin.demo.examples import FAILING_DAGS, FINISHING_DAGS
from airflow_meta_plugin.demo.inside.airflow_cli import airflow
from airflow_meta_plugin.demo.inside.history import stage_history

BEFORE_THE_START_DATE = datetime(2021, 12, 31, tzinfo=timezone.utc)


def stage() -> None:
    for dag_id in (*FINISHING_DAGS, *FAILING_DAGS):
        airflow("dags", "trigger", dag_id)
    stage_incidents()


def stage_incidents() -> None:
    today = datetime.now(timezone.utc).replace(hour=0, minute=0, second=0, microsecond=0)
    airflow("pools", "set", "warehouse", "0", "Closed for maintenance")
    airflow("pools", "set", "search_cluster", "2", "One slot for each node")
    for dag_id in ("warehouse_load", "finance_report", "churn_model", "search_reindex", "crm_sync"):
        _trigger(dag_id, today)
    airflow("dags", "pause", "crm_sync")
    # Its sensor looks for a run of warehouse_load with this very date.
    _trigger("marketing_digest", today - timedelta(hours=1))
    for days_ago in (2, 1, 0):
        _trigger("ledger_close", today - timedelta(days=days_ago), unbalanced=days_ago == 2)
    _trigger("partner_export", BEFORE_THE_START_DATE)
    stage_history(today, _trigger)


def _trigger(dag_id: str, date: datetime, **conf: bool) -> str:
    date_option = "--logical-date" if RELEASE >= (3, 0) else "--exec-date"
    run_id = f"manual__{date.isoformat()}"
    airflow("dags", "trigger", dag_id, "--run-id", run_id, date_option, date.isoformat(), "--conf", json.dumps(conf))
    return run_id
