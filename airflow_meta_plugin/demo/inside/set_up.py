"""Everything that comes before the first component starts, for the price of one Airflow import."""

from __future__ import annotations

from airflow_meta_plugin.demo.inside.accounts import create_accounts
from airflow_meta_plugin.demo.inside.airflow_cli import VERSION, airflow
from airflow_meta_plugin.demo.inside.staging import stage
from airflow_meta_plugin.demo.installation import Installation


def main() -> None:
    airflow("db", "migrate" if VERSION >= (2, 7) else "init")
    airflow("dags", "reserialize")
    stage()
    if Installation.find().has_roles:
        create_accounts()


if __name__ == "__main__":
    main()
