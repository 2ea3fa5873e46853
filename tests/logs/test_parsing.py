"""Real logs of each Airflow version, whole and damaged."""

import json
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_meta_plugin.diagnose.failed.logs.output import telling_lines
from tests.logs.expected import assert_ending, expected_endings
from tests.logs.rules import checked_ending
from tests.support.task_logs import DAG_FILE, VERSIONS, recorded_logs, recording

pytestmark = pytest.mark.once

CASES = [(version, task_id) for version in VERSIONS for task_id in expected_endings(version)]
TEXT_VERSIONS = VERSIONS[:2]
any_case = st.sampled_from(CASES)
every_version = pytest.mark.parametrize("version", VERSIONS)


def verdict(data, cut=False):
    return replace(checked_ending(data, cut), excerpt=())


def with_message(version, message):
    """The log of `gives_up`, had it raised with this message."""
    written = json.dumps(message)[1:-1] if version.startswith("3") else message
    # Not in the traceback's line of source code.
    return re.sub(
        rb'the file is for another day(?!"\))', lambda _: written.encode(), recorded_logs(version)["gives_up"]
    )


@pytest.mark.parametrize("version, task_id", CASES)
def test_a_recorded_log(version, task_id):
    expected = expected_endings(version, tuple(recording(version)["python"]))[task_id]
    assert_ending(checked_ending(recorded_logs(version)[task_id]), expected, DAG_FILE, recording(version)["source"])


@every_version
def test_the_recordings_name_no_folder_of_the_machine_that_made_them(version):
    files = re.findall(rb'(?:File \\?|"filename":)"(/\w+/\w+)', b"".join(recorded_logs(version).values()))
    assert set(files) == {b"/opt/airflow", b"/opt/venv", b"/opt/project", b"/usr/local"}


@pytest.mark.parametrize("version, task_id", CASES)
def test_a_log_that_is_cut_off_at_either_end_gives_no_other_error(version, task_id):
    log = recorded_logs(version)[task_id]
    whole = verdict(log)
    places = [end.start() + shift for end in re.finditer(b"\n", log) for shift in (-12, -1, 1)]
    for ending in (*(checked_ending(log[:at]) for at in places), *(checked_ending(log[at:], True) for at in places)):
        assert "hunter" not in repr(ending)
        # Without the line that tells why it was stopped, the signal that stopped it is still true.
        if ending.kind.value != "unknown" and task_id not in ("marked_failed", "terminated"):
            assert (ending.kind, ending.signal, ending.exit_code) == (whole.kind, whole.signal, whole.exit_code)
            assert not (ending.error and whole.error) or (ending.error.type, ending.error.message) == (
                whole.error.type,
                whole.error.message,
            )


@given(any_case, st.data())
def test_only_the_latest_start_in_a_log_counts(case, data):
    logs = recorded_logs(case[0])
    earlier, log = logs[data.draw(st.sampled_from(sorted(logs)))], logs[case[1]]
    assert verdict(earlier + log) == verdict(log)
    assert verdict(earlier + logs["chained"].partition(b"Task failed")[0]).kind.value == "unknown"


@every_version
def test_a_printed_traceback_is_not_the_error_of_a_task_that_vanished(version):
    log = recorded_logs(version)["printed_then_raised"].partition(b"Task failed with")[0]
    assert b"LookupError" in log
    assert (checked_ending(log).kind.value, checked_ending(log).error) == ("unknown", None)


@every_version
def test_the_task_logging_airflows_words_is_not_airflow_saying_them(version):
    log = recorded_logs(version)["printed_then_killed"]
    assert verdict(log.replace(b"Trying another way", b"Task failed with exception")) == verdict(log)


@every_version
@pytest.mark.parametrize("task_id", ["marked_failed", "printed_then_killed"])
def test_being_ended_during_a_callback_does_not_hide_the_error(version, task_id):
    logs = recorded_logs(version)
    ended = re.search(rb".*(externally set|Server indicated|return code|terminated by signal)(?s:.*)", logs[task_id])[0]
    failed = re.sub(rb".*Task exited with return code(?s:.*)", b"", logs["callback_fails"])
    assert verdict(failed + ended) == verdict(logs["callback_fails"])


