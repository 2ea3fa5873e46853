"""One web process of a live Airflow (the API server on Airflow 3), and clients for it."""

import re

import httpx

from tests.support.accounts import PASSWORD
from tests.support.environment import AIRFLOW_3, BIN
from tests.support.processes import Daemon, free_port, wait_for

SIMPLE_AUTH_MANAGER = "airflow.api_fastapi.auth.managers.simple.simple_auth_manager.SimpleAuthManager"
# The first admits everybody, so every test of an anonymous request also shows that it opens nothing.
STOCK_BACKENDS = [f"airflow.api.auth.backend.{each}" for each in ("default", "deny_all", "basic_auth", "session")]
API_BACKENDS = ",".join([*STOCK_BACKENDS, "tests.live.api_backend"])
CSRF_FIELD = re.compile(r'name="csrf_token"[^>]*value="([^"]+)"')


class Webserver:
    def __init__(self, home, env, prefix=""):
        self._home = home
        self._port = free_port()
        self.url = f"http://127.0.0.1:{self._port}{prefix}"
        self.env = {**env, "AIRFLOW__API__BASE_URL" if AIRFLOW_3 else "AIRFLOW__WEBSERVER__BASE_URL": self.url}
        self.log = home / f"webserver-{self._port}.log"

    def launch(self, workers=1):
        pid_file = self._home / f"webserver-{self._port}.pid"
        pid_file.unlink(missing_ok=True)
        address = ["-H", "127.0.0.1", "--port", str(self._port)]
        command = [BIN / "airflow", "api-server" if AIRFLOW_3 else "webserver", *address]
        env = self.env if AIRFLOW_3 else {"AIRFLOW__API__AUTH_BACKENDS": API_BACKENDS, **self.env}
        return Daemon([*command, "--workers", str(workers), "--pid", pid_file], self.log, env=env)

    def wait_until_up(self, daemon):
        client = self.anonymous()

        def answers():
            daemon.check_alive()
            try:
                return client.get("/api/v2/monitor/health" if AIRFLOW_3 else "/health").status_code == 200
            except httpx.TransportError:
                return False

        wait_for(answers, f"{self.url} to answer", timeout=300)

    def anonymous(self):
        """An httpx client that keeps cookies and follows no redirect. Paths are relative to `url`."""
        # Without kept-alive connections, a client holds no socket and survives a restart of the server.
        limits = httpx.Limits(max_keepalive_connections=0)
        return httpx.Client(base_url=self.url, timeout=120, trust_env=False, limits=limits)

    def login(self, username):
        client = self.anonymous()
        credentials = {"username": username, "password": PASSWORD}
        form = client.get("/auth/login" if AIRFLOW_3 else "/login/", follow_redirects=True)
        form.raise_for_status()
        if csrf := CSRF_FIELD.search(form.text):
            landing = client.post(form.url, data={**credentials, "csrf_token": csrf[1]}, follow_redirects=True)
            if "/login" in landing.url.path:
                raise RuntimeError(f"{username} could not log in: {landing.status_code} at {landing.url}")
        else:
            # The simple auth manager's form is a script, which does this.
            answer = client.post("/auth/token", json=credentials)
            answer.raise_for_status()
            client.cookies.set("_token", answer.json()["access_token"])
        return client
