"""Every operation, in the order of the command's help, and the tabs that lead to them."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timezone

from airflow_meta_plugin.api import checks, failures, guide, lineage, queries, report, search, status, timing, why
from airflow_meta_plugin.api.operation import NAME, Command, Operation
from airflow_meta_plugin.core.errors import NotFound
from airflow_meta_plugin.core.messages import Code, Message

OPERATIONS = (
    status.STATUS,
    why.WHY,
    failures.FAILURES,
    timing.TIMING,
    checks.ALL_CHECKS,
    checks.ONE_CHECK,
    report.REPORT,
    guide.TRIAGE,
    lineage.RUN,
    queries.QUERIES,
    queries.QUERY,
    guide.TABLES,
    guide.TABLE,
    guide.SCHEMA,
    search.SEARCH_EVERYTHING,
)


@dataclass(frozen=True)
class Tab:
    label: Message
    # The sections under it, of which it opens the first. Those with a label make a second row of tabs.
    sections: dict[str, Message | None]


TABS = (
    Tab(Message("Overview"), {"": Message("Problems now"), "failures": Message("Failures")}),
    Tab(Message("Why?"), {"why": None, "timing": None}),
    Tab(Message("Lineage"), {"run": None}),
    Tab(Message("Checks"), {"checks": None}),
    Tab(Message("Queries"), {"queries": None}),
    Tab(Message("Guide"), {"triage": Message("Triage"), "tables": Message("Tables"), "schema": Message("Schema")}),
)


def commands() -> dict[Command, list[Operation]]:
    """Each command with its operation, followed by the one that takes a NAME if there is one."""
    found: dict[Command, list[Operation]] = {}
    for operation in OPERATIONS:
        if operation.command:
            found.setdefault(operation.command, []).append(operation)
    return found


def route(path: str) -> tuple[Operation, list[tuple[str, str]]]:
    """The operation at a URL path, and the parameters that the path holds."""
    section, _, name = path.strip().strip("/").partition("/")
    wanted = f"{section.strip().lower()}/<name>" if NAME.read(name, datetime.now(timezone.utc)) else section.lower()
    operation = next((each for each in OPERATIONS if each.path == wanted), None)
    if operation is None:
        raise NotFound(Message("Diagnostics has no page {path}.", path=Code(path[:200])))
    return operation, [(NAME.name, name)] if operation.takes_name else []
