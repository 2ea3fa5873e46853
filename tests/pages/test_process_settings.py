"""The process is Airflow's: a request must not change a setting that all of its threads share."""

import gc
import json
import subprocess
import warnings

import pytest

from airflow_meta_plugin.db.tables import model_tables
from airflow_meta_plugin.model.facts.store import Facts
from tests.support.environment import BIN
from tests.support.faults import before_each_statement
from tests.support.samples import chain


def test_a_request_leaves_the_garbage_collector_and_warning_filters_alone(stage, ask, altered_schema, monkeypatch):
    stage.dag(chain("etl", "load"))
    stage.run("etl", "first")
    # Some of Airflow's modules add filters of their own when they are first imported.
    ask.html("report")
    altered_schema()
    model_tables.cache_clear()

    def settings():
        # `catch_warnings` swaps the list for a copy, so its identity matters too.
        return gc.isenabled(), gc.get_threshold(), id(warnings.filters), tuple(warnings.filters)

    before, seen = settings(), []
    monkeypatch.setattr("airflow.models.import_all_models", lambda: seen.append(settings()), raising=False)
    with before_each_statement(stage.engine, lambda connection, statement: seen.append(settings())):
        ask.html("report")
    assert set(seen) == {before} == {settings()}


def test_the_command_keeps_its_libraries_warnings_off_the_screen(stage):
    # The report imports all of Airflow's models and inspects every table.
    finished = subprocess.run([BIN / "airflow-meta", "report", "--format", "json"], capture_output=True, text=True)
    assert json.loads(finished.stdout)["checks"]
    assert "Warning" not in finished.stderr and "alembic" not in finished.stderr


@pytest.mark.parametrize("path, parameters", [("", {}), ("why", {"dag_id": "etl"}), ("checks", {})])
def test_what_a_request_loaded_is_freed_without_the_garbage_collector(stage, ask, path, parameters):
    stage.dag(chain("etl", "load"))
    stage.run("etl", "first")
    gc.collect()
    gc.disable()
    try:
        ask.html(path, **parameters)
        assert [each for each in gc.get_objects() if type(each) is Facts] == []
    finally:
        gc.enable()
