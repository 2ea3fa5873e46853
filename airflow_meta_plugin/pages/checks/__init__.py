"""The health checks."""

from __future__ import annotations

from airflow_meta_plugin.pages.checks.health import CHECK, CHECK_COMMAND, CHECKS

PAGES = (CHECKS, CHECK)
COMMANDS = (CHECK_COMMAND,)
