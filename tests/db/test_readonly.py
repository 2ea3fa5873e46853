import pytest
import sqlalchemy as sa

from airflow_meta_plugin.core.errors import ConnectionLost, TooSlow, Unavailable
from airflow_meta_plugin.core.settings import Settings
from airflow_meta_plugin.db.database import Database

SESSION_SETTINGS = {
    "postgresql": ["SHOW transaction_read_only", "SHOW statement_timeout", "SHOW transaction_isolation"],
    "mysql": [
        "SELECT CONCAT_WS(' ', @@transaction_read_only, @@max_execution_time, @@lock_wait_timeout,"
        " @@information_schema_stats_expiry, @@transaction_isolation)"
    ],
    "sqlite": ["PRAGMA query_only", "PRAGMA busy_timeout"],
}
DIGITS = "(" + " UNION ALL ".join(f"SELECT {digit} AS d" for digit in range(10)) + ")"


def cross_join(tables):
    names = [f"t{number}" for number in range(tables)]
    return sa.text(f"SELECT SUM({'+'.join(f'{n}.d' for n in names)}) FROM {', '.join(f'{DIGITS} {n}' for n in names)}")


@pytest.fixture
def one_connection(database):
    """A database whose every use gets the same connection, as Airflow's pool may give."""
    engine = sa.create_engine(database.engine.url, poolclass=sa.pool.QueuePool, pool_size=1, max_overflow=0)
    yield Database(engine, Settings(lambda key: "0.3"))
    engine.dispose()


def session_settings(engine):
    with engine.connect() as connection:
        return [connection.exec_driver_sql(statement).scalar() for statement in SESSION_SETTINGS[engine.dialect.name]]


@pytest.mark.parametrize(
    "write", ["UPDATE slot_pool SET slots = 1", "DELETE FROM slot_pool", "CREATE TABLE ours (a INT)"]
)
def test_the_database_itself_refuses_a_write(stage, database, write):
    with pytest.raises(Unavailable, match="refused"), database.read() as reader:
        reader.session.execute(sa.text(write))
    assert stage.row("slot_pool").slots == 128
    assert "ours" not in sa.inspect(stage.engine).get_table_names()


def test_a_statement_past_its_timeout_is_cancelled_and_the_connection_is_left_as_it_was(one_connection):
    before = session_settings(one_connection.engine)
    with one_connection.read() as reader:
        assert reader.value(cross_join(1)) == 45
    with pytest.raises(TooSlow), one_connection.read() as reader:
        reader.value(cross_join(12))
    assert session_settings(one_connection.engine) == before
    with one_connection.engine.begin() as connection:
        assert connection.execute(cross_join(4)).scalar() == 180_000
        assert connection.exec_driver_sql("UPDATE slot_pool SET slots = 7").rowcount == 1


@pytest.mark.database("postgres", "mysql")
def test_one_read_sees_one_instant(stage, database):
    with database.read() as reader:
        slots = sa.select(reader.tables.slot_pool.c.slots)
        assert reader.value(slots) == 128
        stage.pool("default_pool", 1)
        assert reader.value(slots) == 128


def test_a_missing_sqlite_file_is_not_created(database, tmp_path):
    missing = Database(sa.create_engine(f"sqlite:///{tmp_path}/airflow.db"), database.settings)
    with pytest.raises(ConnectionLost), missing.read():
        pass
    assert not list(tmp_path.iterdir())


def test_a_secret_column_cannot_be_selected_by_accident(database):
    with database.read() as reader, pytest.raises(TypeError, match="secret"):
        sa.select(reader.tables.variable.c.val)
