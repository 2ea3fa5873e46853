"""Where Airflow is configured to keep task logs, and which names it takes for those of secrets."""

from __future__ import annotations

import importlib
import logging
import os
from typing import NamedTuple

from airflow.configuration import conf

from airflow_meta_plugin.db.release.installed import BEHAVIOUR


class LogSetup(NamedTuple):
    folder: str
    template: str
    # As s3://bucket/prefix, if logs are uploaded there.
    s3_folder: str | None
    connection_id: str
    # Whether logs go to a store that only Airflow's own reader knows.
    other_store: bool
    worker_port: int


def log_setup() -> LogSetup:
    folder, custom_handler = _option("base_log_folder"), False
    if _option("logging_config_class"):
        for handler in logging.getLogger("airflow.task").handlers:
            if handler.name == _option("task_log_reader"):
                folder = str(getattr(handler, "local_base", folder))
                custom_handler = type(handler).__name__ != "FileTaskHandler"
    remote, remote_folder = conf.getboolean("logging", "remote_logging"), _option("remote_base_log_folder")
    on_s3 = remote and remote_folder.startswith("s3://")
    return LogSetup(
        os.path.expanduser(folder),
        _option("log_filename_template"),
        remote_folder if on_s3 else None,
        _option("remote_log_conn_id"),
        (remote or custom_handler) and not on_s3,
        conf.getint("logging", "worker_log_server_port", fallback=8793),
    )


def sensitive_names() -> frozenset[str]:
    """Airflow's own list and its setting, even where its masking is switched off."""
    module = "airflow._shared.secrets_masker" if BEHAVIOUR.react_ui else "airflow.utils.log.secrets_masker"
    added = conf.get("core", "sensitive_var_conn_names", fallback="").split(",")
    names = (*importlib.import_module(module).DEFAULT_SENSITIVE_FIELDS, *added)
    return frozenset(name.strip().lower() for name in names if name.strip())


def _option(key: str) -> str:
    return conf.get("logging", key, fallback="") or ""
