import sqlalchemy as sa

from tests.support.samples import chain


def test_a_statement_reads_a_table_once_though_the_remembered_schema_expires_while_it_is_built(stage, database):
    stage.dag(chain("d", "a", "b"))
    stage.run("d", "r")
    with database.read() as reader:
        task_ids = sa.select(reader.tables.task_instance.c.task_id)
        database.schema_cache.clear()
        assert reader.values(task_ids.where(reader.tables.task_instance.c.task_id == "a")) == ["a"]
