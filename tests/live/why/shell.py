"""Runs the commands that a fix prints, without holding up the other scenarios."""

import json
import shlex
import subprocess

from tests.support.processes import run_checked

# One process for them all, since importing Airflow takes longer than any of the commands.
IN_ONE_PROCESS = """
import json, pathlib, sys, traceback
from airflow.cli.cli_parser import get_parser

file = pathlib.Path(sys.argv[1])
errors = {}
for script, lines in json.loads(file.read_text()).items():
    try:
        for words in lines:
            if words[:2] == ["python", "-c"]:
                sys.argv = ["-c", *words[3:]]
                exec(words[2], {})
            else:
                assert words[0] == "airflow"
                arguments = get_parser().parse_args(words[1:])
                arguments.func(arguments)
        errors[script] = None
    except (Exception, SystemExit):
        errors[script] = traceback.format_exc()
file.write_text(json.dumps(errors))
"""
_AT_ONCE = 3


class Shell:
    """With `is_real`, bash reads each script as if it were pasted. Nobody answers a prompt."""

    def __init__(self, airflow, is_real):
        self._airflow, self._is_real = airflow, is_real
        self._typed, self._running = [], {}
        # For each script that has ended: what went wrong, or None.
        self.errors = {}

    def type(self, script):
        self.errors.pop(script, None)
        self._typed.append(script)

    def work(self):
        if self._is_real:
            self._in_bash()
        elif self._typed:
            file = self._airflow.home / "commands.json"
            file.write_text(json.dumps({each: list(map(shlex.split, each.splitlines())) for each in self._typed}))
            self._typed = []
            run_checked(["python", "-c", IN_ONE_PROCESS, file], env=self._airflow.env, timeout=300)
            self.errors.update(json.loads(file.read_text()))

    def _in_bash(self):
        for script, (process, log) in list(self._running.items()):
            if process.poll() is not None:
                self.errors[script] = log.read_text() or "No output" if process.returncode else None
                del self._running[script]
        while self._typed and len(self._running) < _AT_ONCE:
            script = self._typed.pop(0)
            log = self._airflow.home / f"script{abs(hash(script))}.txt"
            with log.open("w") as output:
                process = subprocess.Popen(
                    ["bash", "-e"], stdin=subprocess.PIPE, stdout=output, stderr=output, env=self._airflow.env
                )
            process.stdin.write(f"{script}\n".encode())
            process.stdin.close()
            self._running[script] = process, log
