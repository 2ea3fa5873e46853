"""The log folder, the permission and the cache."""

import os
import socket
import time
from datetime import datetime, timedelta, timezone

import pytest

from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.sources.cache import BoundedCache
from airflow_meta_plugin.sources.logs.tails import Reach, Store
from tests.logs.conftest import failed, said
from tests.support.asking import viewer
from tests.support.task_logs import recorded_logs, write_log


def test_each_try_and_map_index_has_its_own_log(read):
    tries = [
        failed(),
        failed(try_number=2),
        failed(map_index=0),
        failed(run_id="manual__2024-01-01T00:00:00+00:00 é/x"),
    ]
    for each, log in zip(tries, ("chained", "in_library", "secret", "gives_up")):
        write_log(each, log)
    readings = read(*tries, failed(try_number=3))
    assert [said(each) for each in readings] == [
        *("RuntimeError", "JSONDecodeError", "WarehouseDown", "AirflowFailException", "missing")
    ]
    assert readings[0].store is Store.LOCAL


def test_only_the_end_of_a_huge_log_is_read(read):
    with write_log(wanted := failed(), b"").open("wb") as file:
        # A hole, which takes no disk and would not fit in memory.
        file.seek(2**40)
        file.write(b"\n" + recorded_logs()["chained"])
    assert said(read(wanted)) == "RuntimeError"


@pytest.mark.parametrize(
    "template",
    [
        "{{ ti.dag_id }}/{{ ti.task_id }}/{{ ts }}/{{ try_number }}.log",
        "{dag_id}/{task_id}/{logical_date}/{try_number}.log",
    ],
)
def test_the_configured_template_is_used(read, log_folder, monkeypatch, template):
    monkeypatch.setenv("AIRFLOW__LOGGING__LOG_FILENAME_TEMPLATE", template)
    file = log_folder / "etl/load/2024-01-02T00:00:00+00:00/1.log"
    file.parent.mkdir(parents=True)
    file.write_bytes(recorded_logs()["chained"])
    assert said(read(failed(logical_date=datetime(2024, 1, 2, tzinfo=timezone.utc)))) == "RuntimeError"


def test_a_template_that_needs_the_dag_does_not_make_logs_missing(read, monkeypatch):
    monkeypatch.setenv("AIRFLOW__LOGGING__LOG_FILENAME_TEMPLATE", "{{ ti.task.owner }}/{{ try_number }}.log")
    assert said(read(failed())) == "unavailable"


def test_a_run_id_is_not_a_template(read):
    write_log(wanted := failed(run_id="{{ 7*7 }} {dag_id}"), "chained")
    assert said(read(wanted)) == "RuntimeError"


@pytest.mark.parametrize("run_id", ["x/../../dag_id=theirs/run_id=first", "x/../../../outside", "x\0", "x" * 5000])
def test_a_run_id_leads_to_no_other_log(read, log_folder, run_id):
    write_log(failed(dag_id="theirs"), "secret")
    (log_folder / "dag_id=etl/run_id=x").mkdir(parents=True)
    (outside := log_folder.parent / "outside/task_id=load").mkdir(parents=True)
    (outside / "attempt=1.log").write_bytes(recorded_logs()["secret"])
    assert said(read(failed(run_id=run_id))) == "unavailable"


@pytest.mark.parametrize("levels_up", range(4))
def test_no_link_below_the_log_folder_is_followed(read, levels_up):
    target, link = write_log(failed(dag_id="theirs"), "secret"), write_log(wanted := failed(), "chained")
    assert said(read(wanted)) == "RuntimeError"
    for _ in range(levels_up):
        target, link = target.parent, link.parent
    link.rename(link.with_name("moved"))
    link.symlink_to(target)
    assert said(read(wanted)) == "unavailable"


def test_the_log_folder_itself_may_be_a_link(read, log_folder, monkeypatch):
    write_log(wanted := failed(), "chained")
    (link := log_folder.with_name("link")).symlink_to(log_folder)
    monkeypatch.setenv("AIRFLOW__LOGGING__BASE_LOG_FOLDER", str(link))
    assert said(read(wanted)) == "RuntimeError"


def test_a_named_pipe_is_not_waited_for(read):
    (file := write_log(wanted := failed(), b"")).unlink()
    os.mkfifo(file)
    assert said(read(wanted)) == "unavailable"


def test_a_log_is_missing_only_if_no_other_machine_can_have_it(read):
    here, elsewhere = failed(host=socket.gethostname()), failed(host="worker-1")
    assert [said(each) for each in read(here, elsewhere, reach=Reach.LOCAL)] == ["missing", "not_read"]


def test_the_permission_is_checked_for_each_dag_also_when_the_log_is_cached(read):
    mine, theirs = failed(dag_id="mine"), failed(dag_id="theirs")
    for each in (mine, theirs):
        write_log(each, "chained")

    def seen_by(who):
        return [said(each) for each in read(mine, theirs, who=who)]

    assert seen_by(viewer()) == ["RuntimeError", "RuntimeError"]
    assert seen_by(viewer(["mine"])) == ["RuntimeError", "not_permitted"]
    assert seen_by(viewer(without=[Resource.TASK_LOGS])) == ["not_permitted"] * 2
    assert seen_by(viewer(without=[Resource.TASKS])) == ["not_permitted"] * 2


def test_a_log_is_parsed_again_only_when_it_changes(read):
    whole = recorded_logs()["chained"]
    file = write_log(wanted := failed(), whole[: whole.index(b"Task failed")])
    assert read(wanted).content.kind.value == "unknown"
    file.write_bytes(whole)
    assert said(read(wanted)) == "RuntimeError"
    assert read(wanted) is read(wanted)
    file.unlink()
    assert said(read(wanted)) == "missing"


def test_a_try_does_not_get_the_log_of_an_earlier_one_with_its_number(read):
    file = write_log(deleted := failed(ago=timedelta(days=1)), "chained")
    os.utime(file, (deleted.end.timestamp(),) * 2)
    assert said(read(deleted)) == "RuntimeError"
    again = failed()
    assert said(read(again)) == "missing"
    file.write_bytes(recorded_logs()["chained"] + recorded_logs()["printed_then_killed"])
    assert read(again).content.signal == "SIGKILL"


def test_nothing_more_is_read_after_the_deadline(read):
    write_log(wanted := failed(), "chained")
    assert said(read(wanted, deadline=time.monotonic())) == "not_read"


def test_airflows_setting_adds_sensitive_names(read, monkeypatch):
    write_log(wanted := failed(), recorded_logs()["secret"].replace(b"api_key=", b"door_pin="))
    assert "hunter3" in read(wanted).content.error.message
    monkeypatch.setenv("AIRFLOW__CORE__SENSITIVE_VAR_CONN_NAMES", "other, PIN")
    assert "hunter3" not in repr(read(wanted))


def test_the_cache_drops_its_oldest_entries():
    cache = BoundedCache(100)
    for key in "aabcd":
        cache.put(key, key.upper(), 30)
    assert [cache.get(key) for key in "abcd"] == [None, "B", "C", "D"]
