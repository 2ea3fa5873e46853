"""Every page and command, in the order of the tabs and of the help."""

from __future__ import annotations

from airflow_meta_plugin.pages import checks, explain, guide, lineage, queries, search

PAGES = (
    *explain.PAGES,
    *checks.PAGES,
    guide.TRIAGE,
    lineage.RUN,
    queries.QUERIES,
    queries.QUERY,
    guide.TABLES,
    guide.TABLE,
    guide.SCHEMA,
    search.SEARCH_PAGE,
)
COMMANDS = (
    *explain.COMMANDS,
    *checks.COMMANDS,
    guide.TRIAGE_COMMAND,
    lineage.RUN_COMMAND,
    queries.QUERY_COMMAND,
    guide.TABLES_COMMAND,
    guide.SCHEMA_COMMAND,
    search.SEARCH_COMMAND,
)
