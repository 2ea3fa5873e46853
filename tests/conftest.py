"""Points Airflow at a scratch home and a throwaway database before anything imports it."""

import contextlib
import os
import signal
import sys
import tempfile

import pytest
from hypothesis import HealthCheck, settings

from tests.support.environment import airflow_environment, migrate
from tests.support.servers import SERVERS, MissingServerError, Server

SERVER = pytest.StashKey[Server]()

# Seeded and untimed. A property test calls stage.reset() itself, as fixtures run once for all examples.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--database", choices=list(SERVERS), default="sqlite", help="the metadata database to test on")
    parser.addoption(
        "--require-programs", action="store_true", help="fail, not deselect, when a needed program is missing"
    )


def pytest_configure(config):
    if "airflow" in sys.modules:
        raise pytest.UsageError("Airflow was imported before its test settings: import it inside a conftest's fixtures")
    cleanup = contextlib.ExitStack()
    config.add_cleanup(cleanup.close)
    # Stop the servers when terminated, as on Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        server = config.stash[SERVER] = SERVERS[config.getoption("database")](cleanup)
    except MissingServerError as error:
        raise pytest.UsageError(str(error)) from None
    home = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="airflow-meta-home-"))
    env = airflow_environment(home, server.create_database("staged"))
    os.environ.clear()
    os.environ.update(env)
    config.pluginmanager.import_plugin("tests.support.selection")
    config.pluginmanager.import_plugin("tests.support.asking")


@pytest.fixture(scope="session")
def database_server(pytestconfig):
    return pytestconfig.stash[SERVER]


@pytest.fixture(scope="session")
def fresh_database():
    from tests.support.tables import FreshDatabase

    migrate(os.environ)
    return FreshDatabase()


@pytest.fixture
def stage(fresh_database):
    """A freshly migrated database, and the means to fill it."""
    from tests.support.stage import Stage

    fresh_database.restore()
    return Stage(fresh_database)


@pytest.fixture
def log_folder(tmp_path, monkeypatch):
    """An empty log folder, which this process takes for Airflow's."""
    folder = tmp_path / "logs"
    folder.mkdir()
    monkeypatch.setenv("AIRFLOW__LOGGING__BASE_LOG_FOLDER", str(folder))
    return folder
