"""Airflow's own log server and a moto S3 server, each on a free port of this machine."""

import contextlib
import json
import socket
import sys

from tests.support.environment import AIRFLOW_3, ROOT
from tests.support.processes import Daemon, free_port, wait_for

BUCKET = "task-logs"
_KEYS = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy", "region_name": "us-east-1"}


@contextlib.contextmanager
def _listening(command, port, log, env):
    daemon = Daemon([sys.executable, *command], log, env=env, cwd=ROOT)

    def is_up():
        daemon.check_alive()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_for(is_up, f"{command} to listen")
        yield port
    finally:
        daemon.stop()


def log_server(folder, env):
    """The app and server of `serve_logs`, which itself would listen on every interface. Gives the port."""
    port = free_port()
    if AIRFLOW_3:
        command = ["uvicorn", "--factory", f"--port={port}", "airflow.utils.serve_logs.log_server:create_app"]
    else:
        command = ["gunicorn", "--preload", f"--bind=127.0.0.1:{port}", "airflow.utils.serve_logs:create_app()"]
    env = {**env, "AIRFLOW__LOGGING__BASE_LOG_FOLDER": str(folder)}
    return _listening(["-m", *command], port, folder.with_name("log_server.log"), env)


@contextlib.contextmanager
def s3_server(log, env):
    """Gives a client of a server that has the empty BUCKET."""
    import boto3

    port = free_port()
    with _listening(["-m", "tests.support.moto_server", "-H", "127.0.0.1", "-p", str(port)], port, log, env):
        client = boto3.client("s3", endpoint_url=f"http://127.0.0.1:{port}", **_KEYS)
        client.create_bucket(Bucket=BUCKET)
        yield client


def s3_connection(url):
    """Older providers call the endpoint `host`."""
    return {"conn_type": "aws", "extra": json.dumps({**_KEYS, "endpoint_url": url, "host": url})}


def s3_settings(prefix, connection_id="task_logs"):
    return {
        "AIRFLOW__LOGGING__REMOTE_LOGGING": "True",
        "AIRFLOW__LOGGING__REMOTE_BASE_LOG_FOLDER": f"s3://{BUCKET}/{prefix}",
        "AIRFLOW__LOGGING__REMOTE_LOG_CONN_ID": connection_id,
    }
