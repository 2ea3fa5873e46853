"""A real Airflow of the installed version, with a home and a database of its own."""

import contextlib
import functools
import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
from datetime import datetime, timezone
from urllib.parse import quote

import sqlalchemy as sa
from airflow.utils.sqlalchemy import UtcDateTime

from tests.support.accounts import PASSWORD, USERS, Accounts
from tests.support.environment import AIRFLOW_3, AIRFLOW_VERSION, BIN, ROOT, airflow_environment, migrate
from tests.support.processes import Daemon, run_checked, wait_for
from tests.support.tables import Row, Tables, live_tables
from tests.support.webserver import Webserver

# Each component's command and job type. The log servers would listen on every interface, on fixed ports.
JOBS = {
    "scheduler": (["scheduler", "--skip-serve-logs"], "SchedulerJob"),
    "triggerer": (["triggerer", *(["--skip-serve-logs"] if AIRFLOW_VERSION >= (2, 6) else [])], "TriggererJob"),
    **({"dag_processor": (["dag-processor"], "DagProcessorJob")} if AIRFLOW_3 else {}),
}

LIST_DAGS = """
import json, sys
sys.path.append(sys.argv[1])
from airflow.models import DagBag
bag = DagBag(sys.argv[1])
with open(sys.argv[2], "w") as output:
    json.dump([list(bag.dags), len(bag.import_errors)], output)
"""


def live_settings(database_kind):
    """Quick to react, but idle when nothing happens: files are parsed again only rarely, or when they change."""
    sequential = database_kind == "sqlite" and not AIRFLOW_3
    parser = "DAG_PROCESSOR" if AIRFLOW_3 else "SCHEDULER"
    settings = {
        "CORE__EXECUTOR": "SequentialExecutor" if sequential else "LocalExecutor",
        "CORE__PARALLELISM": 16,
        "CORE__DAGBAG_IMPORT_TIMEOUT": 120,
        "CORE__MIN_SERIALIZED_DAG_UPDATE_INTERVAL": 0,
        # Or for ten seconds after an edit, the scheduler makes runs from the DAG as it was.
        "CORE__MIN_SERIALIZED_DAG_FETCH_INTERVAL": 0,
        "SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": 0.5,
        "SCHEDULER__SCHEDULER_HEARTBEAT_SEC": 2,
        # Airflow 3 looks at a backfill's runs last, and so never while this many others are running.
        "SCHEDULER__MAX_DAGRUNS_PER_LOOP_TO_SCHEDULE": 100,
        f"{parser}__MIN_FILE_PROCESS_INTERVAL": 120,
        f"{parser}__PARSING_PROCESSES": 1,
        "FAB__AUTH_RATE_LIMITED": False,
        # So that on a busy machine, too, a request that waits for its turn is still waiting when a test looks.
        "META_PLUGIN__REQUEST_TIMEOUT_SECONDS": 100,
    }
    if AIRFLOW_3:
        settings.update(
            API__SECRET_KEY=secrets.token_hex(),
            API_AUTH__JWT_SECRET=secrets.token_hex(),
            CORE__SIMPLE_AUTH_MANAGER_USERS="admin:admin,op:op,viewer:viewer",
            DAG_PROCESSOR__REFRESH_INTERVAL=5,
            FAB__CACHE_TTL=0,
        )
    else:
        settings.update(
            SCHEDULER__DAG_DIR_LIST_INTERVAL=5,
            USAGE_DATA_COLLECTION__ENABLED=False,
            WEBSERVER__SECRET_KEY=secrets.token_hex(),
            WEBSERVER__WEB_SERVER_MASTER_TIMEOUT=300,
            WEBSERVER__WORKER_REFRESH_INTERVAL=0,
        )
    return {f"AIRFLOW__{name}": str(value) for name, value in settings.items()}


