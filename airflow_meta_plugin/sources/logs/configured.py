"""Where Airflow is configured to keep task logs."""

from airflow.configuration import conf


def log_setup() -> "tuple[str, str]":
    return conf.get("logging", "base_log_folder"), conf.get("logging", "log_filename_template")
