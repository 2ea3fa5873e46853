import json
import subprocess
from contextlib import ExitStack

import pytest

from tests.checks.breaking import paste
from tests.support.environment import AIRFLOW_3, AIRFLOW_VERSION, BIN, airflow_environment, migrate
from tests.support.faults import temporarily

# A revision that the installed Airflow migrates from, and a column that the very next migration adds.
if AIRFLOW_3:
    EARLIER, NEXT_COLUMN = "a3c7f2b18d4e", "last_parse_duration"
else:
    EARLIER, NEXT_COLUMN = "7b2661a43ba3", "has_import_errors"
RELEASE_BEFORE = "3.0.3" if AIRFLOW_VERSION >= (3,) else "2.9.2" if AIRFLOW_VERSION >= (2, 10) else "2.3.1"


@pytest.fixture
def change(stage, altered_schema):
    """Runs a statement, and another at the end of the test to undo it."""
    with ExitStack() as stack:

        def apply(statement, undo):
            stack.enter_context(temporarily(stage.engine, statement, undo))
            altered_schema()

        yield apply


def drop_index(stage, change, name, table, columns):
    on_table = f" ON {table}" if stage.engine.dialect.name == "mysql" else ""
    change(f"DROP INDEX {name}{on_table}", f"CREATE INDEX {name} ON {table} ({columns})")


def test_an_earlier_revision_fails_and_says_to_migrate(stage, check):
    assert check("schema_version").status == "ok"
    stage.update("alembic_version", {}, version_num=EARLIER)
    result = check("schema_version")
    assert result.status == "fail" and EARLIER in result.summary
    assert result.codes == ["airflow db migrate" if AIRFLOW_VERSION >= (2, 7) else "airflow db upgrade"]


@pytest.mark.slow
@pytest.mark.proves("schema_version")
def test_the_command_migrates_a_database_that_is_one_release_behind(database_server, tmp_path):
    env = airflow_environment(tmp_path, database_server.create_database("behind"))
    migrate(env)
    paste(f"airflow db downgrade --to-version {RELEASE_BEFORE} --yes", env=env)

    def checked():
        done = subprocess.run(
            [BIN / "airflow-meta", "check", "schema_version", "--format", "json"], env=env, capture_output=True
        )
        return json.loads(done.stdout)["checks"][0]

    [step] = checked()["steps"]
    paste(step["code"], env=env)
    assert checked()["status"] == "ok"


def test_an_unknown_revision_fails_and_does_not_say_to_migrate(stage, check):
    stage.update("alembic_version", {}, version_num="0123456789ab")
    result = check("schema_version")
    assert (result.status, result.codes) == ("fail", []) and "newer" in result.said


def test_no_revision_and_two_revisions_fail(stage, check, change):
    stage.insert("alembic_version", version_num="ffffffffffff")
    assert check("schema_version").status == "fail"
    change("ALTER TABLE alembic_version RENAME TO aside", "ALTER TABLE aside RENAME TO alembic_version")
    assert "records no revision" in check("schema_version").summary


def test_a_dropped_index_warns_unless_another_stands_in(stage, check, change):
    drop_index(stage, change, "ti_state", "task_instance", "state")
    result = check("schema_drift")
    assert (result.status, result.named) == ("warn", ["task_instance"]) and "`ti_state` on `state`" in result.said
    on_table = " ON task_instance" if stage.engine.dialect.name == "mysql" else ""
    change("CREATE INDEX ours ON task_instance (state)", f"DROP INDEX ours{on_table}")
    change("CREATE TABLE our_own (id INTEGER)", "DROP TABLE our_own")
    assert check("schema_drift").status == "ok"


def test_a_missing_table_and_a_missing_column_fail(check, change):
    change("ALTER TABLE dag_tag RENAME TO aside", "ALTER TABLE aside RENAME TO dag_tag")
    change("ALTER TABLE job RENAME COLUMN unixname TO other", "ALTER TABLE job RENAME COLUMN other TO unixname")
    result = check("schema_drift")
    assert result.status == "fail" and set(result.named) == {"dag_tag", "job"}
    assert "`unixname` is missing" in result.said and "does not know the column `other`" in result.said


@pytest.mark.database("mysql", "postgres")
def test_a_migration_that_stopped_midway_lists_what_it_did(stage, check, change):
    stage.update("alembic_version", {}, version_num=EARLIER)
    key = "FOREIGN KEY" if stage.engine.dialect.name == "mysql" else "CONSTRAINT"
    change(
        f"ALTER TABLE task_instance DROP {key} task_instance_dag_run_fkey",
        "ALTER TABLE task_instance ADD CONSTRAINT task_instance_dag_run_fkey FOREIGN KEY (dag_id, run_id) "
        "REFERENCES dag_run (dag_id, run_id) ON DELETE CASCADE",
    )
    result = check("schema_drift")
    assert (result.status, result.named) == ("fail", ["dag", "task_instance"])
    assert (
        f"already has the column `{NEXT_COLUMN}`" in result.said and "foreign key on `dag_id`, `run_id`" in result.said
    )
    assert ("does not roll back" in result.fix) == (key == "FOREIGN KEY")


def test_on_a_half_migrated_database_each_check_runs_or_says_why_not(stage, ask, change):
    stage.update("alembic_version", {}, version_num=EARLIER)
    renamed = "ALTER TABLE task_instance RENAME COLUMN {} TO {}"
    change(renamed.format("queued_dttm", "other"), renamed.format("other", "queued_dttm"))
    # Asked before `job` goes too, as a check names only the first thing that it misses.
    assert "task_instance.queued_dttm" in ask("checks/stuck_queued")["checks"][0]["summary"]
    change("ALTER TABLE job RENAME TO aside", "ALTER TABLE aside RENAME TO job")
    results = {each["name"]: each for each in ask("checks")["checks"]}
    statuses = {name: results[name]["status"] for name in ("schema_version", "schema_drift", "import_errors")}
    assert statuses == {"schema_version": "fail", "schema_drift": "fail", "import_errors": "ok"}
    assert {each["error"] for each in results.values()} == {None, "schema_mismatch"}
    assert (
        results["scheduler"]["status"]
        == results["stuck_queued"]["status"]
        == results["pool_pressure"]["status"]
        == "unknown"
    )
    assert "`job`" in results["scheduler"]["summary"]
    assert EARLIER in ask.html("checks") and EARLIER in ask.html("report")
