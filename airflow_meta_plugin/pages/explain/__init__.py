"""The pages and commands of `explain`."""

from __future__ import annotations

from airflow_meta_plugin.pages.explain.status import STATUS, STATUS_COMMAND
from airflow_meta_plugin.pages.explain.why import WHY, WHY_COMMAND

PAGES = (STATUS, WHY)
COMMANDS = (STATUS_COMMAND, WHY_COMMAND)
