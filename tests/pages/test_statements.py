"""Pins each page's statements, on enough DAGs, runs and tasks that a query in a loop fails here."""

import re

import pytest
import sqlalchemy as sa

from airflow_meta_plugin.api.operations import OPERATIONS
from airflow_meta_plugin.checks.catalogue import CHECKS
from airflow_meta_plugin.queries.catalogue import QUERIES
from tests.support.environment import AIRFLOW_3
from tests.support.faults import recorded_statements
from tests.support.random_history import DAG_IDS, write_history
from tests.support.samples import ago, chain

WIDE = {"dag_id": "wide", "run_id": "r"}
TASK_IDS = [f"t{number}" for number in range(50)]
# Airflow 3.1 has Airflow 3's many tables and SQLAlchemy 1.4, which takes more statements to reflect each.
_MORE_REFLECTION = 98 if AIRFLOW_3 and sa.__version__.startswith("1.") else 0
_CHECKS_OF_SEVERAL_PARTS = {
    "late_runs": 4,
    "blocking_locks": 5,
    "db_settings": 3,
    "secrets_at_rest": 3,
    "upgrade_blockers": 7,
    "table_growth": 10,
    # These two grow with the number of tables.
    "orphan_rows": 45,
    "schema_drift": 345 + _MORE_REFLECTION,
}
# The most that any supported Airflow and database takes.
MOST = [
    ("", {}, 37),
    ("failures", {}, 17),
    ("why", {}, 0),
    ("why", {"dag_id": DAG_IDS[0]}, 21),
    ("why", WIDE, 26),
    ("why", {**WIDE, "task_id": TASK_IDS[-1]}, 27),
    ("timing", {}, 4),
    ("timing", {"dag_id": DAG_IDS[0]}, 40),
    ("timing", WIDE, 24),
    ("run", {}, 2),
    ("run", WIDE, 33),
    ("run", {**WIDE, "task_id": TASK_IDS[0]}, 35),
    ("search", {"q": "dag_"}, 4),
    ("triage", {}, 0),
    ("schema", {}, 1),
    ("tables", {}, 6),
    ("tables/task_instance", {}, 5),
    ("queries", {}, 0),
    ("checks", {}, 18),
    ("report", {}, 464 + _MORE_REFLECTION),
    *((f"queries/{name}", {}, {"latest_tasks": 4, "failure_ranking": 5}.get(name, 2)) for name in QUERIES),
    *((f"checks/{name}", {}, _CHECKS_OF_SEVERAL_PARTS.get(name, 2)) for name in CHECKS),
]
# Finding where a time window starts takes more probes when earlier tests have left gaps in the ids.
_SPARE = 2
_SETS_UP_A_READ = re.compile(r"\s*(SET|BEGIN|START|PRAGMA|SELECT set_config|SELECT @@SESSION)", re.IGNORECASE)


@pytest.fixture
def history(stage, monkeypatch):
    monkeypatch.setattr("airflow_meta_plugin.queries.latest.FEW_RUNS", 30)
    write_history(stage, ago(days=0), seed=0)
    stage.job()
    stage.dag(chain("wide", *TASK_IDS))
    stage.run("wide", "r")
    stage.failed_try("wide", "r", TASK_IDS[0], retry=False)
    for task_id in TASK_IDS:
        stage.xcom("wide", "r", task_id, value=1)


def test_every_page_is_pinned():
    pinned = {re.sub("/.*", "/<name>", path) for path, _, _ in MOST}
    assert pinned == {page.path for page in OPERATIONS}


def test_no_page_takes_more_statements_than_pinned(stage, ask, history, lasting_schema):
    over = {}
    for path, parameters, most in MOST:
        # Fills the caches of the schema and of DAG structure.
        ask.html(path, **parameters)
        with recorded_statements(stage.engine) as statements:
            ask.html(path, **parameters)
        reads = [each for each in statements if not _SETS_UP_A_READ.match(each)]
        if len(reads) > most + _SPARE:
            over[" ".join([path, *parameters])] = len(reads)
    assert over == {}
