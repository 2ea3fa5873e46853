"""The environment that keeps a test's Airflow apart from any real one. Imports no Airflow."""

import base64
import os
import sys
from importlib.metadata import version
from pathlib import Path

from packaging.version import Version

from tests.support.processes import run_checked

ROOT = Path(__file__).resolve().parents[2]
AIRFLOW_VERSION = Version(version("apache-airflow")).release
AIRFLOW_3 = AIRFLOW_VERSION >= (3,)
BIN = Path(sys.executable).parent


def airflow_environment(home, database_url):
    """This process's environment, with every Airflow setting replaced by ours."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "_AIRFLOW", "AWS_"))}
    env.update(
        PATH=os.pathsep.join([str(BIN), *os.get_exec_path()]),
        AIRFLOW_HOME=str(home),
        AIRFLOW__CORE__FERNET_KEY=base64.urlsafe_b64encode(os.urandom(32)).decode(),
        AIRFLOW__CORE__LOAD_EXAMPLES="False",
        AIRFLOW__DATABASE__LOAD_DEFAULT_CONNECTIONS="False",
        AIRFLOW__DATABASE__SQL_ALCHEMY_CONN=database_url,
        # Airflow 2.3 takes any run id, so tests must be able to make odd ones everywhere.
        AIRFLOW__SCHEDULER__ALLOWED_RUN_ID_PATTERN=".*",
        # Staged tasks have made-up hosts, and boto would ask the instance metadata service for credentials.
        AIRFLOW__META_PLUGIN__ASK_WORKERS="0",
        # Without a URL of ours, Celery would look for a host named `redis`.
        AIRFLOW__META_PLUGIN__ASK_BROKER="0",
        AWS_EC2_METADATA_DISABLED="true",
    )
    if AIRFLOW_3:
        env["AIRFLOW__CORE__AUTH_MANAGER"] = "airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager"
        env["AIRFLOW__DATABASE__EXTERNAL_DB_MANAGERS"] = "airflow.providers.fab.auth_manager.models.db.FABDBManager"
    return env


def migrate(env):
    """Create Airflow's tables, in a process of its own because migrating reconfigures logging."""
    run_checked([BIN / "airflow", "db", "migrate" if AIRFLOW_VERSION >= (2, 7) else "init"], env=env)
