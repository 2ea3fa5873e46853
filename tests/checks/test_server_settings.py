import pytest
import sqlalchemy as sa

from airflow_meta_plugin.db.release.expected_schema import expected_tables
from tests.checks.breaking import execute, reading_from
from tests.support.asking import viewer
from tests.support.faults import other_engine, temporarily
from tests.support.processes import wait_for
from tests.support.samples import chain


@pytest.mark.database("sqlite")
def test_sqlite_warns(check):
    assert check("db_settings").status == "warn"


@pytest.mark.database("mysql")
def test_an_id_column_in_another_collation_warns(stage, check):
    modify = "ALTER TABLE log MODIFY {} VARCHAR(250) COLLATE {}"
    with temporarily(
        stage.engine, modify.format("task_id", "utf8mb3_general_ci"), modify.format("task_id", "utf8mb3_bin")
    ):
        result = check("db_settings")
    assert (result.status, result.named) == ("warn", ["log"]) and "sql_engine_collation_for_ids" in result.fix
    assert "`task_id` is `utf8mb3_general_ci`, but Airflow creates ids as `utf8mb3_bin`" in result.said


@pytest.mark.database("mysql")
@pytest.mark.airflow(min="3")
def test_the_collation_that_airflows_own_upgrade_leaves_is_fine(stage, check):
    modify = "ALTER TABLE backfill MODIFY dag_id VARCHAR(250) COLLATE {} NOT NULL"
    with temporarily(stage.engine, modify.format("utf8mb4_unicode_ci"), modify.format("utf8mb3_bin")):
        assert check("db_settings").status == "ok"


@pytest.mark.database("mysql")
def test_a_dag_larger_than_the_sort_buffer_warns(stage, check):
    stage.dag(chain("huge", "a"))
    stage.update("serialized_dag", {}, data={"padding": "x" * 200_000})
    assert check("db_settings").status == "ok"
    stage.update("serialized_dag", {}, data={"padding": "x" * 1_200_000})
    result = check("db_settings")
    assert (result.status, result.named) == ("warn", ["huge"]) and "1.2 MB" in result.said and "262.1 kB" in result.said
    assert "huge" not in str(check("db_settings", who=viewer(["other"])))


@pytest.mark.database("mysql")
@pytest.mark.parametrize(("configured", "status"), [("utf8_bin", "ok"), ("utf8_general_ci", "warn")])
def test_a_collation_is_the_same_under_its_old_name(check, monkeypatch, configured, status):
    # Airflow's models take this from `sql_engine_collation_for_ids` when they are imported.
    monkeypatch.setitem(expected_tables()["log"].collations, "task_id", configured)
    assert check("db_settings").status == status


@pytest.mark.database("mysql")
def test_implicit_defaults_for_timestamps_warn(stage, database, check, monkeypatch):
    turn = "SET GLOBAL explicit_defaults_for_timestamp = {}".format
    with temporarily(stage.engine, turn(0), turn(1)), reading_from(other_engine(stage.engine), database, monkeypatch):
        result = check("db_settings")
    assert (result.status, result.named) == ("warn", ["explicit_defaults_for_timestamp"]) and "to 1" in result.fix


def outside_a_transaction(stage, *statements):
    execute(other_engine(stage.engine).execution_options(isolation_level="AUTOCOMMIT"), *statements)


@pytest.mark.database("postgres")
def test_a_table_full_of_dead_rows_warns_until_it_is_vacuumed(stage, check):
    with temporarily(
        stage.engine, "ALTER TABLE log SET (autovacuum_enabled = off)", "ALTER TABLE log RESET (autovacuum_enabled)"
    ):
        # A session reports its counts when it ends.
        outside_a_transaction(
            stage, "INSERT INTO log (event) SELECT 'x' FROM generate_series(1, 60000)", "DELETE FROM log"
        )
        wait_for(lambda: check("db_settings").named == ["log"], "the dead rows to be counted", 30)
        outside_a_transaction(stage, "VACUUM ANALYZE log")
        wait_for(lambda: check("db_settings").status == "ok", "the dead rows to go", 30)


@pytest.mark.database("postgres")
def test_autovacuum_turned_off_warns(stage, check):
    outside_a_transaction(stage, "ALTER SYSTEM SET autovacuum = off", "SELECT pg_reload_conf()")
    try:
        wait_for(lambda: check("db_settings").named == ["autovacuum"], "the setting to apply", 30)
    finally:
        outside_a_transaction(stage, "ALTER SYSTEM RESET autovacuum", "SELECT pg_reload_conf()")
        wait_for(lambda: check("db_settings").status == "ok", "the setting to be reset", 30)


@pytest.mark.database("postgres")
def test_an_encoding_other_than_utf8_warns(stage, database, check, monkeypatch):
    outside_a_transaction(stage, "CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    latin = sa.create_engine(stage.engine.url.set(database="latin"), poolclass=sa.pool.NullPool)
    try:
        with reading_from(latin, database, monkeypatch):
            result = check("db_settings")
    finally:
        outside_a_transaction(stage, "DROP DATABASE latin")
    assert (result.status, result.named) == ("warn", ["server_encoding"]) and "`LATIN1`" in result.said
