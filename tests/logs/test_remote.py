"""A worker's real log server, a moto S3 server, Airflow's own reader, and sources that misbehave."""

import logging
import os
import threading
import time
import uuid
from datetime import timedelta

import pytest

from airflow_meta_plugin.sources.logs.tails import Reach, Store
from tests.logs.conftest import failed, said
from tests.support.asking import viewer
from tests.support.environment import AIRFLOW_3
from tests.support.log_stores import BUCKET, log_server, s3_connection, s3_server, s3_settings
from tests.support.processes import free_port, wait_for
from tests.support.task_logs import default_path, recorded_logs, write_log

SECRET_KEY = f"AIRFLOW__{'API' if AIRFLOW_3 else 'WEBSERVER'}__SECRET_KEY"
KEY = "k" * 64
HOST = "127.0.0.1"


def long_log():
    return recorded_logs()["in_library"] * 50 + recorded_logs()["chained"]


def wait_for_the_threads():
    """Those that a request gave up on."""
    wait_for(lambda: all(each.name != "diagnostics-source" for each in threading.enumerate()), "the threads to end")


@pytest.fixture(autouse=True)
def settings(monkeypatch):
    """The workers' port is one that nothing listens on, until a test gives its own."""
    monkeypatch.setenv(SECRET_KEY, KEY)
    monkeypatch.setenv("AIRFLOW__META_PLUGIN__ASK_WORKERS", "1")
    monkeypatch.setenv("AIRFLOW__META_PLUGIN__LOG_WAIT_SECONDS", "60")
    monkeypatch.setenv("AIRFLOW__LOGGING__WORKER_LOG_SERVER_PORT", str(free_port()))


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("worker") / "logs"
    folder.mkdir()
    with log_server(folder, {**os.environ, SECRET_KEY: KEY}) as port:
        yield folder, port


@pytest.fixture
def on_worker(served, monkeypatch):
    """Puts a log on the worker, and gives its try and its file."""
    monkeypatch.setenv("AIRFLOW__LOGGING__WORKER_LOG_SERVER_PORT", str(served[1]))

    def put(log, **fields):
        wanted = failed(uuid.uuid4().hex, host=HOST, **fields)
        return wanted, write_log(wanted, log, served[0])

    return put


@pytest.fixture
def odd_worker(scripted_server, monkeypatch):
    def start(answer=None):
        server = scripted_server(answer)
        monkeypatch.setenv("AIRFLOW__LOGGING__WORKER_LOG_SERVER_PORT", str(server.port))
        return server

    return start


def test_a_worker_gives_short_and_long_logs(read, on_worker):
    short, _ = on_worker("secret", run_id="scheduled__2024-01-01T00:00:00+00:00 é%41")
    long, _ = on_worker(long_log())
    empty, _ = on_worker(b"")
    readings = read(short, long, empty, failed("absent", host=HOST))
    assert [said(each) for each in readings] == ["WarehouseDown", "RuntimeError", "missing", "missing"]
    assert readings[0].store is Store.WORKER


def test_a_worker_with_another_key_is_unavailable(read, on_worker, monkeypatch):
    monkeypatch.setenv(SECRET_KEY, "x" * 64)
    reading = read(on_worker("chained")[0])
    assert (said(reading), reading.store) == ("unavailable", Store.WORKER)


def test_a_workers_log_from_before_the_try_is_not_its_log(read, on_worker):
    wanted, file = on_worker("chained")
    os.utime(file, (time.time() - 86400,) * 2)
    assert said(read(wanted)) == "missing"


def test_a_list_that_must_not_wait_uses_what_was_fetched_before(read, on_worker):
    wanted, _ = on_worker("chained")
    assert said(read(wanted, reach=Reach.LOCAL)) == "not_read"
    assert said(read(wanted)) == "RuntimeError"
    assert said(read(wanted, reach=Reach.LOCAL)) == "RuntimeError"
    assert said(read(wanted, reach=Reach.LOCAL, who=viewer(["other"]))) == "not_permitted"


