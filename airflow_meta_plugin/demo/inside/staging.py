"""What there is to diagnose. The DAGs are known to Airflow by now, and the scheduler has yet to start."""

from __future__ import annotations

from airflow_meta_plugin.demo.inside.airflow_cli import airflow

TRIGGERED_DAGS = ("order_etl", "flaky_api", "broken_report", "wait_for_file", "regional_sales")


def stage() -> None:
    for dag_id in TRIGGERED_DAGS:
        airflow("dags", "trigger", dag_id)
