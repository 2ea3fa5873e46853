"""The pages and commands of `checks`."""

from __future__ import annotations

from airflow_meta_plugin.pages.page import Command, Page

PAGES: tuple[Page, ...] = ()
COMMANDS: tuple[Command, ...] = ()
