import sqlalchemy as sa

from airflow_meta_plugin.db.tables import Tables
from airflow_meta_plugin.model.facts.rows import Dag, dags_by_id, read_rows
from tests.support.samples import chain


def test_a_statement_reads_a_table_once_though_the_remembered_schema_expires_while_it_is_built(stage, database):
    stage.dag(chain("d", "a", "b"))
    stage.run("d", "r")
    with database.read() as reader:
        task_ids = sa.select(reader.tables.task_instance.c.task_id)
        database.schema_cache.clear()
        assert reader.values(task_ids.where(reader.tables.task_instance.c.task_id == "a")) == ["a"]


def ids_read_by_a_new_request(database):
    with database.read() as reader:
        return [dag.dag_id for dag in dags_by_id(["d"], reader)]


def test_a_read_that_outlives_the_remembered_schema_leaves_no_statement_on_its_old_tables(stage, database):
    stage.dag(chain("d", "a"))
    with database.read() as earlier:
        assert earlier.tables.dag.has("dag_id")
        database.schema_cache.clear()
        with database.read():
            read_rows(earlier, "dag", Dag)
    assert ids_read_by_a_new_request(database) == ["d"]


def test_two_first_requests_that_build_a_table_at_once_end_up_with_the_same_one(stage, database, monkeypatch):
    stage.dag(chain("d", "a"))
    database.schema_cache.clear()
    build = Tables._build

    def overtaken(tables, name):
        monkeypatch.setattr(Tables, "_build", build)
        with database.read() as faster:
            read_rows(faster, "dag", Dag)
        return build(tables, name)

    monkeypatch.setattr(Tables, "_build", overtaken)
    with database.read() as slower:
        assert slower.tables.dag.has("dag_id")
    assert ids_read_by_a_new_request(database) == ["d"]
