"""What a person on call can do: look, ask why, and act through Airflow's API, its commands and the DAG files."""

import contextlib
import json
import re
import shlex
from datetime import datetime, timezone
from typing import NamedTuple

from tests.support.environment import AIRFLOW_3

DATES = {"first": datetime(2024, 1, 1, tzinfo=timezone.utc), "second": datetime(2024, 1, 2, tzinfo=timezone.utc)}
LIVE = ("queued", "running")

# One process for them all, since importing Airflow takes longer than any of the commands.
RUN_COMMANDS = """
import io, json, pathlib, sys, traceback
from airflow.cli.cli_parser import get_parser

file = pathlib.Path({file!r})
errors = {{}}
for command, words in json.loads(file.read_text()).items():
    sys.stdin = io.StringIO("y\\n")
    try:
        arguments = get_parser().parse_args(words[1:])
        arguments.func(arguments)
        errors[command] = None
    except (Exception, SystemExit):
        errors[command] = traceback.format_exc()
file.write_text(json.dumps(errors))
"""


class Subject(NamedTuple):
    dag_id: str
    run_id: str = None
    task_id: str = None
    map_index: int = None

    def run(self, run_id="first"):
        return Subject(self.dag_id, run_id)

    def task(self, task_id="task", map_index=-1):
        return Subject(self.dag_id, self.run_id, task_id, map_index)

    @property
    def ids(self):
        return {name: value for name, value in self._asdict().items() if value is not None}

    @property
    def ref(self):
        return {"kind": "task" if self.task_id else "run" if self.run_id else "dag", **self.ids}


def dag(name):
    return Subject(f"why_{name}")


def named(kind, name):
    return {"kind": kind, "name": name}


def iso(time):
    return time.astimezone(timezone.utc).isoformat()


def command_in(fix, start):
    """The first command of a fix that starts with these words."""
    commands = [code for code in (fix or "").split("`")[1::2] if code.startswith(f"airflow {start}")]
    assert commands, f"No `airflow {start}` in the fix: {fix}"
    return commands[0]


def assert_asks_for(fix, step):
    assert re.search(step, fix or "", re.IGNORECASE), f"The fix does not say {step!r}: {fix}"


class OnCall:
    def __init__(self, airflow):
        self.airflow = airflow
        self._browser = airflow.login("admin")
        self._rows = {}
        self._typed = []
        self.command_errors = {}

    def look(self):
        """One reading serves every scenario, so that waiting costs little."""
        tables = {"dag": 1, "dag_run": 2, "task_instance": 4}
        self._rows = {
            Subject(*(row[name] for name in Subject._fields[:length])): row
            for table, length in tables.items()
            for row in self.airflow.db.rows(table)
            if row.dag_id.startswith("why_")
        }

    def row(self, subject):
        return self._rows.get(subject)

    def runs(self, of_dag):
        return {each: row for each, row in self._rows.items() if each == of_dag.run(each.run_id or "")}

    def page(self, path, **parameters):
        response = self._browser.get(f"/diagnostics/{path}", params={**parameters, "format": "json"})
        assert response.status_code == 200, response.text
        return response.json()

    def trigger(self, of_dag, run_id="first", date=None, unpause=True):
        self.airflow.trigger(of_dag.dag_id, run_id, date or DATES[run_id], unpause=unpause)
        return of_dag.run(run_id)

    def set_paused(self, of_dag, paused):
        self.airflow.api("PATCH", f"/dags/{of_dag.dag_id}", {"is_paused": paused})

    def create_pool(self, name, slots):
        self.airflow.api("POST", "/pools", {"name": name, "slots": slots})
        return named("pool", name)

    def clear(self, subject, reopen_run=True):
        """A task, or all the tasks of a run."""
        date = self.row(subject.run(subject.run_id)).logical_date.isoformat()
        body = {"dag_run_id": subject.run_id} if AIRFLOW_3 else {"start_date": date, "end_date": date}
        body.update(dry_run=False, only_failed=False, reset_dag_runs=reopen_run)
        if subject.task_id:
            body["task_ids"] = [subject.task_id]
        self.airflow.api("POST", f"/dags/{subject.dag_id}/clearTaskInstances", body)

    def mark_successful(self, task):
        if AIRFLOW_3:
            path = f"/dags/{task.dag_id}/dagRuns/{task.run_id}/taskInstances/{task.task_id}"
            self.airflow.api("PATCH", path, {"new_state": "success"})
        else:
            body = {f"include_{others}": False for others in ("upstream", "downstream", "future", "past")}
            body.update(task_id=task.task_id, dag_run_id=task.run_id, new_state="success", dry_run=False)
            self.airflow.api("POST", f"/dags/{task.dag_id}/updateTaskInstancesState", body)

    def open_gate(self, subject):
        gate = self.airflow.home / "gates" / subject.dag_id
        gate.parent.mkdir(exist_ok=True)
        gate.touch()

    def file(self, name):
        return self.airflow.dags_folder / f"why_{name}.py"

    def edit(self, old, new):
        file = self.file("edited")
        text = file.read_text()
        assert text.count(old) == 1
        self.save(file, text.replace(old, new))

    def save(self, file, text):
        """In one step, so that the parser never reads half a file."""
        draft = self.airflow.home / file.name
        draft.write_text(text)
        draft.replace(file)

    @contextlib.contextmanager
    def stopped(self, component):
        self.airflow.stop(component, graceful=True)
        try:
            yield
        finally:
            self.airflow.start(component)

    def type(self, command):
        self._typed.append(command)

    def run_typed_commands(self):
        if self._typed:
            file = self.airflow.home / "commands.json"
            file.write_text(json.dumps({command: shlex.split(command) for command in self._typed}))
            self._typed = []
            self.airflow.python(RUN_COMMANDS.format(file=str(file)))
            self.command_errors.update(json.loads(file.read_text()))

    def tidy_up(self):
        """Leave nothing running or stuck, even after a scenario has failed."""

        def no_run_is_live():
            self.look()
            live = [each for each, row in self._rows.items() if each.ref["kind"] == "run" and row.state in LIVE]
            for run in live:
                # On MySQL the request can lose a deadlock to the scheduler.
                with contextlib.suppress(RuntimeError):
                    self.airflow.api("PATCH", f"/dags/{run.dag_id}/dagRuns/{run.run_id}", {"state": "failed"})
            return not live

        self.airflow.wait_for(no_run_is_live, "the runs left over to end")
