"""Behind PgBouncer in transaction mode, the next client gets the very server connection that we have just used."""

import shutil
import tempfile
from pathlib import Path

import pytest
import sqlalchemy as sa

from airflow_meta_plugin.core.errors import Unavailable
from airflow_meta_plugin.db.database import airflow_database
from tests.checks.breaking import reading_from
from tests.support.faults import before_each_statement, locked
from tests.support.processes import Daemon, free_port, wait_for
from tests.support.samples import chain
from tests.support.servers import give_up_root
from tests.support.sweep import every_request

pytestmark = [pytest.mark.database("postgres"), pytest.mark.needs("pgbouncer")]

CONFIGURATION = """
[databases]
* = host=127.0.0.1 port={server_port} user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 1
max_db_connections = 1
query_wait_timeout = 30
"""


@pytest.fixture
def bounced(stage, database, database_server, monkeypatch):
    """An engine whose every connection shares one server connection. The plugin reads through it."""
    port = free_port()
    engine = sa.create_engine(stage.engine.url.set(port=port), poolclass=sa.pool.QueuePool)

    def answers():
        daemon.check_alive()
        try:
            return session_state(engine)
        except sa.exc.OperationalError:
            return None

    with tempfile.TemporaryDirectory(prefix="airflow-meta-pgbouncer-") as name:
        folder = Path(name)
        (folder / "pgbouncer.ini").write_text(CONFIGURATION.format(server_port=database_server.port, port=port))
        command = [shutil.which("pgbouncer"), folder / "pgbouncer.ini"]
        daemon = Daemon(command, folder / "log", cwd=folder, preexec_fn=give_up_root(folder))
        try:
            wait_for(answers, "PgBouncer to answer")
            with reading_from(engine, database, monkeypatch):
                yield engine
        finally:
            engine.dispose()
            daemon.stop()


def session_state(engine):
    """What a new client finds: which server connection it got, and every setting of that."""
    with sa.create_engine(engine.url, poolclass=sa.pool.NullPool).connect() as other:
        settings = other.exec_driver_sql("SELECT name, setting FROM pg_settings").all()
        return {"pid": other.exec_driver_sql("SELECT pg_backend_pid()").scalar(), **dict(map(tuple, settings))}


def test_a_setting_that_outlived_its_transaction_would_be_seen(bounced):
    with bounced.begin() as connection:
        connection.exec_driver_sql("SET statement_timeout = 12345")
    assert session_state(bounced)["statement_timeout"] == "12345"


def test_every_page_works_on_one_server_connection_and_leaves_nothing_on_it(stage, ask, bounced):
    stage.dag(chain("d", "a"))
    stage.run("d", "r")
    before, in_force = session_state(bounced), set()

    def note_settings(connection, statement):
        if statement.lstrip().startswith("SELECT") and "set_config" not in statement:
            with connection.connection.dbapi_connection.cursor() as cursor:
                cursor.execute("SELECT current_setting('transaction_read_only'), current_setting('statement_timeout')")
                in_force.add(cursor.fetchone())

    for request in every_request(ask, "d", "r", "a"):
        if request.parameters["format"] == "json" and not request.path.startswith(("checks/", "tables/", "report")):
            with before_each_statement(bounced, note_settings):
                assert ask.get(request.path, **request.parameters).status == 200, request
    assert ("on", "5s") in in_force and not [each for each in in_force if each[0] != "on" or each[1] == "0"]
    assert session_state(bounced) == before


def test_a_timeout_or_a_refused_write_leaves_nothing_either(stage, ask, bounced, monkeypatch):
    before = session_state(bounced)
    with pytest.raises(Unavailable, match="refused"), airflow_database().read() as reader:
        reader.session.execute(sa.text("UPDATE slot_pool SET slots = 1"))
    assert session_state(bounced) == before
    monkeypatch.setenv("AIRFLOW__META_PLUGIN__STATEMENT_TIMEOUT_SECONDS", "0.2")
    with locked(stage.engine, "xcom"):
        assert "did not answer" in ask.error("queries/largest_xcoms")[1]
        assert ask("checks/large_xcoms")["checks"][0]["status"] == "unknown"
    assert session_state(bounced) == before
    with bounced.begin() as airflow:
        airflow.exec_driver_sql("SELECT pg_sleep(0.3)")
        assert airflow.exec_driver_sql("UPDATE slot_pool SET slots = 7").rowcount == 1
