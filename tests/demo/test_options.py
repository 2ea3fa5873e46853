"""What the demo refuses, before it starts anything."""

import argparse
import socket
import subprocess
import sys

import pytest

from airflow_meta_plugin import demo
from airflow_meta_plugin.demo import installation, port
from airflow_meta_plugin.demo.home import demo_home
from tests.support.processes import free_port


def parse(*words):
    parser = argparse.ArgumentParser()
    demo.add_arguments(parser)
    return parser.parse_args(words)


@pytest.fixture
def refusal(capsys):
    def run(*words):
        assert demo.run(parse("--port", str(free_port()), *words)) == 2
        return capsys.readouterr().err

    return run


@pytest.mark.parametrize("text", ["", "http", "0", "-1", "65536", "80.5", "²"])
def test_an_invalid_port_is_named(text, capsys):
    with pytest.raises(SystemExit) as stop:
        parse(f"--port={text}")
    assert stop.value.code == 2
    assert f"{text!r} is not a port" in capsys.readouterr().err


def test_spaces_around_a_port_are_ignored():
    assert parse("--port", " 9090 ").port == 9090


def test_a_taken_port_is_refused_before_the_folder_is_made(refusal, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        taken = other.getsockname()[1]
        assert f"Port {taken} is already in use" in refusal("--port", str(taken), "--home", str(tmp_path / "home"))
    assert list(tmp_path.iterdir()) == []


def test_without_the_option_the_next_free_port_is_used(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as other:
        free = free_port()
        monkeypatch.setattr(port, "DEFAULT_PORTS", [other.getsockname()[1], free])
        with port.reserve_port(None) as reserved:
            assert reserved.getsockname() == ("127.0.0.1", free)


def test_somebody_elses_folder_is_refused_and_left_alone(refusal, tmp_path):
    (tmp_path / "airflow.db").write_text("production")
    tmp_path.chmod(0o755)
    assert "holds files that the demo did not make" in refusal("--home", str(tmp_path))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"airflow.db": "production"}
    assert tmp_path.stat().st_mode & 0o777 == 0o755


@pytest.mark.parametrize(("name", "message"), [("file", "is not a folder"), ("file/below", "cannot keep its files")])
def test_a_file_is_no_home(refusal, tmp_path, name, message):
    (tmp_path / "file").touch()
    assert message in refusal("--home", str(tmp_path / name))


def test_a_blank_home_is_not_taken_for_the_current_folder(refusal):
    assert "--home is empty" in refusal("--home", " ")


@pytest.mark.parametrize("character", "$%?:\n")
def test_a_path_that_airflow_would_misread_is_refused(refusal, tmp_path, character):
    assert f"misread the {character!r}" in refusal("--home", f"{tmp_path}/a{character}b")
    assert list(tmp_path.iterdir()) == []


def test_a_running_demos_folder_is_refused(refusal, tmp_path):
    with demo_home(str(tmp_path)):
        (tmp_path / "airflow.db").touch()
        assert "Another demo is running" in refusal("--home", str(tmp_path))
        assert (tmp_path / "airflow.db").exists()


@pytest.mark.parametrize("version", ["2.3.3", "3.0.6", "3.1.0"])
def test_an_unsupported_airflow_is_named(refusal, monkeypatch, version):
    monkeypatch.setattr(installation.metadata, "version", lambda distribution: version)
    assert f"This is {version}." in refusal()


def test_the_demos_own_process_imports_no_airflow():
    code = "import sys, airflow_meta_plugin.demo.command; sys.exit('airflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
