import re

import sqlalchemy as sa

from airflow_meta_plugin.guide.entries import entries, glossary
from airflow_meta_plugin.queries.catalogue import QUERIES

FILLER = re.compile(r"the|an?|of|for|this|that|is|was|its?|in|on|to|and|or|when|which|id|name|time|date|row")


def says_more_than(name, meaning, words=4):
    own = set(name.split("_"))
    return (
        len([word for word in re.findall(r"[\w']+", meaning.lower()) if word not in own and not FILLER.fullmatch(word)])
        >= words
    )


def test_restating_the_name_is_no_meaning():
    assert not says_more_than("dag_id", "The id of the DAG that this row is for.")
    assert says_more_than("dag_id", "Joins to the table of parsed workflows.")


def test_every_table_and_column_of_this_airflow_has_prose(stage):
    inspector = sa.inspect(stage.engine)
    tables = [name for name in inspector.get_table_names() if not name.startswith("sqlite_")]
    live = {(table, column["name"]) for table in tables for column in inspector.get_columns(table)}
    described = {(table, column) for table, entry in entries().items() for column in entry.columns}
    assert len(live) > 200
    assert live - described == set()


def test_every_entry_is_complete_and_says_more_than_its_name():
    for name, entry in entries().items():
        assert entry.written_by and entry.look_when, name
        assert says_more_than(name, entry.purpose.msgid, words=2), name
        assert set(entry.replaced_by) <= set(entries()), name
        assert [column for column, text in entry.columns.items() if not says_more_than(column, text.msgid)] == [], name


def test_every_table_that_this_airflow_lacks_says_why(stage):
    absent = set(entries()) - set(stage.tables)
    assert {"chart", "known_event", "kube_worker_uuid", "users", "celery_taskmeta", "kombu_queue"} <= absent
    assert [name for name in absent if not entries()[name].when_absent] == []


def test_the_common_traps_are_named():
    def traps(table):
        return " ".join(trap.msgid for trap in entries()[table].traps).lower()

    assert "logical date" in traps("dag_run")
    assert "output" in traps("log")
    assert "small" in traps("xcom")
    assert [name for name in entries() if name.startswith("ab_") and "by hand" not in traps(name)] == []


def test_the_glossary_has_every_state_of_this_airflow():
    from airflow.utils.state import TaskInstanceState

    assert {state.value for state in TaskInstanceState} <= {each.term.msgid for each in glossary()["states"]}


def test_queries_name_only_known_tables():
    assert {table for query in QUERIES.values() for table in query.tables} <= set(entries())
