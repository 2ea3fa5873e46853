"""The entry point. Every scheduler and task process imports it, so the rest loads only when Airflow asks for it."""

from __future__ import annotations

import logging
from typing import Any

from airflow.plugins_manager import AirflowPlugin

from airflow_meta_plugin.db.release.installed import BEHAVIOUR, SUPPORTED, UNSUPPORTED_NOTICE

if not SUPPORTED:
    logging.getLogger(__name__).warning(UNSUPPORTED_NOTICE)

_ON_FLASK = SUPPORTED and not BEHAVIOUR.react_ui
_ON_FASTAPI = SUPPORTED and BEHAVIOUR.react_ui


class DiagnosticsPlugin(AirflowPlugin):
    name = "airflow_meta_plugin"

    @property
    def appbuilder_views(self) -> list[Any]:
        if not _ON_FLASK:
            return []
        from airflow_meta_plugin.hosts.fab import VIEWS

        return VIEWS

    @property
    def flask_blueprints(self) -> list[Any]:
        if not _ON_FLASK:
            return []
        from airflow_meta_plugin.hosts.fab import BLUEPRINTS

        return BLUEPRINTS

    @property
    def global_operator_extra_links(self) -> list[Any]:
        if not _ON_FLASK:
            return []
        from airflow_meta_plugin.hosts.entries import task_buttons

        return task_buttons()

    @property
    def fastapi_apps(self) -> list[Any]:
        if not _ON_FASTAPI:
            return []
        from airflow_meta_plugin.hosts.fastapi import APPS

        return APPS

    @property
    def external_views(self) -> list[Any]:
        if not _ON_FASTAPI:
            return []
        from airflow_meta_plugin.hosts.entries import external_views

        return external_views()
