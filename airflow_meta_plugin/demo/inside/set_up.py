"""All the set-up before the first component starts. It is one process, so that Airflow is imported once."""

from __future__ import annotations

import json
from pathlib import Path

from airflow.configuration import AIRFLOW_HOME

from airflow_meta_plugin.db.release.installed import RELEASE
from airflow_meta_plugin.demo.inside.accounts import create_accounts
from airflow_meta_plugin.demo.inside.airflow_cli import airflow
from airflow_meta_plugin.demo.inside.staging import stage
from airflow_meta_plugin.demo.installation import Installation
from airflow_meta_plugin.demo.logins import PASSWORDS_FILE


def prepare_database() -> None:
    airflow("db", "migrate" if RELEASE >= (2, 7) else "init")
    airflow("dags", "reserialize")


def main() -> None:
    prepare_database()
    stage()
    if Installation.find().has_roles:
        create_accounts(json.loads(Path(AIRFLOW_HOME, PASSWORDS_FILE).read_text()))


if __name__ == "__main__":
    main()
