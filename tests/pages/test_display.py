import contextlib
import os
import pty
import re
import subprocess

import pytest

from tests.support.environment import BIN


def language(response):
    return re.search(r'class="diag" lang="([^"]+)"', response.body)[1]


@pytest.mark.parametrize(
    ("accepted", "shown"),
    [("zh-CN,zh;q=0.9,en;q=0.8", "zh-CN"), ("en-GB,zh;q=0.5", "en"), ("fr, zh", "zh-CN"), ("fr", "en")],
)
def test_the_language_follows_the_browser(ask, accepted, shown):
    assert language(ask.get("triage", browser={"accept_language": accepted})) == shown


def test_the_switch_wins_over_the_browser_and_is_remembered(ask):
    switched = ask.get("triage", lang=" ZH_cn ", browser={"accept_language": "en"})
    name, value = switched.headers["Set-Cookie"].split(";")[0].split("=")
    assert language(switched) == language(ask.get("triage", browser={"cookies": {name: value}})) == "zh-CN"
    assert ask.error("triage", lang="klingon") == (400, "`lang` must be one of `en`, `zh-CN`.")
    assert ask.command("triage", "--lang", "klingon").status == 2


def test_refreshing_is_optional_and_never_frantic(ask):
    assert "Refresh" not in ask.get("").headers
    assert ask.get("", refresh=30).headers["Refresh"] == "30"
    assert ask.error("", refresh=1)[0] == 400


def in_a_terminal(**env):
    ours, theirs = pty.openpty()
    env = {**os.environ, "TERM": "xterm", "COLUMNS": "200", **env}
    process = subprocess.Popen([BIN / "airflow-meta", "query", "pools"], stdout=theirs, stderr=theirs, env=env)
    os.close(theirs)
    chunks = []
    with open(ours, "rb", buffering=0) as screen, contextlib.suppress(OSError):
        chunks.extend(iter(lambda: screen.read(4096), b""))
    assert process.wait() == 0
    return b"".join(chunks).decode()


def test_a_terminal_gets_colour_and_progress_unless_it_says_no_color(ask):
    colour = re.compile(r"\x1b\[(\d;)?3\dm")
    shown = in_a_terminal()
    assert "default_pool" in shown and "Reading the metadata database" in shown and colour.search(shown)
    assert not colour.search(in_a_terminal(NO_COLOR="1"))
    piped = ask.command("query", "pools")
    assert "\x1b" not in piped.out and piped.err == ""