def _engine(url):
    engine = sa.create_engine(url, poolclass=sa.pool.NullPool)
    if engine.dialect.name == "sqlite":
        sa.event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA foreign_keys = ON"))
    return engine


class LiveAirflow:
    def __init__(self, home, server, settings=None, prefix="", database="live"):
        self.home = home
        self.dags_folder = home / "dags"
        self._daemons = {}
        # On a busy machine, SQLite's five seconds of waiting for a lock would crash the scheduler.
        url = server.create_database(database) + ("?timeout=60" if server.kind == "sqlite" else "")
        self.engine = _engine(url)
        env = {**airflow_environment(home, url), **live_settings(server.kind), **(settings or {})}
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [env.get("PYTHONPATH"), str(ROOT)]))
        self._web = Webserver(home, env, prefix)
        self.url, self.env = self._web.url, self._web.env
        self.login, self.anonymous = self._web.login, self._web.anonymous

    def boot(self):
        for folder in (ROOT / "example_dags", ROOT / "tests" / "live" / "dags"):
            shutil.copytree(folder, self.dags_folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
        passwords = json.dumps(dict.fromkeys(USERS, PASSWORD))
        (self.home / "simple_auth_manager_passwords.json.generated").write_text(passwords)
        migrate(self.env)
        # Alone at first: it creates roles and permissions, and DAG parsing would race with it.
        self._launch("webserver")
        dag_ids, import_errors = self._expected_dags()
        self._web.wait_until_up(self._daemons["webserver"])
        self.db = Tables(self.engine, live_tables(self.engine))
        accounts = Accounts(self.db)
        accounts.add_standard_users()
        self.add_user, self.grant, self.revoke = accounts.add_user, accounts.grant, accounts.revoke
        self.start(*JOBS)
        for dag_id in dag_ids:
            self.wait_for_dag(dag_id)
        self.wait_for(lambda: len(self.db.rows("import_error")) >= import_errors, "the import errors")

    def _expected_dags(self):
        listing = self.home / "expected_dags.json"
        run_checked([sys.executable, "-c", LIST_DAGS, self.dags_folder, listing], env=self.env)
        return json.loads(listing.read_text())

    def shut_down(self):
        for component in list(self._daemons):
            self.stop(component)

    def start(self, *components):
        """Returns once each answers, or has registered a new job."""
        known_jobs = {job.id for job in self.db.rows("job")}
        for component in components:
            self._launch(component)
        if "webserver" in components:
            self._web.wait_until_up(self._daemons["webserver"])
        wanted = {JOBS[component][1] for component in components if component in JOBS}
        self.wait_for(
            lambda: wanted <= {job.job_type for job in self.db.rows("job") if job.id not in known_jobs},
            f"{', '.join(components)} to start",
        )

    def _launch(self, component):
        if component in self._daemons:
            raise RuntimeError(f"{component} is already running")
        if component == "webserver":
            self._daemons[component] = self._web.launch()
        else:
            command = [BIN / "airflow", *JOBS[component][0]]
            self._daemons[component] = Daemon(command, self.home / f"{component}.log", env=self.env)

    def pid_of(self, component):
        return self._daemons[component].pid

    def stop(self, component, graceful=False):
        """Kill it, which leaves its job `running` as a crash does; or let it shut down."""
        self._daemons.pop(component).stop(signal.SIGTERM if graceful else signal.SIGKILL)

    @contextlib.contextmanager
    def second_webserver(self, env_overrides=None, prefix=""):
        """Another web process on the same database, with its own `url`, `login` and `anonymous`."""
        web = Webserver(self.home, {**self.env, **(env_overrides or {})}, prefix)
        daemon = web.launch()
        try:
            web.wait_until_up(daemon)
            yield web
        finally:
            daemon.stop()

    def cli(self, *arguments):
        return self._run(BIN / "airflow", *arguments)

    def meta(self, *arguments):
        return self._run(BIN / "airflow-meta", *arguments)

    def python(self, code):
        """Fails if the code does."""
        return run_checked([sys.executable, "-c", code], env=self.env, timeout=300)

    def _run(self, *command):
        return subprocess.run(
            command, env=self.env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300
        )

    def sql(self, text, /, **params):
        """Commits, and gives the rows or else the number changed."""
        times = [sa.bindparam(name, type_=UtcDateTime) for name, value in params.items() if isinstance(value, datetime)]
        with self.engine.begin() as connection:
            result = connection.execute(sa.text(text).bindparams(*times), params)
            return [Row(row._mapping) for row in result] if result.returns_rows else result.rowcount

    @functools.cached_property
    def _admin(self):
        client = self.login("admin")
        if AIRFLOW_3:
            client.headers["Authorization"] = f"Bearer {client.cookies['_token']}"
        return client

    def api(self, method, path, json=None):
        """Call the REST API as admin; `path` follows /api/v1 or /api/v2. Fails on an error status."""
        response = self._admin.request(method, f"/api/v{2 if AIRFLOW_3 else 1}/{path.lstrip('/')}", json=json)
        if not response.is_success:
            raise RuntimeError(f"{method} {path} gave {response.status_code}: {response.text}")
        return response

    def trigger(self, dag_id, run_id, logical_date=None, conf=None, unpause=True):
        self.wait_for_dag(dag_id)
        if unpause:
            self.api("PATCH", f"/dags/{quote(dag_id)}", json={"is_paused": False})
        date = logical_date or datetime.now(timezone.utc)
        run = {"dag_run_id": run_id, "logical_date": date.isoformat(), "conf": conf or {}}
        self.api("POST", f"/dags/{quote(dag_id)}/dagRuns", json=run)

    def mark_failed(self, dag_id, run_id, task_id):
        """As the admin, through the REST API."""
        change = {"new_state": "failed"}
        if AIRFLOW_3:
            self.api("PATCH", f"/dags/{dag_id}/dagRuns/{run_id}/taskInstances/{task_id}", json=change)
        else:
            change.update({f"include_{each}": False for each in ("upstream", "downstream", "future", "past")})
            change.update(dag_run_id=run_id, task_id=task_id, dry_run=False)
            self.api("POST", f"/dags/{dag_id}/updateTaskInstancesState", json=change)

    def wait_for(self, condition, what, timeout=300):
        """Returns the condition's first true result. Fails at once if a component dies."""

        def checked():
            for daemon in self._daemons.values():
                daemon.check_alive()
            return condition()

        return wait_for(checked, what, timeout)

    def wait_for_dag(self, dag_id):
        self.wait_for(
            lambda: self.db.rows("dag", dag_id=dag_id) and self.db.rows("serialized_dag", dag_id=dag_id),
            f"{dag_id} to be parsed",
        )

    def wait_for_run(self, dag_id, run_id, states=("success", "failed")):
        return self._wait_for_state("dag_run", states, dag_id=dag_id, run_id=run_id)

    def wait_for_task(self, dag_id, run_id, task_id, states=("success", "failed"), map_index=-1):
        key = {"dag_id": dag_id, "run_id": run_id, "task_id": task_id, "map_index": map_index}
        return self._wait_for_state("task_instance", states, **key)

    def executor_has_reported(self, dag_id, run_id, task_id):
        """Whether the scheduler has heard that a process of the task ended. Only its log says so.

        A deferred task must not resume before that. Airflow would take the report for the second process's, and fail
        the task.
        """
        line = f"TaskInstance Finished: dag_id={dag_id}, task_id={task_id}, run_id={run_id},"
        return line in (self.home / "scheduler.log").read_text(errors="replace")

    def _wait_for_state(self, table, states, **key):
        states = [states] if isinstance(states, str) else states
        return self.wait_for(
            lambda: [row for row in self.db.rows(table, **key) if row.state in states], f"{key} to be in {states}"
        )[0]
