import re

import sqlalchemy as sa

from airflow_meta_plugin.guide.entries import entries
from airflow_meta_plugin.guide.joins import UNDECLARED
from tests.support.faults import temporarily
from tests.support.samples import chain, column


def pairs(diagram, declared):
    return {(join["table"], join["referred_table"]) for join in diagram["joins"] if join["declared"] == declared}


def test_the_whole_diagram_has_every_table_and_foreign_key_of_the_database(stage, ask):
    inspector, diagram = sa.inspect(stage.engine), ask("schema", group=" All ")
    keys = {(table, key["referred_table"]) for table in stage.tables for key in inspector.get_foreign_keys(table)}
    assert set(column(diagram["tables"], "name")) == set(stage.tables) - {"sqlite_sequence"}
    assert pairs(diagram, declared=True) == keys and not pairs(diagram, declared=False) & keys


def test_it_starts_on_the_core_tables_with_the_joins_that_airflow_does_not_declare(ask):
    diagram = ask("schema")
    names = set(column(diagram["tables"], "name"))
    assert {"dag", "dag_run", "task_instance", "xcom", "job"} <= names and "ab_user" not in names
    assert {("dag_run", "dag"), ("task_instance", "slot_pool"), ("log", "dag_run")} <= pairs(diagram, declared=False)
    assert ("task_instance", "dag_run") in pairs(diagram, declared=True)
    assert 'href="/diagnostics/schema"' in ask.html("tables")
    assert "dag_run (dag_id) -> dag (dag_id)" in ask.command("schema").out


def test_each_undeclared_join_names_columns_that_some_airflow_has():
    for table, columns, referred_table, referred_columns in UNDECLARED:
        assert len(columns.split()) == len(referred_columns.split())
        assert set(columns.split()) <= set(entries()[table].columns), table
        assert set(referred_columns.split()) <= set(entries()[referred_table].columns), table


def test_undeclared_joins_find_the_rows_that_airflow_wrote(stage, ask):
    stage.dag(chain("d", "a"))
    stage.run("d", "r")
    stage.failed_try("d", "r", "a")
    stage.xcom("d", "r", "a", value=1)
    stage.import_error("d.py")
    found = set()
    with stage.engine.connect() as connection:
        for join in ask("schema", group="all")["joins"]:
            one, other = stage.tables[join["table"]].alias(), stage.tables[join["referred_table"]].alias()
            on = [one.c[mine] == other.c[theirs] for mine, theirs in zip(join["columns"], join["referred_columns"])]
            if not join["declared"] and connection.scalar(sa.select(sa.func.count()).where(*on)):
                found.add(join["table"])
    assert found == {"dag_run", "dag_code", "serialized_dag", "import_error", "task_instance", "xcom", "log"} | (
        {"dag_version"} & set(stage.tables)
    )


def test_a_group_shows_its_tables_and_those_that_they_refer_to(ask):
    tables = {table["name"]: table for table in ask("schema", group="Task records")["tables"]}
    assert (tables["xcom"]["neighbour"], tables["task_instance"]["neighbour"]) == (False, True)
    assert "slot_pool" not in tables
    assert "no table of that group" in ask.html("schema", group="leftovers")
    status, message = ask.error("schema", group="nope")
    assert status == 400 and "`task_records`" in message


def test_a_table_page_draws_its_neighbours_both_ways(ask):
    neighbours = ask("tables/dag_run")["neighbours"]
    assert ("task_instance", "dag_run") in pairs(neighbours, declared=True)
    assert ("dag_run", "dag") in pairs(neighbours, declared=False)
    assert all("dag_run" in (join["table"], join["referred_table"]) for join in neighbours["joins"])
    assert 'data-table="task_instance"' in ask.html("tables/dag_run")


def test_an_unknown_table_is_drawn_and_its_name_stays_text(stage, ask, altered_schema):
    name = stage.engine.dialect.identifier_preparer.quote("It's <b>odd")
    create = f"CREATE TABLE {name} (job_id INTEGER, FOREIGN KEY (job_id) REFERENCES job (id))"
    with temporarily(stage.engine, create, f"DROP TABLE {name}"):
        assert pairs(ask("schema", group="unknown"), declared=True) == {("It's <b>odd", "job")}
        page = ask.html("schema", group="unknown")
        assert "<b>" not in page and "It's" not in page


def test_the_largest_table_has_the_full_bar(ask):
    sizes = [table["bytes"] for table in ask("tables")["tables"] if table["bytes"] is not None]
    widths = [float(width) for width in re.findall(r"data-size-bar.*?width:([\d.]+)%", ask.html("tables"))]
    assert widths == [round(100 * size / max(sizes), 1) for size in sizes] and 100 in widths
