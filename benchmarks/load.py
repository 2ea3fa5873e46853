"""Measures a real scheduler's throughput without and with users who refresh the overview. Exits 1 if a request fails.

Starts its own PostgreSQL and the installed Airflow (2.11 or 3.3). The plugin's settings are the defaults.
"""

from __future__ import annotations

import argparse
import contextlib
import math
import os
import secrets
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime, timezone
from importlib.metadata import version
from pathlib import Path

import httpx
import sqlalchemy as sa

from tests.support.accounts import LIMITED_RESOURCES, Accounts
from tests.support.environment import AIRFLOW_3, BIN, ROOT, airflow_environment, migrate
from tests.support.generated_docs import markdown_table
from tests.support.processes import Daemon, wait_for
from tests.support.servers import Postgres
from tests.support.webserver import Webserver

# Airflow's defaults.
WEB_WORKERS = 1 if AIRFLOW_3 else 4
WORKER_SLOTS = 4
DAGS_OF_A_LIMITED_USER = 10
# In the overview of every user, or it is not the real answer.
ROOT_CAUSE = "pool_closed"
SET_UP_SECONDS = 900


@dataclass(frozen=True)
class Answer:
    seconds: float
    failure: str | None


def parse_arguments():
    def positive(text):
        if not text.strip().isdecimal() or int(text) < 1:
            raise argparse.ArgumentTypeError("give a whole number of 1 or more")
        return int(text)

    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.load", description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--seconds", type=positive, default=120, help="the length of each of the two phases")
    parser.add_argument("--users", type=positive, default=20, help="half are admins, half may read only some DAGs")
    parser.add_argument("--refresh", type=positive, default=10, help="seconds from an answer to the next request")
    parser.add_argument("--dags", type=positive, default=100, help="DAGs that each have a run of 25 waiting tasks")
    return parser.parse_args()


def settings(home, database_url, waiting_dags):
    parser = "DAG_PROCESSOR" if AIRFLOW_3 else "SCHEDULER"
    airflow = {
        "CORE__EXECUTOR": "LocalExecutor",
        "CORE__PARALLELISM": 2 * WORKER_SLOTS,
        "CORE__DAGS_ARE_PAUSED_AT_CREATION": False,
        "CORE__DAGBAG_IMPORT_TIMEOUT": SET_UP_SECONDS,
        f"{'DAG_PROCESSOR' if AIRFLOW_3 else 'CORE'}__DAG_FILE_PROCESSOR_TIMEOUT": SET_UP_SECONDS,
        # Parsing again would fall into one phase and not the other.
        f"{parser}__MIN_FILE_PROCESS_INTERVAL": 86400,
        # All users log in from one address.
        "FAB__AUTH_RATE_LIMITED": False,
        f"{'API' if AIRFLOW_3 else 'WEBSERVER'}__SECRET_KEY": secrets.token_hex(),
        "API_AUTH__JWT_SECRET": secrets.token_hex(),
        "USAGE_DATA_COLLECTION__ENABLED": False,
    }
    return {
        **airflow_environment(home, database_url),
        **{f"AIRFLOW__{name}": str(value) for name, value in airflow.items()},
        "PYTHONPATH": str(ROOT),
        "LOAD_WAITING_DAGS": str(waiting_dags),
    }


