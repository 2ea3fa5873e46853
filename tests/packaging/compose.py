"""What `docker compose` makes of our files, and their services as local processes in place of containers."""

import json
import os
import re
import shutil
import subprocess

import sqlalchemy as sa

from tests.support.environment import AIRFLOW_VERSION, BIN, ROOT
from tests.support.processes import Daemon, run_checked, wait_for

VERSION = ".".join(map(str, AIRFLOW_VERSION))
HOME_IN_THE_IMAGE = "/opt/airflow"


def without_switches():
    return {name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "COMPOSE"))}


def compose_config(*options, **switches):
    command = ["docker-compose", *options, "--env-file", os.devnull, "config", "--format", "json"]
    done = run_checked(command, cwd=ROOT, env={**without_switches(), **switches})
    assert done.stderr == ""
    return json.loads(done.stdout)


def set_up_as_the_image_does(server, service):
    """Make the user and the database that the service's variables ask for, and run its mounted SQL."""
    env = service["environment"]
    if server.kind == "postgres":
        user, password, name = env["POSTGRES_USER"], env["POSTGRES_PASSWORD"], env["POSTGRES_DB"]
        statements = [f"CREATE ROLE {user} SUPERUSER LOGIN PASSWORD '{password}'"]
    else:
        user, password, name = env["MYSQL_USER"], env["MYSQL_PASSWORD"], env["MYSQL_DATABASE"]
        statements = [f"CREATE USER {user} IDENTIFIED BY '{password}'", f"GRANT ALL ON {name}.* TO {user}"]
    for volume in service["volumes"]:
        if volume["target"].startswith("/docker-entrypoint-initdb.d/"):
            statements += filter(str.strip, (ROOT / volume["source"]).read_text().split(";"))
    engine = sa.create_engine(server.create_database(name), poolclass=sa.pool.NullPool)
    with engine.begin() as connection:
        for statement in statements:
            connection.execute(sa.text(statement))
    return engine


class LocalService:
    """Has an Airflow home of its own, filled as the Dockerfile says, and shares only the volumes with the others."""

    def __init__(self, name, service, folder, database_port):
        self._name, self._service, self._database_port = name, service, database_port
        self._home = folder / name
        self.daemon = None
        for source, target in re.findall(rf"COPY \S+ (\S+) ({HOME_IN_THE_IMAGE}\S*)", dockerfile()):
            shutil.copytree(ROOT / source, self._local(target))
        for volume in service["volumes"]:
            (folder / volume["source"]).mkdir(exist_ok=True)
            os.symlink(folder / volume["source"], self._local(volume["target"]))
        self._env = {
            **without_switches(),
            # What the image sets.
            "PATH": os.pathsep.join([str(BIN), *os.get_exec_path()]),
            "HOME": str(self._home),
            "AIRFLOW_HOME": str(self._home),
            "AIRFLOW_VERSION": service["build"]["args"]["AIRFLOW_VERSION"],
            # A container listens on all of its own interfaces; here that would be the machine's.
            "AIRFLOW__WEBSERVER__WEB_SERVER_HOST": "127.0.0.1",
            "AIRFLOW__API__HOST": "127.0.0.1",
            "no_proxy": "*",
            **{key: self._local(value) for key, value in service["environment"].items()},
        }

    def run(self, *command):
        """Its own command, or another as with `docker compose exec`."""
        return run_checked(self._command(command or self._service["command"]), cwd=self._home, env=self._env).stdout

    def start(self):
        self.daemon = Daemon(self._command(self._service["command"]), self._home / "log", cwd=self._home, env=self._env)

    def is_healthy(self):
        if self.daemon:
            self.daemon.check_alive()
        command = self._command(self._service["healthcheck"]["test"][1:])
        return subprocess.run(command, cwd=self._home, env=self._env, capture_output=True).returncode == 0

    def wait_until_healthy(self):
        wait_for(self.is_healthy, f"{self._name} to be healthy", timeout=600)

    def _command(self, words):
        return [self._local(word) for word in words]

    def _local(self, text):
        text = text.replace(HOME_IN_THE_IMAGE, str(self._home)).replace("//webserver:", "//127.0.0.1:")
        # `config` prints a literal $ as $$.
        return text.replace("@database/", f"@127.0.0.1:{self._database_port}/").replace("$$", "$")


def dockerfile():
    return (ROOT / "docker" / "Dockerfile").read_text()
