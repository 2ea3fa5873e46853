import re
from datetime import timedelta

import pytest
import sqlalchemy as sa

from airflow_meta_plugin.db.release.expected_schema import expected_tables
from airflow_meta_plugin.db.statistics.counters import id_counters
from tests.checks.breaking import as_plain_user, execute
from tests.support.asking import viewer
from tests.support.samples import ago, chain

on_a_server = pytest.mark.database("postgres", "mysql")
LARGEST = 2**31 - 1


@pytest.fixture
def set_counter(stage, altered_schema):
    touched = set()

    def set_to(table, last):
        touched.add(table)
        if stage.engine.dialect.name == "mysql":
            execute(stage.engine, f"ALTER TABLE {table} AUTO_INCREMENT = {last + 1}")
        else:
            execute(stage.engine, f"SELECT setval('{table}_id_seq', {last})")

    yield set_to
    for table in list(touched):
        stage.delete(table)
        set_to(table, 1)


@on_a_server
@pytest.mark.parametrize("share, status", [(0.69, "ok"), (0.71, "warn"), (0.91, "fail")])
def test_an_empty_table_is_judged_by_its_counter(check, set_counter, share, status):
    # Read once first, since MySQL caches the counter.
    check("id_headroom")
    set_counter("log", int(LARGEST * share))
    result = check("id_headroom")
    assert result.status == status and re.search(rf"`log`.* {share:.1%}", result.summary)


@on_a_server
@pytest.mark.proves("id_headroom")
def test_spent_session_ids_fail_until_the_suggested_statements_are_run(stage, check, set_counter):
    postgres = stage.engine.dialect.name == "postgresql"
    if postgres:
        # A wide sequence hides the limit of its column.
        execute(stage.engine, "ALTER SEQUENCE session_id_seq AS bigint")
    set_counter("session", LARGEST - (not postgres))
    result = check("id_headroom")
    assert (result.status, result.named) == ("fail", ["session"])
    execute(stage.engine, *result.codes[0].splitlines())
    try:
        assert check("id_headroom").status == "ok"
    finally:
        set_counter("session", 1)
        narrow = "ALTER COLUMN id TYPE integer" if postgres else "MODIFY id INT NOT NULL AUTO_INCREMENT"
        execute(stage.engine, f"ALTER TABLE session {narrow}")


@on_a_server
def test_widening_job_ids_includes_the_columns_that_copy_them(check, set_counter):
    set_counter("job", LARGEST - 10)
    assert "queued_by_job_id" in check("id_headroom").codes[0]


@on_a_server
def test_widening_covers_every_column_of_the_live_schema_that_refers_to_an_id(stage, database):
    # Many have no foreign key. The longest ending that fits says whose id it is.
    busy = ("asset_partition_dag_run", "asset_event", "dag_run", "trigger", "job")
    by_name = {**{f"{name}_id": name for name in busy}, "dagrun_id": "dag_run"}
    referring = set()
    for name, table in stage.tables.items():
        for column in table.c:
            if isinstance(column.type, sa.Integer) and not isinstance(column.type, sa.BigInteger):
                owners = {key.target_fullname.split(".")[-2] for key in column.foreign_keys}
                owners.update([owner for ending, owner in by_name.items() if column.name.endswith(ending)][:1])
                referring |= {(owner, name, column.name) for owner in owners}
    with database.read() as reader:
        counters = [each for each in id_counters(reader) if each.table in expected_tables()]
    widened = {(counter.table, *each) for counter in counters for each in counter.narrow_columns}
    counted = {each for each in referring if each[0] in {counter.table for counter in counters}}
    assert ("dag_run", "xcom", "dag_run_id") in counted
    assert counted - widened == set()


@on_a_server
@pytest.mark.parametrize("ids_a_day, status, days", [(20_000_000, "warn", 57), (2_000_000, "ok", 573)])
def test_ids_that_will_run_out_soon_warn_with_the_days_left(stage, check, set_counter, ids_a_day, status, days):
    now = ago(days=0)
    for days_ago in (2, 1, 0):
        stage.event("x", id=10**9 - days_ago * ids_a_day, dttm=now - timedelta(days=days_ago))
    set_counter("log", 10**9)
    result = check("id_headroom")
    assert result.status == status and f"about {days} days are left" in result.said


@pytest.mark.database("postgres")
def test_every_integer_id_has_its_counter_found(stage, check):
    numbered = {
        name for name, table in stage.tables.items() if "id" in table.c and isinstance(table.c.id.type, sa.Integer)
    }
    assert {finding["subject"]["name"] for finding in check("id_headroom").findings} == numbered


@pytest.mark.database("postgres")
def test_a_sequence_that_may_not_be_read_is_unknown(database, check, monkeypatch):
    with as_plain_user(database, monkeypatch):
        result = check("id_headroom")
    assert result.status == "unknown" and "privilege" in result.summary


@pytest.mark.database("sqlite")
def test_sqlite_ids_do_not_run_out(check):
    assert check("id_headroom").status == "not_applicable"


def test_a_large_xcom_warns_without_its_value(stage, check, configure):
    # Before 2.9, MySQL cannot store an XCom of over 64 kB.
    configure(large_xcom_bytes=40_000)
    stage.dag(chain("d", "a", "b", "c"))
    stage.run("d", "r")
    stage.xcom("d", "r", "a", value="x" * 39_000)
    assert check("large_xcoms").status == "ok"
    for task_id, size in (("b", 41_000), ("c", 50_000)):
        stage.xcom("d", "r", task_id, key="frame", value="x" * size)
    result = check("large_xcoms")
    assert (result.status, result.named) == ("warn", ["c", "b"])
    assert "`frame` takes 50 kB" in result.said and "xxx" not in str(result)
    assert check("large_xcoms", who=viewer(["other"])).findings == []


@pytest.mark.airflow(min="2.9")
def test_xcoms_larger_than_mysqls_sort_buffer_are_sorted_and_counted(stage, check):
    stage.dag(chain("d", "a"))
    stage.run("d", "r")
    for key in "abc":
        stage.xcom("d", "r", "a", key=key, value="x" * 1_200_000)
    assert check("large_xcoms", limit=1).summary == "3 XComs are over 1 MB, the largest at 1.2 MB."