class Deployment:
    """A web process, a scheduler and their database. All of it ends when `cleanup` is closed."""

    def __init__(self, cleanup, waiting_dags):
        self._cleanup, self._daemons, self._waiting_dags = cleanup, [], waiting_dags
        self._home = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="airflow-meta-load-")))
        url = Postgres(cleanup).create_database("load")
        self._engine = sa.create_engine(url, poolclass=sa.pool.NullPool)
        self._web = Webserver(self._home, settings(self._home, url, waiting_dags))
        shutil.copytree(Path(__file__).with_name("load_dags"), self._home / "dags")

    def boot(self):
        migrate(self._web.env)
        self._web.wait_until_up(self._keep(self._web.launch(WEB_WORKERS)))
        # Importing Airflow reads its settings, which must be ours by then.
        os.environ.clear()
        os.environ.update(self._web.env)
        from tests.support.tables import Tables, live_tables

        self._db = Tables(self._engine, live_tables(self._engine))
        for pool, slots in (("workers", WORKER_SLOTS), ("closed_warehouse", 0)):
            self._db.insert("slot_pool", pool=pool, slots=slots, include_deferred=False)
        for command in (["scheduler", "--skip-serve-logs"], *[["dag-processor"]] * AIRFLOW_3):
            self._keep(Daemon([BIN / "airflow", *command], self._home / f"{command[0]}.log", env=self._web.env))
        self._wait_for(lambda: self._waiting_runs() == self._waiting_dags, "every waiting DAG to have its run")
        self._wait_for(lambda: self._count("state = 'success'") >= 2 * WORKER_SLOTS, "the first tasks to succeed")

    def log_in(self, users):
        accounts = Accounts(self._db)
        names = [f"user_{number}" for number in range(users)]
        for number, name in enumerate(names):
            accounts.add_user(name, "Team" if number % 2 else "Admin")
        if users > 1:
            dags = [f"DAG:waiting_{number}" for number in range(min(DAGS_OF_A_LIMITED_USER, self._waiting_dags))]
            for resource in (*LIMITED_RESOURCES, *dags):
                accounts.grant("Team", "can_read", resource)
        return [self._web.login(name) for name in names]

    def tasks_finished_in(self, seconds):
        """Waits that long, and gives how many tasks succeeded and how many failed meanwhile."""
        start = datetime.now(timezone.utc)
        time.sleep(seconds)
        window = {"start": start, "end": datetime.now(timezone.utc)}
        self._check_alive()
        within = "end_date BETWEEN :start AND :end"
        return [self._count(f"state = '{state}' AND {within}", **window) for state in ("success", "failed")]

    def waiting_tasks(self):
        return self._count("state IS NULL OR state = 'scheduled'")

    def _waiting_runs(self):
        return self._count("pool = 'closed_warehouse' AND state = 'scheduled'", "DISTINCT dag_id")

    def _count(self, condition, what="*", **values):
        with self._engine.connect() as connection:
            return connection.scalar(sa.text(f"SELECT count({what}) FROM task_instance WHERE {condition}"), values)

    def _keep(self, daemon):
        self._daemons.append(daemon)
        self._cleanup.callback(daemon.stop)
        return daemon

    def _check_alive(self):
        for daemon in self._daemons:
            daemon.check_alive()

    def _wait_for(self, condition, what):
        wait_for(lambda: self._check_alive() or condition(), what, SET_UP_SECONDS)


def open_overview(client):
    began = time.monotonic()
    try:
        response = client.get("/diagnostics/")
    except httpx.TransportError as error:
        return Answer(time.monotonic() - began, type(error).__name__)
    incomplete = None if ROOT_CAUSE in response.text else "no root cause on the page"
    return Answer(
        time.monotonic() - began, f"HTTP {response.status_code}" if response.status_code != 200 else incomplete
    )


@contextlib.contextmanager
def refreshing(clients, interval):
    """All users arrive at once, and each then reloads as a browser does. Yields their answers."""
    answers, over = [], threading.Event()

    def user(client):
        delay = 0
        while not over.wait(delay):
            answers.append(open_overview(client))
            delay = interval

    with ThreadPoolExecutor(len(clients)) as threads:
        users = [threads.submit(user, each) for each in clients]
        try:
            yield answers
        finally:
            over.set()
    for each in users:
        each.result()


def report(arguments, waiting_tasks, without, beside, answers):
    times = sorted(answer.seconds for answer in answers)
    failures = Counter(answer.failure for answer in answers if answer.failure)
    latencies = {"median": 0.5, "90th percentile": 0.9, "99th percentile": 0.99, "slowest": 1}
    rows = [
        ("requests", len(answers)),
        ("failed requests", ", ".join(f"{count} ({why})" for why, count in failures.items()) or 0),
        *(
            (f"latency, {name}", f"{times[math.ceil(share * len(times)) - 1]:.2f} s")
            for name, share in latencies.items()
        ),
        ("tasks a minute, without the users", f"{without[0] * 60 / arguments.seconds:.1f}"),
        ("tasks a minute, with the users", f"{beside[0] * 60 / arguments.seconds:.1f}"),
        ("failed tasks, without and with", f"{without[1]}, {beside[1]}"),
    ]
    return (
        f"Airflow {version('apache-airflow')} on PostgreSQL, {os.cpu_count()} cores for everything. "
        f"Web workers: {WEB_WORKERS}. Task slots: {WORKER_SLOTS}. {waiting_tasks:,} tasks wait in {arguments.dags + 1} "
        f"DAGs. {arguments.users} users arrive together and reload the overview {arguments.refresh} s after each "
        f"answer. Each phase takes {arguments.seconds} s.\n\n"
    ) + markdown_table(["measure", "result"], [[name, str(value)] for name, value in rows])


def main():
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Airflow logs to standard output, which is for the report alone.
    with contextlib.ExitStack() as cleanup, contextlib.redirect_stdout(sys.stderr):
        print("Starting Airflow")
        deployment = Deployment(cleanup, arguments.dags)
        deployment.boot()
        clients = deployment.log_in(arguments.users)
        print("Measuring without the users")
        without = deployment.tasks_finished_in(arguments.seconds)
        print("Measuring with the users")
        with refreshing(clients, arguments.refresh) as answers:
            beside = deployment.tasks_finished_in(arguments.seconds)
        waiting_tasks = deployment.waiting_tasks()
    print(report(arguments, waiting_tasks, without, beside, answers))
    return int(any(answer.failure for answer in answers))


if __name__ == "__main__":
    sys.exit(main())
