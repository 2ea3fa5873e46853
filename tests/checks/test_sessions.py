import threading
from contextlib import ExitStack

import pytest
import sqlalchemy as sa

from airflow_meta_plugin.db.statistics.sessions import sessions, statement_to_end, table_locks
from tests.checks.breaking import as_plain_user, execute, open_transaction, start_waiting
from tests.support.faults import locked, other_engine, temporarily
from tests.support.processes import wait_for
from tests.support.samples import ago, chain

on_a_server = pytest.mark.database("postgres", "mysql")
UPDATE = "UPDATE dag SET owners = 'literal-marker' WHERE dag_id = 'd'"


def once(check, status, saying=""):
    """MySQL refreshes its view of transactions only after a pause, and a waiter takes a moment to start waiting."""

    def found():
        result = check("blocking_locks")
        return result if result.status == status and saying in result.said else None

    return wait_for(found, f"blocking_locks to be {status}", 30)


@on_a_server
@pytest.mark.proves("blocking_locks")
def test_an_idle_transaction_that_blocks_the_dag_processor_fails(stage, ask, check, configure):
    stage.dag(chain("d", "a"), last_parsed_time=ago(hours=1))
    stage.job("DagProcessorJob", latest_heartbeat=ago(hours=1))
    with open_transaction(stage.engine, UPDATE) as blocker:
        waiters = [start_waiting(stage.engine, UPDATE) for _ in range(2)]
        configure(lock_wait_seconds=0)
        result = once(check, "fail", "2 sessions wait")
        assert len(result.findings) == 1 and f"Session {blocker} " in result.said and "idle" in result.said
        assert check("dag_processor").status == "fail"
        assert "literal-marker" not in str(result) + ask.html("checks")
        configure(lock_wait_seconds=600)
        assert check("blocking_locks").status == "ok"
        execute(stage.engine, *result.codes)
        for waiter in waiters:
            waiter.join()
    configure(lock_wait_seconds=0)
    once(check, "ok")


@on_a_server
def test_a_locked_table_that_somebody_waits_for_fails(stage, check, configure):
    configure(lock_wait_seconds=0)
    with locked(stage.engine, "log"):
        waiter = start_waiting(stage.engine, "SELECT count(*) FROM log")
        result = once(check, "fail", "1 session has waited")
        assert result.named == ["log"] and len(result.steps) == 1
    waiter.join()


def lock_statement(engine, table, mysql="WRITE", postgresql="ACCESS EXCLUSIVE"):
    return f"LOCK TABLE {table} " + (mysql if engine.dialect.name == "mysql" else f"IN {postgresql} MODE")


@on_a_server
@pytest.mark.parametrize("table", ["log", "xcom", "task_reschedule", "import_error", "alembic_version"])
def test_a_new_lock_that_nobody_waits_for_is_named_with_its_session(stage, check, altered_schema, table):
    with open_transaction(stage.engine, lock_statement(stage.engine, table)) as holder:
        result = check("blocking_locks")
        # Had it waited for the lock, it would have timed out and be unknown.
        assert result.status == "fail"
        assert [each["subject"]["name"] for each in result.findings if each["status"] == "fail"] == [table]
        assert f"`{table}`" in result.summary and str(holder) in result.summary
        assert result.codes == [statement_to_end(stage.engine.dialect.name, holder).text]
        execute(stage.engine, *result.codes)
        once(check, "ok")


@on_a_server
def test_the_summary_names_a_locked_table_whose_lock_mysql_spreads_to_others(stage, check):
    with locked(stage.engine, "task_instance"):
        result = check("blocking_locks", limit=1)
    assert result.status == "fail" and "`task_instance`" in result.summary


@on_a_server
def test_the_overview_names_a_locked_table(stage, ask):
    with locked(stage.engine, "variable"):
        [result] = [each for each in ask("")["checks"] if each["name"] == "blocking_locks"]
    assert [each["subject"] for each in result["findings"]] == [{"kind": "table", "name": "variable"}]


@on_a_server
def test_a_lock_that_stops_only_writes_warns(stage, check):
    with open_transaction(stage.engine, lock_statement(stage.engine, "log", "READ", "SHARE")):
        result = check("blocking_locks")
    assert (result.status, result.named) == ("warn", ["log"])
    once(check, "ok")


@on_a_server
def test_everyday_locks_and_other_peoples_tables_raise_no_alarm(stage, check):
    stage.dag(chain("d", "a"))
    engine = stage.engine
    # What autovacuum holds while it works; on MySQL, what any reader holds.
    routine = "LOCK TABLE log IN SHARE UPDATE EXCLUSIVE MODE" if engine.dialect.name != "mysql" else "SELECT 1 FROM log"
    with ExitStack() as stack:
        stack.enter_context(temporarily(engine, "CREATE TABLE theirs (id INTEGER)", "DROP TABLE theirs"))
        for statement in (routine, UPDATE, lock_statement(engine, "theirs")):
            stack.enter_context(open_transaction(engine, statement))
        assert check("blocking_locks").status == "ok"


