"""One database of the benchmark, and the real web server in front of it."""

import contextlib
import logging
import os
import re
import signal
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

import psutil
import sqlalchemy as sa

from benchmarks.servers import SERVERS
from tests.support.environment import AIRFLOW_3, ROOT, airflow_environment, migrate
from tests.support.processes import run_checked

# On Airflow 3 a page is a script, and this is the request that it makes for its table.
TASK_LIST = (
    "/api/v2/dags/~/dagRuns/~/taskInstances?cursor=&limit=50&order_by=-id" if AIRFLOW_3 else "/taskinstance/list/"
)
# No scheduler or worker runs, so the heartbeats in the data must not grow old.
_PATIENCE = (
    "SCHEDULER__SCHEDULER_HEALTH_CHECK_THRESHOLD",
    "SCHEDULER__TASK_QUEUED_TIMEOUT",
    "SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT" if AIRFLOW_3 else "SCHEDULER__SCHEDULER_ZOMBIE_TASK_THRESHOLD",
    "DAG_PROCESSOR__HEALTH_CHECK_THRESHOLD" if AIRFLOW_3 else "SCHEDULER__MIN_FILE_PROCESS_INTERVAL",
    "TRIGGERER__TRIGGERER_HEALTH_CHECK_THRESHOLD",
    "META_PLUGIN__SCHEDULER_STALL_SECONDS",
    "META_PLUGIN__LONG_RUNNING_SECONDS",
)
_BEGAN = time.monotonic()


def progress(text):
    print(f"{time.monotonic() - _BEGAN:4.0f} s  {text}", file=sys.stderr, flush=True)


def title(kind):
    return f"Airflow {version('apache-airflow')} on {kind}"


@contextlib.contextmanager
def workplace(kind):
    """A database server and a folder, which are removed afterwards."""
    # Stop the servers when terminated, as on Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.ExitStack() as cleanup:
        server = SERVERS[kind](cleanup)
        yield server, Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="airflow-meta-benchmark-")))


class Refused(Exception):
    def __init__(self, response):
        super().__init__(f"{response.url} gave {response.status_code}: {response.text[-500:]}")
        self.status = response.status_code


class Site:
    def __init__(self, server, name, home):
        self.server, self.name, self._home = server, name, Path(home)
        self._home.mkdir(exist_ok=True)
        self.engine = sa.create_engine(server.url(name))
        self.env = {
            **airflow_environment(home, server.url(name)),
            **{f"AIRFLOW__{key}": "86400" for key in _PATIENCE},
            "AIRFLOW__CORE__EXECUTOR": "LocalExecutor",
            "AIRFLOW__CORE__PARALLELISM": "100000",
            "AIRFLOW__FAB__AUTH_RATE_LIMITED": "False",
            "AIRFLOW__WEBSERVER__WORKER_REFRESH_INTERVAL": "0",
        }

    def create(self):
        self.server.create_database(self.name)
        migrate(self.env)

    def adopt_settings(self):
        """Points this process at the site's database. Call it before anything imports Airflow."""
        os.environ.clear()
        os.environ.update(self.env)

    def fill(self, module, *arguments):
        run_checked([sys.executable, "-m", module, *arguments], env=self.env, cwd=ROOT)

    @contextlib.contextmanager
    def serving(self):
        """With one worker, and an admin logged in as `client`."""
        # These import Airflow, which must first be pointed at a database.
        from tests.support.accounts import Accounts
        from tests.support.tables import Tables, live_tables
        from tests.support.webserver import Webserver

        logging.getLogger("httpx").setLevel(logging.WARNING)
        web = Webserver(self._home, self.env)
        daemon = web.launch()
        try:
            web.wait_until_up(daemon)
            accounts = Tables(self.engine, live_tables(self.engine))
            if not accounts.rows("ab_user"):
                Accounts(accounts).add_user("admin", "Admin")
            self.client = web.login("admin")
            self._daemon, self.anonymous = daemon, web.anonymous
            yield self
        finally:
            daemon.stop()

    def get(self, url, parameters=None):
        response = self.client.get(url, params=parameters or None)
        if response.status_code != 200:
            raise Refused(response)
        return response

    def json(self, path, /, **parameters):
        return self.get(f"/diagnostics/{path}", {**parameters, "format": "json"}).json()

    def idle_memory(self):
        """The worker's bytes, once it has loaded the plugin."""
        self.get("/diagnostics/queries/schema_version")
        return self.worker().memory_info().rss

    @contextlib.contextmanager
    def peak_memory(self):
        """Gives a function for the most bytes that the worker has had since the block began."""
        process = Path(f"/proc/{self.worker().pid}")
        # Lowers the high-water mark to the present size.
        (process / "clear_refs").write_text("5")
        yield lambda: int(re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())[1]) * 1024

    def worker(self):
        """The process that answers requests."""
        top = psutil.Process(self._daemon.pid)
        family = top.children(recursive=True)
        return next((each for each in family if "worker" in " ".join(each.cmdline())), top)