@every_version
def test_a_message_that_quotes_another_traceback_stays_a_message(version):
    quoted = (
        'Traceback (most recent call last):\n  File "/job.py", line 1, in f\nKeyError: 1\n\n'
        "During handling of the above exception, another exception occurred:\n\n"
        'Traceback (most recent call last):\n  File "/job.py", line 3, in f\nOSError: remote'
    )
    error = checked_ending(with_message(version, f"the job said:\n{quoted}")).error
    assert (error.type, error.message, error.file) == ("AirflowFailException", f"the job said:\n{quoted}", DAG_FILE)


@every_version
def test_escapes_and_invalid_bytes_are_harmless(version):
    log = with_message(version, "a\x1b]0;title\x07\x1b[2Jb\u202e\x00BYTES<script>").replace(b"BYTES", b"\xff")
    assert checked_ending(log).error.message == "ab\ufffd<script>"


@every_version
def test_a_50_mb_line(version):
    line = b"x" * 50_000_000
    before = line + b"\n" + recorded_logs(version)["chained"]
    assert verdict(before[-65536:], cut=True) == verdict(recorded_logs(version)["chained"])
    inside = recorded_logs(version)["gives_up"].replace(b"another day", line)
    assert checked_ending(inside[-65536:], cut=True).error is None


@every_version
@given(padding=st.integers(200, 1020))
def test_no_limit_leaves_half_a_secret(version, padding):
    ending = checked_ending(with_message(version, "." * padding + " mysql://me:ZZZZZZZZ@db password='ZZ ZZZZZZ'"))
    assert ending.error.type == "AirflowFailException"
    assert "ZZ" not in repr(ending)


@every_version
def test_a_commands_output_is_masked(version):
    log = recorded_logs(version)["exit_code"].replace(b"does not exist", b"is not in redis://:hunter2@cache")
    ending = checked_ending(log)
    assert ending.output == ('ERROR: relation "orders" is not in redis://***@cache',)
    assert "hunter2" not in repr(ending)


@pytest.mark.parametrize("version", TEXT_VERSIONS)
def test_another_log_format(version):
    log = recorded_logs(version)["chained"]
    other = re.sub(rb"(?m)^\[([^]]+)\] \{\S+\} (\w+) - ", rb"\1 | worker-1 | \2 | ", log)
    assert other != log
    assert verdict(other) == verdict(log)


@pytest.mark.parametrize(
    "lines, telling",
    [
        (["Traceback (most recent call last):", '  File "errors.py"', "    raise OSError", "OSError: x", "bye"], [3]),
        (["fatal: no branch", "PASS=3 ERROR=0", "finished without errors"], [0]),
        (["one", "two", "three", "four"], [1, 2, 3]),
    ],
)
def test_the_telling_lines(lines, telling):
    assert telling_lines(lines) == [lines[each] for each in telling]


@given(any_case, st.lists(st.tuples(st.floats(0, 1), st.integers(0, 200), st.binary(max_size=20)), max_size=8))
def test_any_damage_gives_a_bounded_and_clean_answer(case, damages):
    log = recorded_logs(case[0])[case[1]]
    for share, removed, inserted in damages:
        at = int(share * len(log))
        log = log[:at] + inserted + log[at + removed :]
    assert checked_ending(log).size() < 30_000


KEYS = st.sampled_from(["exc_type", "exc_value", "frames", "filename", "lineno", "exceptions", "syntax_error"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["E", "/a.py", "\ud800", ""]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner),
)


@given(
    st.sampled_from(["Task failed with exception", "Task exited", "Process terminated by signal", "Task killed!"]), JSON
)
def test_any_json_gives_a_bounded_and_clean_answer(event, value):
    fields = dict.fromkeys(("error_detail", "signal", "detail"), value)
    assert checked_ending(json.dumps({"event": event, **fields}).encode() + b"\n").size() < 30_000


def test_a_files_name_is_no_complaint():
    lines = ["ERROR: relation x does not exist", "cleanup: removing /tmp/errors.log"]
    assert telling_lines(lines) == lines[:1]
