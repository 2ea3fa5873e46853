"""An Airflow as most sites run it: Celery on Redis, two schedulers and a triggerer."""

import secrets
import shutil
import socket
from pathlib import Path

from tests.support.accounts import Accounts
from tests.support.environment import BIN, migrate
from tests.support.live import JOBS, LiveAirflow
from tests.support.processes import Daemon, free_port
from tests.support.tables import Tables, live_tables

WORKER_SLOTS = 2
_COMMANDS = {
    "second_scheduler": JOBS["scheduler"][0],
    "third_scheduler": JOBS["scheduler"][0],
    "worker": ["celery", "worker", "--skip-serve-logs", "--without-mingle", "--without-gossip"],
}


class Site(LiveAirflow):
    def __init__(self, home, server):
        self.broker_port, self.broker_password = free_port(), secrets.token_hex()
        settings = {
            "CORE__EXECUTOR": "CeleryExecutor",
            "CELERY__BROKER_URL": f"redis://:{self.broker_password}@127.0.0.1:{self.broker_port}/0",
            "CELERY__WORKER_CONCURRENCY": WORKER_SLOTS,
            "CELERY__SYNC_PARALLELISM": 1,
            # These three are for a busy machine.
            "CELERY__OPERATION_TIMEOUT": 60,
            "SCHEDULER__SCHEDULER_HEALTH_CHECK_THRESHOLD": 120,
            "WORKERS__EXECUTION_API_TIMEOUT": 60,
            "SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": 1,
            "META_PLUGIN__ASK_BROKER": 1,
        }
        env = {f"AIRFLOW__{name}": str(value) for name, value in settings.items()}
        super().__init__(home, server, env, database="production")

    def boot(self):
        shutil.copytree(Path(__file__).parent / "dags", self.dags_folder, ignore=shutil.ignore_patterns("__pycache__"))
        self._launch("broker")
        migrate(self.env)
        self.wait_for(self._broker_listens, "the broker")
        # The worker creates Celery's tables, and the webserver the roles. The schedulers would race with both.
        self._launch("worker")
        self._launch("webserver")
        self._web.wait_until_up(self._daemons["webserver"])
        self.wait_for(lambda: self.sql("SELECT to_regclass('celery_tasksetmeta') AS found")[0].found, "the worker")
        self.db = Tables(self.engine, live_tables(self.engine))
        Accounts(self.db).add_standard_users()
        self.start("second_scheduler", *JOBS)
        self.wait_for(lambda: len(self.db.rows("job", job_type="SchedulerJob")) == 2, "both schedulers")

    def _broker_listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.broker_port)) == 0

    def _launch(self, component):
        if component == "broker":
            address = ["--bind", "127.0.0.1", "--port", str(self.broker_port)]
            command = ["redis-server", *address, "--requirepass", self.broker_password, "--save", ""]
        elif component in _COMMANDS:
            command = [BIN / "airflow", *_COMMANDS[component]]
        else:
            return super()._launch(component)
        env = {**self.env, "COMPONENT": component}
        self._daemons[component] = Daemon(command, self.home / f"{component}.log", env=env, cwd=self.home)

    def replace_scheduler(self, old, new):
        """As a rolling restart does: the new one is up before the old one is told to stop."""
        self.start_scheduler(new)
        self.stop(old, graceful=True)

    def start_scheduler(self, name):
        known = len(self.db.rows("job", job_type="SchedulerJob"))
        self._launch(name)
        self.wait_for(lambda: len(self.db.rows("job", job_type="SchedulerJob")) > known, name)

    def let_minutes_pass(self, minutes=2):
        """For the tasks alone, which spares a real wait."""
        names = ("queued_dttm", "start_date", "end_date", "scheduled_dttm", "updated_at")
        stored = (name for name in names if self.db.has("task_instance", name))
        earlier = ", ".join(f"{name} = {name} - INTERVAL '{minutes} minutes'" for name in stored)
        self.sql(f"UPDATE task_instance SET {earlier}")
