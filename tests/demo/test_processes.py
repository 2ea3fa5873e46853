import os
import signal
import sys
from contextlib import closing

import psutil
import pytest

from airflow_meta_plugin.demo import processes
from airflow_meta_plugin.demo.errors import DemoFailed, Interrupted
from airflow_meta_plugin.demo.home import demo_home
from airflow_meta_plugin.demo.processes import Supervisor, stop_signals

pytestmark = pytest.mark.once

# Ignores SIGTERM, and leaves an orphan in a group of its own and a child in a session of its own.
STUBBORN = """
import os, pathlib, signal, time

def stay(name):
    pathlib.Path(f"{name}-{os.getpid()}.pid").touch()
    time.sleep(120)
    os._exit(0)

signal.signal(signal.SIGTERM, signal.SIG_IGN)
if not os.fork():
    os.setpgid(0, 0)
    os._exit(0) if os.fork() else stay("orphan")
if not os.fork():
    os.setsid()
    stay("child")
stay("parent")
"""


@pytest.fixture
def supervisor(tmp_path):
    with stop_signals() as signals, demo_home(str(tmp_path)) as home, closing(Supervisor(home, signals)) as supervisor:
        yield supervisor


def python(code):
    return [sys.executable, "-c", code]


def test_a_component_that_dies_is_named_with_the_end_of_its_log(supervisor):
    supervisor.start("scheduler", python("print(*range(1000), sep='\\n'); raise SystemExit('disk full')"))
    with pytest.raises(DemoFailed) as failure:
        supervisor.wait_for("webserver", lambda: False)
    lines = str(failure.value).splitlines()
    assert lines[0] == "The scheduler stopped with exit status 1. The end of its log:"
    assert [line.strip() for line in lines[-2:]] == ["999", "disk full"]
    assert len(lines) == 1 + processes.TAIL_LINES


def test_a_component_must_not_end_even_with_success(supervisor):
    supervisor.run("set-up", python("pass"))
    supervisor.start("triggerer", python("pass"))
    with pytest.raises(DemoFailed, match="The triggerer stopped with exit status 0"):
        supervisor.wait_for("webserver", lambda: False)


def test_a_failed_set_up_stops_the_demo(supervisor):
    with pytest.raises(DemoFailed, match="The set-up stopped with exit status 3"):
        supervisor.run("set-up", python("raise SystemExit(3)"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_interrupts_the_set_up(supervisor, number):
    os.kill(os.getpid(), number)
    with pytest.raises(Interrupted):
        supervisor.run("set-up", python("import time; time.sleep(120)"))


def test_closing_ends_stubborn_children_and_their_orphans(supervisor, tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "GRACE_SECONDS", 0.1)
    supervisor.start("scheduler", python(STUBBORN))
    supervisor.wait_for("scheduler", lambda: len(list(tmp_path.glob("*.pid"))) == 3)
    family = [psutil.Process(int(path.stem.split("-")[1])) for path in tmp_path.glob("*.pid")]
    supervisor.close()
    assert [process for process in family if process.is_running() and process.status() != psutil.STATUS_ZOMBIE] == []
