"""The demo from start to stop, and what it prints on the way."""

from __future__ import annotations

import http.client
import shlex
import socket
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path
from typing import NoReturn

from airflow_meta_plugin.demo.configuration import write_configuration
from airflow_meta_plugin.demo.errors import DemoFailed, Interrupted
from airflow_meta_plugin.demo.examples import FAILING_DAGS, FINISHING_DAGS
from airflow_meta_plugin.demo.home import DATABASE, demo_home
from airflow_meta_plugin.demo.installation import Installation, python_module
from airflow_meta_plugin.demo.logins import describe_logins, new_passwords
from airflow_meta_plugin.demo.port import HOST, reserve_port
from airflow_meta_plugin.demo.processes import Supervisor, stop_signals


def run_demo(wanted_port: int | None, wanted_home: str | None) -> int:
    with stop_signals() as signals:
        try:
            airflow = Installation.find()
            with reserve_port(wanted_port) as reservation, demo_home(wanted_home) as home:  # noqa: SIM117
                with closing(Supervisor(home, signals)) as supervisor:
                    Demo(airflow, home, reservation, supervisor).serve()
        except Interrupted:
            print("Stopped.", flush=True)
            return 0
        except DemoFailed as error:
            print(f"airflow-meta demo: {error}", file=sys.stderr)
            return error.exit_status


class Demo:
    def __init__(self, airflow: Installation, home: Path, reservation: socket.socket, supervisor: Supervisor) -> None:
        self.airflow = airflow
        self.home = home
        self.reservation = reservation
        self.supervisor = supervisor
        self.port: int = reservation.getsockname()[1]
        self.base_url = f"http://{HOST}:{self.port}"
        self.passwords = new_passwords()
        self.started = time.monotonic()

    def serve(self) -> NoReturn:
        self._set_up()
        self._start_components()
        self._print_welcome()
        self._follow_example_runs()
        while True:
            self.supervisor.pause()

    def _set_up(self) -> None:
        self._progress(f"Airflow {self.airflow.version} in {self.home}. Ctrl-C stops it.")
        self._progress("Creating the database and the logins, and staging the example runs and incidents")
        write_configuration(self.home, self.airflow, self.base_url, self.passwords)
        self.supervisor.run("set-up", python_module("airflow_meta_plugin.demo.inside.set_up"))

    def _start_components(self) -> None:
        self._progress("Starting the webserver")
        self.reservation.close()
        self.supervisor.start("webserver", self.airflow.webserver(self.port))
        if not self.airflow.is_airflow_2:
            # Airflow 3's tasks report to the webserver, and fail without it.
            self.supervisor.wait_for("webserver", self._webserver_answers)
        jobs = self.airflow.jobs()
        self._progress(f"Starting the {', '.join(jobs)}")
        for name, command in jobs.items():
            self.supervisor.start(name, command)
        self.supervisor.wait_for("webserver", self._webserver_answers)
        self.supervisor.wait_for("scheduler", self._scheduler_is_up)

    def _print_welcome(self) -> None:
        self._progress("Ready")
        lines = [
            f"Open {self.base_url}/diagnostics/",
            *describe_logins(self.passwords, self.airflow.has_roles),
            f"In another terminal: AIRFLOW_HOME={shlex.quote(str(self.home))} {shlex.quote(sys.argv[0])} status",
        ]
        print("", *(f"  {line}" for line in lines), "", sep="\n", flush=True)

    def _follow_example_runs(self) -> None:
        runs = self._select("SELECT id, dag_id FROM dag_run")
        unfinished = {run: dag_id for run, dag_id in runs if dag_id in (*FINISHING_DAGS, *FAILING_DAGS)}
        while unfinished:
            states = dict(self._select("SELECT id, state FROM dag_run"))
            for run, dag_id in list(unfinished.items()):
                state = states.get(run, "deleted")
                if state not in ("queued", "running"):
                    self._progress(f"Run of {dag_id}: {state}")
                    del unfinished[run]
            self.supervisor.pause()
        self._progress("The example runs have finished; the incidents stay until you fix them. Ctrl-C stops the demo.")

    def _webserver_answers(self) -> bool:
        # http.client, unlike urllib, never goes through a proxy.
        try:
            with closing(http.client.HTTPConnection(HOST, self.port, timeout=2)) as connection:
                connection.request("GET", self.airflow.health_path)
                return connection.getresponse().status == 200
        except (OSError, http.client.HTTPException):
            return False

    def _scheduler_is_up(self) -> bool:
        return bool(self._select("SELECT id FROM job WHERE job_type = 'SchedulerJob'"))

    def _select(self, sql: str) -> list[tuple]:
        while True:
            try:
                with closing(sqlite3.connect(f"{(self.home / DATABASE).as_uri()}?mode=ro", 1, uri=True)) as database:
                    return database.execute(sql).fetchall()
            except sqlite3.Error as error:
                if "locked" not in str(error):
                    raise DemoFailed(f"The demo's database cannot be read: {error}") from error
            self.supervisor.pause()

    def _progress(self, text: str) -> None:
        print(f"[{time.monotonic() - self.started:3.0f} s] {text}", flush=True)