@pytest.mark.slow
@pytest.mark.database("postgres")
def test_the_exclusive_lock_with_which_vacuum_shortens_a_table_is_not_reported(stage, database):
    done, reported = threading.Event(), []
    exclusive = sa.text(
        "SELECT count(*) FROM pg_locks WHERE relation = 'log'::regclass AND mode = 'AccessExclusiveLock'"
    )

    def fill_and_vacuum():
        with other_engine(stage.engine).connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            while not done.is_set():
                connection.exec_driver_sql("INSERT INTO log (event) SELECT 'x' FROM generate_series(1, 3000)")
                connection.exec_driver_sql("DELETE FROM log")
                connection.exec_driver_sql("VACUUM log")

    vacuum = threading.Thread(target=fill_and_vacuum)
    vacuum.start()
    sightings = 0
    try:
        for _ in range(20_000):
            with database.read() as reader:
                sessions(reader)
                sightings += reader.value(exclusive)
                reported += table_locks(reader)
            if sightings >= 100:
                break
    finally:
        done.set()
        vacuum.join()
    assert sightings >= 100 and reported == []


@pytest.mark.database("postgres")
def test_a_migration_that_holds_the_same_locks_as_vacuum_is_reported(stage, check):
    with open_transaction(stage.engine, "ANALYZE log; LOCK TABLE log"):
        assert once(check, "fail").named == ["log"]
    once(check, "ok")


@pytest.mark.database("postgres")
def test_a_locked_table_is_named_without_the_privilege_to_see_sessions(stage, database, check, monkeypatch):
    with as_plain_user(database, monkeypatch), open_transaction(stage.engine, "LOCK TABLE log") as holder:
        result = check("blocking_locks")
    assert (result.status, result.named) == ("fail", ["log"]) and str(holder) in result.summary
    once(check, "ok")


@on_a_server
def test_a_transaction_that_stays_open_warns_by_the_servers_clock(stage, ask, check, configure):
    stage.dag(chain("d", "a"))
    with open_transaction(stage.engine, UPDATE) as session:

        def at(now):
            return ask.command("check", "blocking_locks", "--now", now.isoformat()).out

        assert "blocking_locks: ok" in at(ago(days=-1))
        configure(long_transaction_seconds=0)
        wait_for(lambda: f"Session {session} " in at(ago(days=1)), "a warning", 30)
        assert check("blocking_locks").status == "warn"


@on_a_server
def test_sessions_that_may_not_be_seen_are_unknown_until_the_suggested_grant(stage, database, check, monkeypatch):
    stage.dag(chain("d", "a"))
    with as_plain_user(database, monkeypatch), open_transaction(stage.engine, UPDATE):
        result = check("blocking_locks")
        assert result.status == "unknown" and "privilege" in result.summary
        execute(stage.engine, *filter(None, result.codes[0].replace("airflow", "plain").split(";")))
        assert check("blocking_locks").status == "ok"


@pytest.mark.database("mysql")
def test_a_missing_privilege_is_said_and_fails_no_run(stage, ask, database, monkeypatch):
    stage.job(latest_heartbeat=ago(hours=-1))
    with as_plain_user(database, monkeypatch):
        assert ask.command("check").status == 0
        metrics = ask.command("check", "--format", "prometheus").out
        assert 'airflow_meta_check_lacks_privilege{check="blocking_locks"} 1\n' in metrics
        finished = ask.command("check", "blocking_locks", "db_connections", "id_headroom", "--fail-on", "warn")
        assert finished.status == 0 and "blocking_locks: unknown" in finished.out and "privilege" in finished.out
        unknown = [each["name"] for each in ask("checks")["checks"] if each["status"] == "unknown"]
        assert unknown == ["blocking_locks"]
        assert "blocking_locks" not in [each["name"] for each in ask("")["checks"]]


@pytest.mark.database("mysql")
def test_an_ordinary_user_sees_its_own_sessions_wait_for_a_table(stage, database, check, configure, monkeypatch):
    configure(lock_wait_seconds=0)
    with as_plain_user(database, monkeypatch) as engine:
        with locked(stage.engine, "log"):
            waiter = start_waiting(engine, "SELECT count(*) FROM log")
            assert "privilege" in once(check, "fail", "for a table lock").summary
        waiter.join()


@pytest.mark.database("postgres")
def test_other_users_idle_connections_hide_nothing(stage, database, check, monkeypatch):
    with as_plain_user(database, monkeypatch), other_engine(stage.engine).connect():
        assert check("blocking_locks").status == "ok"


@on_a_server
def test_connections_near_the_users_limit_warn_and_then_fail(database, check, monkeypatch):
    with as_plain_user(database, monkeypatch, connection_limit=20) as engine, ExitStack() as stack:
        # The check's own connection is one more.
        for more, status in ((12, "ok"), (4, "warn"), (2, "fail")):
            for _ in range(more):
                stack.enter_context(engine.connect())
            result = check("db_connections")
            assert result.status == status and " of 20 connections" in result.summary


@on_a_server
def test_connections_near_the_servers_limit_warn(stage, check, configure):
    before = check("db_connections")
    (measure,) = before.measures
    configure(connections_warn_percent=measure["value"] * 100 + 3)
    assert check("db_connections").status == "ok"
    with ExitStack() as stack:
        for _ in range(12):
            stack.enter_context(other_engine(stage.engine).connect())
        assert check("db_connections").named == ["max_connections"]


@pytest.mark.database("sqlite")
def test_sqlite_has_no_sessions(check):
    assert check("blocking_locks").status == check("db_connections").status == "not_applicable"
