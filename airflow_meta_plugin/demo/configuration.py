"""The demo's settings. They go in files, so that `AIRFLOW_HOME=<folder> airflow-meta ...` finds them too."""

from __future__ import annotations

import base64
import configparser
import json
import secrets
from pathlib import Path
from typing import Dict

from airflow_meta_plugin.demo.home import DATABASE
from airflow_meta_plugin.demo.installation import Installation
from airflow_meta_plugin.demo.logins import ADMIN, PASSWORDS_FILE, RESTRICTED

Sections = Dict[str, Dict[str, str]]

FAB_AUTH_MANAGER = "airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager"
TITLE = "Diagnostics demo"


def write_configuration(home: Path, airflow: Installation, base_url: str, passwords: dict[str, str]) -> None:
    settings = configparser.ConfigParser(interpolation=None)
    settings.read_dict(_every_version(home))
    settings.read_dict(random_keys(airflow))
    if airflow.is_airflow_2:
        settings.read_dict(_airflow_2(base_url))
        # Newer gunicorns would listen on a Unix socket too. Older ones reject the option, but ignore the setting.
        (home / "gunicorn.conf.py").write_text("control_socket_disable = True\n")
    else:
        settings.read_dict(_airflow_3(base_url))
        settings.read_dict(fab_logins() if airflow.has_roles else _simple_logins(home))
    with (home / "airflow.cfg").open("w", encoding="utf-8") as file:
        settings.write(file)
    (home / PASSWORDS_FILE).write_text(json.dumps(passwords))


def _every_version(home: Path) -> Sections:
    return {
        "core": {
            "dags_folder": str(home / "dags"),
            "load_examples": "False",
            # The default looks the name up in DNS, which stalls for seconds on a laptop that is offline.
            "hostname_callable": "socket.gethostname",
        },
        # Several processes write to one SQLite file, so each needs a long lock timeout.
        "database": {"sql_alchemy_conn": f"sqlite:///{home / DATABASE}?timeout=60"},
    }


def _airflow_2(base_url: str) -> Sections:
    return {
        "core": {"executor": "SequentialExecutor"},
        "database": {"load_default_connections": "False"},
        "webserver": {"base_url": base_url, "instance_name": TITLE},
    }


def _airflow_3(base_url: str) -> Sections:
    return {
        "core": {"executor": "LocalExecutor", "parallelism": "4"},
        "api": {"base_url": base_url, "instance_name": TITLE},
        "dag_processor": {"parsing_processes": "1"},
        # The webserver's first answer to a task can take longer than the default 5 seconds.
        "workers": {"execution_api_timeout": "60"},
    }


def random_keys(airflow: Installation) -> Sections:
    fernet = {"core": {"fernet_key": base64.urlsafe_b64encode(secrets.token_bytes(32)).decode()}}
    if airflow.is_airflow_2:
        return {**fernet, "webserver": {"secret_key": secrets.token_hex(32)}}
    return {**fernet, "api": {"secret_key": secrets.token_hex(32)}, "api_auth": {"jwt_secret": secrets.token_hex(32)}}


def fab_logins() -> Sections:
    return {
        "core": {"auth_manager": FAB_AUTH_MANAGER},
        "database": {"external_db_managers": "airflow.providers.fab.auth_manager.models.db.FABDBManager"},
    }


def _simple_logins(home: Path) -> Sections:
    return {
        "core": {
            "simple_auth_manager_users": f"{ADMIN}:admin,{RESTRICTED}:viewer",
            "simple_auth_manager_passwords_file": str(home / PASSWORDS_FILE),
        }
    }
