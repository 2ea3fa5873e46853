import pytest
import sqlalchemy as sa

from airflow_meta_plugin.core.viewer import Resource
from tests.checks.breaking import delete_without_cascade, execute, paste
from tests.support.asking import viewer
from tests.support.environment import AIRFLOW_VERSION
from tests.support.samples import chain


@pytest.fixture
def leave(stage, altered_schema):
    names = []

    def create(name):
        names.append(name)
        execute(stage.engine, f"CREATE TABLE {name} (id INTEGER)")

    yield create
    execute(stage.engine, *(f"DROP TABLE IF EXISTS {name}" for name in names))


def test_the_archives_of_a_failing_daily_cleanup_warn_with_their_sizes(stage, check, leave):
    names = [f"_airflow_deleted__log__2024010{day}030000" for day in (1, 2, 3)]
    for name in names:
        leave(name)
        execute(stage.engine, f"INSERT INTO {name} VALUES (1)")
    result = check("leftover_tables")
    assert (result.status, result.named) == ("warn", names)
    assert result.said.count(" kB") == 3 and "may be failing" in result.fix
    assert ("airflow db drop-archived" if AIRFLOW_VERSION >= (2, 6) else f"DROP TABLE {names[0]};") in result.fix
    hidden = check("leftover_tables", who=viewer(without=[Resource.EVENTS]))
    assert hidden.findings == [] and hidden.notes


@pytest.mark.proves("leftover_tables")
def test_the_statement_for_a_migrations_leftover_drops_it(stage, check, leave):
    leave("_airflow_moved__2_2__dangling__task_instance")
    leave("our_log_archive")
    execute(stage.engine, *check("leftover_tables").codes)
    assert check("leftover_tables").status == "ok"


def leave_archives(leave):
    """Of a table that this Airflow cleans, and of one that it no longer has."""
    leave("_airflow_deleted__log__20240101030000")
    leave("_airflow_deleted__retired__20240101030000")
    leave("our_log_archive")


def test_the_archive_of_a_retired_table_is_dropped_in_sql(check, leave):
    leave_archives(leave)
    assert "DROP TABLE _airflow_deleted__retired__20240101030000;" in check("leftover_tables").codes[-1]


@pytest.mark.slow
@pytest.mark.proves("leftover_tables")
def test_the_steps_drop_every_archive_and_nothing_else(stage, check, leave):
    leave_archives(leave)
    before = set(sa.inspect(stage.engine).get_table_names())
    for code in check("leftover_tables").codes:
        paste(code, "drop archived tables\n") if code.startswith("airflow") else execute(
            stage.engine, *code.splitlines()
        )
    assert check("leftover_tables").status == "ok"
    assert len(before - set(sa.inspect(stage.engine).get_table_names())) == 2


def test_the_xcom_archive_counts_only_if_the_upgrade_put_something_in_it(stage, check, leave):
    leave("_xcom_archive")
    assert check("leftover_tables").status == "ok"
    execute(stage.engine, "INSERT INTO _xcom_archive VALUES (1)")
    assert check("leftover_tables").named == ["_xcom_archive"]


@pytest.mark.proves("orphan_rows")
def test_tasks_without_a_run_are_counted_and_the_statements_find_just_them(stage, check):
    stage.dag(chain("d", "a", "b"))
    for run_id in ("kept", "gone"):
        stage.run("d", run_id)
    assert check("orphan_rows").status == "ok"
    delete_without_cascade(stage.engine, "dag_run", "run_id = 'gone'")
    result = check("orphan_rows")
    assert (result.status, result.named) == ("warn", ["task_instance"])
    assert "2 rows have no `dag_run`, such as `d / gone`" in result.said
    select, delete = result.codes
    with stage.engine.connect() as connection:
        assert [tuple(row) for row in connection.execute(sa.text(select))] == [("d", "gone")] * 2
    execute(stage.engine, delete)
    assert check("orphan_rows").status == "ok" and len(stage.rows("task_instance", run_id="kept")) == 2
