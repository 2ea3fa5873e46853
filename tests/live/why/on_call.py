"""What a person on call can do: look, ask why, and act through Airflow's API, its commands and the DAG files."""

import contextlib
import re
from datetime import datetime, timezone
from typing import NamedTuple

from tests.live.why.shell import Shell
from tests.live.why.ui import Ui
from tests.support.environment import AIRFLOW_3

DATES = {name: datetime(2024, 1, day, tzinfo=timezone.utc) for day, name in enumerate(("first", "second", "third"), 1)}
LIVE = ("queued", "running")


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


def assert_asks_for(fix, step):
    assert re.search(step, fix or "", re.IGNORECASE), f"The fix does not say {step!r}: {fix}"


class OnCall:
    def __init__(self, airflow, other_dag_ids, is_full):
        self.airflow, self.is_full = airflow, is_full
        self.ui, self.shell = Ui(airflow), Shell(airflow, is_real=is_full)
        self._browser = airflow.login("admin")
        self._other_dag_ids = other_dag_ids
        self._rows = {}

    def is_ours(self, dag_id):
        return dag_id.startswith("why_") or dag_id in self._other_dag_ids

    def look(self):
        """One reading serves every scenario, so that waiting costs little."""
        tables = {"dag": 1, "dag_run": 2, "task_instance": 4}
        self._rows = {
            Subject(*(row[name] for name in Subject._fields[:length])): row
            for table, length in tables.items()
            for row in self.airflow.db.rows(table)
            if self.is_ours(row.dag_id)
        }

    def row(self, subject):
        return self._rows.get(subject)

    def runs(self, of_dag):
        return {each: row for each, row in self._rows.items() if each == of_dag.run(each.run_id or "")}

    def tasks(self, of, task_id=None):
        """Those of a DAG, or with `task_id` that task's in every run of the DAG."""
        return {
            each: row
            for each, row in self._rows.items()
            if each.dag_id == of.dag_id and each.task_id and task_id in (None, each.task_id)
        }

    def date_in(self, text):
        return datetime.fromisoformat(re.search(r"`(\d{4}-[^`]+)`", text)[1])

    def skip_to_next_poke(self, *of_dags):
        """In place of waiting a minute."""
        column = "ti_id IN (SELECT id FROM task_instance WHERE dag_id = :dag_id)" if AIRFLOW_3 else "dag_id = :dag_id"
        for each in of_dags:
            statement = f"UPDATE task_reschedule SET reschedule_date = :now WHERE reschedule_date > :now AND {column}"
            self.airflow.sql(statement, now=datetime.now(timezone.utc), dag_id=each.dag_id)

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

    def edit(self, old, new, name="why_edited.py"):
        file = self.airflow.dags_folder / name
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