def test_only_the_log_of_a_try_that_has_just_ended_is_soon_fetched_again(read, on_worker, later):
    (old, old_file), (new, new_file) = on_worker("chained"), on_worker("chained", ago=timedelta(0))
    read(old, new)
    for file in (old_file, new_file):
        file.write_bytes(recorded_logs()["secret"])
    later(11)
    assert said(read(new, reach=Reach.LOCAL)) == "RuntimeError"
    assert [said(each) for each in read(old, new)] == ["RuntimeError", "WarehouseDown"]


def test_no_worker_is_asked_for_the_overview_a_given_time_or_without_permission(read, odd_worker, monkeypatch):
    server, wanted = odd_worker(b"HTTP/1.0 404 No\r\n\r\n"), failed(host=HOST)
    assert said(read(wanted, reach=Reach.LOCAL)) == "not_read"
    assert said(read(wanted, reach=Reach.ANY_STORE, now_is_given=True)) == "not_read"
    assert said(read(wanted, who=viewer([]))) == "not_permitted"
    monkeypatch.setenv("AIRFLOW__META_PLUGIN__ASK_WORKERS", "0")
    assert said(read(wanted)) == "not_read"
    assert server.requests == []


def test_a_silent_worker_is_asked_once_and_holds_up_no_other_log(read, odd_worker, monkeypatch):
    monkeypatch.setenv("AIRFLOW__META_PLUGIN__LOG_WAIT_SECONDS", "1")
    server = odd_worker()
    write_log(here := failed("here"), "chained")
    *silent, local = read(*(failed(f"t{n}", host=HOST) for n in range(50)), here)
    assert ({said(each) for each in silent}, said(local), len(server.requests)) == ({"unavailable"}, "RuntimeError", 1)
    wait_for_the_threads()
    assert (said(read(failed(host=HOST))), len(server.requests)) == ("unavailable", 1)


@pytest.mark.parametrize(
    "shape", ["127.0.0.1:{port}/x#", "user@127.0.0.1", "127.0.0.1\r\nX: y", "127.0.0.1/", "::1%lo"]
)
def test_a_host_name_is_only_a_host_name(read, odd_worker, shape):
    server = odd_worker(b"HTTP/1.0 404 No\r\n\r\n")
    assert said(read(failed(host=shape.format(port=server.port)))) == "unavailable"
    assert server.requests == []


def test_a_redirect_and_a_proxy_are_not_followed(read, odd_worker, scripted_server, monkeypatch):
    other = scripted_server(b"HTTP/1.0 404 No\r\n\r\n")
    monkeypatch.setenv("http_proxy", f"http://{HOST}:{other.port}")
    server = odd_worker(f"HTTP/1.0 302 Found\r\nLocation: http://{HOST}:{other.port}/\r\n\r\n".encode())
    assert said(read(failed(host=HOST))) == "unavailable"
    assert (len(server.requests), other.requests) == (1, [])


@pytest.mark.parametrize(
    "head",
    [
        b"not HTTP",
        b"HTTP/1.0 500 Oops",
        b"HTTP/1.0 200 OK\r\nContent-Length: 60000",
        b"HTTP/1.0 206 Part\r\nContent-Range: bytes 0-99/5000",
        b"HTTP/1.0 200 OK\r\n\r\n" + b"ignores the range\n" * 9999,
    ],
    ids=["garbage", "error", "breaks_off", "not_the_end", "whole_log"],
)
def test_an_answer_that_is_not_the_end_of_the_log_is_not_used(read, odd_worker, head):
    odd_worker(head + b"\r\n\r\n" + recorded_logs()["chained"])
    assert said(read(failed(host=HOST))) == "unavailable"


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3") / "moto.log", dict(os.environ)) as client:
        yield client


