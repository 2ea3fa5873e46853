"""The health checks, and the report that holds them."""

from __future__ import annotations

from airflow_meta_plugin.pages.checks.health import CHECK, CHECK_COMMAND, CHECKS
from airflow_meta_plugin.pages.checks.report import REPORT, REPORT_COMMAND

PAGES = (CHECKS, CHECK, REPORT)
COMMANDS = (CHECK_COMMAND, REPORT_COMMAND)
