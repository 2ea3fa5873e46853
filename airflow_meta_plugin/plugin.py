"""The entry point that Airflow loads."""

from airflow.plugins_manager import AirflowPlugin


class DiagnosticsPlugin(AirflowPlugin):
    name = "airflow_meta_plugin"
