"""`nox -s fuzz`. Starts from the recorded logs; the arguments are libFuzzer's."""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["airflow_meta_plugin"]):
    from tests.logs.rules import checked_ending
    from tests.support.task_logs import VERSIONS, recorded_logs


def one_input(data):
    checked_ending(data, cut=len(data) % 2 == 0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as corpus:
        for version in VERSIONS:
            for task_id, log in recorded_logs(version).items():
                Path(corpus, f"{version}-{task_id}").write_bytes(log)
        atheris.Setup([*sys.argv, "-timeout=5", "-max_len=65536", corpus], one_input)
        atheris.Fuzz()