@pytest.fixture
def use_s3(stage, monkeypatch):
    """Through a connection in the database. Gives the prefix of the keys."""

    def use(url):
        prefix = uuid.uuid4().hex
        stage.connection("task_logs", **s3_connection(url))
        for name, value in {**s3_settings(f"{prefix}/"), "_AIRFLOW_PROCESS_CONTEXT": "server"}.items():
            monkeypatch.setenv(name, value)
        return prefix

    return use


@pytest.fixture
def on_s3(s3, use_s3):
    prefix = use_s3(s3.meta.endpoint_url)

    def put(log, **fields):
        wanted = failed(uuid.uuid4().hex, **fields)
        s3.put_object(Bucket=BUCKET, Key=f"{prefix}/{default_path(wanted)}", Body=recorded_logs().get(log, log))
        return wanted

    return put


def test_s3_gives_short_and_long_logs(read, on_s3):
    tries = [on_s3("secret", run_id="manual__2024-01-01T00:00:00+00:00"), on_s3(long_log()), on_s3(b""), failed()]
    # What Airflow leaves in the log folder after an upload.
    write_log(tries[0], b"")
    assert {said(each) for each in read(*tries, reach=Reach.LOCAL)} == {"not_read"}
    readings = read(*tries, now_is_given=True)
    assert [said(each) for each in readings] == ["WarehouseDown", "RuntimeError", "missing", "missing"]
    assert readings[0].store is Store.S3


def test_a_log_that_was_never_uploaded_comes_from_its_worker(read, on_s3, on_worker):
    assert read(on_worker("chained")[0]).store is Store.WORKER


def test_a_log_that_s3_lacks_is_not_missing_while_its_worker_is_down(read, on_s3):
    assert said(read(failed(host=HOST))) == "unavailable"


def test_a_silent_s3_is_not_asked_for_each_log(read, use_s3, scripted_server, monkeypatch):
    monkeypatch.setenv("AIRFLOW__META_PLUGIN__LOG_WAIT_SECONDS", "1")
    server = scripted_server()
    use_s3(f"http://{HOST}:{server.port}")
    assert {(said(each), each.store) for each in read(*(failed(f"t{n}") for n in range(50)))} == {
        ("unavailable", Store.S3)
    }
    wait_for(lambda: server.requests, "a request")
    wait_for_the_threads()
    assert len(server.requests) <= 4


@pytest.fixture
def other_store(tmp_path, monkeypatch):
    """Airflow's own handler, reading from a folder that the plugin does not know."""
    from airflow.utils.log.file_task_handler import FileTaskHandler

    handler = FileTaskHandler(str(tmp_path / "elsewhere"))
    handler.name = "task"
    monkeypatch.setattr(logging.getLogger("airflow.task"), "handlers", [handler])
    monkeypatch.setenv("AIRFLOW__LOGGING__REMOTE_LOGGING", "True")
    monkeypatch.setenv("AIRFLOW__LOGGING__REMOTE_BASE_LOG_FOLDER", "gs://logs")
    return tmp_path / "elsewhere"


def test_another_store_is_read_only_for_the_one_task_that_was_asked_about(read, other_store, stage):
    stage.update("log_template", {}, filename="{{ 1 / 0 }}")
    tries = [failed(try_number=2), failed(), failed("other")]
    for each, log in zip(tries, ("secret", "chained", "chained")):
        write_log(each, log, other_store)
    assert {said(each) for each in read(*tries)} == {"not_read"}
    readings = read(*tries, reach=Reach.ANY_STORE)
    assert [said(each) for each in readings] == ["WarehouseDown", "RuntimeError", "not_read"]
    assert readings[0].store is Store.AIRFLOW_READER


def test_airflows_reader_asks_no_worker_and_its_remarks_are_no_log(read, other_store, odd_worker, stage):
    server = odd_worker(b"HTTP/1.0 404 No\r\n\r\n")
    assert said(read(failed(), reach=Reach.ANY_STORE)) == "unavailable"
    assert said(read(failed(host=HOST), reach=Reach.ANY_STORE, now_is_given=True)) == "not_read"
    assert server.requests == []
