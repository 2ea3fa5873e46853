"""The report to attach to a ticket: versions, stuck work, every check, table sizes and, if asked for, one run."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version
from platform import python_version
from typing import Callable, TypeVar

from airflow_meta_plugin.api.operation import Command, Operation
from airflow_meta_plugin.api.problems import Problem, problems
from airflow_meta_plugin.checks.catalogue import CHECKS
from airflow_meta_plugin.checks.results import CheckResult
from airflow_meta_plugin.checks.runner import Runner
from airflow_meta_plugin.core.errors import NotPermitted, Unavailable
from airflow_meta_plugin.core.messages import Message, left_out
from airflow_meta_plugin.core.parameters import DAG_ID, MAX_LIMIT, RUN_ID
from airflow_meta_plugin.core.viewer import ONLY_READABLE_DAGS, Resource
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.db.release.installed import VERSION
from airflow_meta_plugin.db.release.revisions import live_revision
from airflow_meta_plugin.db.statistics.server import server_version
from airflow_meta_plugin.diagnose.diagnosis import diagnosing
from airflow_meta_plugin.diagnose.failed.overview import FullOverview, with_what_failed
from airflow_meta_plugin.diagnose.overview import stuck_groups
from airflow_meta_plugin.guide.tables import ListedTable, list_tables
from airflow_meta_plugin.lineage.results import Lineage
from airflow_meta_plugin.lineage.run import run_lineage

T = TypeVar("T")
_FINDINGS = 50


@dataclass(frozen=True)
class Versions:
    airflow: str
    plugin: str
    python: str
    database: str | None
    revision: str | None


@dataclass(frozen=True)
class Report:
    now: datetime
    versions: Versions
    stuck: FullOverview | None
    checks: list[CheckResult]
    tables: list[ListedTable] | None
    lineage: Lineage | None
    # What is left out, and why.
    notes: list[Message]

    @property
    def problems(self) -> list[Problem]:
        return problems(self.stuck) if self.stuck else []


def _report(request: RequestContext, dag_id: str | None, run_id: str | None) -> Report:
    notes: list[Message] = []

    def part(name: Message, load: Callable[[], T]) -> T | None:
        """A report is wanted most when things are broken, so one part that fails does not take the others along."""
        try:
            return load()
        except (Unavailable, NotPermitted) as error:
            notes.append(left_out(name, error.message))
            return None

    with request.db.read() as reader:
        database = server_version(reader) if request.viewer.scope(Resource.CONFIGURATION).permitted else None
    revision = part(Message("Schema revision"), lambda: _revision(request))
    lineage = None
    if dag_id and run_id:
        lineage = part(
            Message("Lineage"),
            lambda: run_lineage(request, dag_id, run_id, None, None, MAX_LIMIT, 0, with_log_text=False),
        )
    stuck = part(Message("Stuck and failed work"), lambda: _stuck_work(request))
    tables = part(Message("Table sizes"), lambda: _largest_first(request, notes))
    # Last, since they take whatever time is left.
    checks = Runner(request, _FINDINGS).run(list(CHECKS.values()))
    if not request.viewer.scope(Resource.DAGS).everything:
        notes.append(ONLY_READABLE_DAGS)
    versions = Versions(VERSION, version("airflow-meta-plugin"), python_version(), database, revision)
    return Report(request.now, versions, stuck, checks, tables, lineage, notes)


def _revision(request: RequestContext) -> str | None:
    with request.db.read() as reader:
        return live_revision(reader)


def _stuck_work(request: RequestContext) -> FullOverview:
    with diagnosing(request) as diagnosis:
        return with_what_failed(diagnosis, stuck_groups(diagnosis), with_log_text=False)


def _largest_first(request: RequestContext, notes: list[Message]) -> list[ListedTable]:
    listing = list_tables(request, None)
    notes += listing.notes
    measured = (table for table in listing.tables if table.rows or (table.bytes and table.rows is None))
    return sorted(measured, key=lambda table: (-(table.bytes or 0), -(table.rows or 0), table.name))


REPORT = Operation(
    "report",
    _report,
    results=(Report,),
    parameters=(DAG_ID, RUN_ID),
    needs={"run_id": "dag_id", "dag_id": "run_id"},
    command=Command(
        "report",
        Message("Write one HTML file for a ticket; with a DAG and a run, add its lineage"),
        positionals=(DAG_ID, RUN_ID),
    ),
)
