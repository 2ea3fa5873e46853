"""Plays many scenarios at once. Each is a generator that yields whatever it has to wait for."""

import contextlib
import json
import re
import time
from typing import Callable, NamedTuple

from tests.live.why.on_call import LIVE, Subject
from tests.support.selection import version_in_range

PATIENCE_SECONDS = 480
FINISHED = ("success", "failed", "skipped", "upstream_failed")


class Wait(NamedTuple):
    what: str
    is_over: Callable
    patience: float = PATIENCE_SECONDS


# Over once every scenario has reached it, so that questions meet a quiet Airflow and the commands share a process.
ALL_STAGED = Wait("the other scenarios", lambda: False)


def proves(*names):
    """The scenario runs a command of each of these reason codes or checks. tests/advice/test_guard.py counts on it."""

    def mark(script):
        script.proves = names
        return script

    return mark


def only_on(**versions):
    def mark(script):
        script.applies = version_in_range(**versions)
        return script

    return mark


class Scenario:
    def __init__(self, script, on_call):
        self.on_call = on_call
        self.codes = set()
        self.followed = set()
        self._promised = set(getattr(script, "proves", ()))
        self.answers = []
        self.wrong_answers = []
        self.error = None
        self._steps = script(self, on_call)
        self.wait = Wait("its start", lambda: True)
        self._deadline = None

    def state(self, subject, *states):
        def reached():
            row = self.on_call.row(subject)
            return row is not None and row.state in states

        return Wait(f"{subject.ids} to be in {states}", reached)

    def deferred(self, task):
        """Over once the task is deferred, and can safely resume."""
        is_deferred, airflow = self.state(task, "deferred").is_over, self.on_call.airflow
        return Wait(f"{task.ids} to defer", lambda: is_deferred() and airflow.executor_has_reported(*task[:3]))

    def run(self, *scripts):
        shell = self.on_call.shell
        for script in scripts:
            shell.type(script)
        for script in scripts:
            yield Wait(script, lambda each=script: each in shell.errors, PATIENCE_SECONDS + 60 * script.count("\n"))
            assert shell.errors[script] is None, f"{script} failed:\n{shell.errors[script]}"

    def follow(self, *fixes):
        """Runs the very command that each reason, or group of failures, gives."""
        for each in fixes:
            assert each["command"], f"No command: {each['fix']}"
        yield from self.run(*(each["command"] for each in fixes))
        self.followed.update(each.get("code") for each in fixes)
        self.codes.update(each.get("code", "task_failed") for each in fixes)

    def ends(self, fixed, *subjects, reruns=(), **expected):
        """Follows the fix, and sees that it does to the subjects' DAGs just what it says."""
        if claimed := re.search(r"This reruns (\d+) task", fixed["fix"]):
            assert int(claimed[1]) == len(reruns), fixed["fix"]
        with self.watching(*subjects, reruns=reruns, **expected) as ending:
            yield from self.follow(fixed)
        yield from ending

    @contextlib.contextmanager
    def watching(self, *subjects, reruns=(), new_runs=0, still_failed=()):
        """Gives what to wait for after the fix: all runs of these DAGs end well, and no finished task is touched."""
        do, dags = self.on_call, {Subject(each.dag_id) for each in subjects}

        def rows(read):
            return {key: row for each in dags for key, row in read(each).items()}

        def ending():
            def have_ended():
                runs = rows(do.runs)
                return len(runs) >= len(runs_before) + new_runs and all(row.state not in LIVE for row in runs.values())

            # The rows at hand may be from before the last step.
            yield Wait("a fresh look", lambda: True)
            yield Wait(f"the runs of {sorted(each.dag_id for each in dags)} to end", have_ended)
            runs, tasks = rows(do.runs), rows(do.tasks)
            assert len(runs) == len(runs_before) + new_runs and set(tasks) >= set(before)
            assert all(runs[key].conf == row.conf for key, row in runs_before.items())
            assert {key for key, row in tasks.items() if row.state != "success"} == set(still_failed)
            ran_again = {key for key, row in before.items() if row.state in FINISHED and _try(row) != _try(tasks[key])}
            assert ran_again == {key for key in reruns if before[key].state in FINISHED}
            for each in dags - {Subject(task.dag_id) for task in still_failed}:
                assert do.page("why", **each.ids)["outlook"] != "needs_action"

        do.look()
        runs_before, before = rows(do.runs), rows(do.tasks)
        yield ending()

    def assert_in_order(self, *tasks):
        rows = list(map(self.on_call.row, tasks))
        assert all(one.end_date <= other.start_date for one, other in zip(rows, rows[1:]))

    def root(self, subject, code):
        """The root cause, which must have this code."""

        def ask():
            return self.on_call.page("why", **subject.ids)

        self.on_call.look()
        is_sensor = subject.task_id and self.on_call.tasks(subject)[subject].operator == "ExternalTaskSensor"
        if is_sensor:
            yield self.state(subject, "up_for_reschedule")
        answer = (yield from self.steadily(subject, "up_for_reschedule", ask)) if is_sensor else ask()
        self.answers.append(answer)
        assert answer["chain"][-1]["code"] == code
        self.codes.add(code)
        return answer["chain"][-1]

    def group_of(self, task):
        [group] = [
            each
            for each in self.on_call.page("failures")["groups"]
            if each["unresolved"] and task.ref in each["affected"]
        ]
        self.answers.append(group)
        return group

    def edit(self, of_dag, old, new, *file):
        """Edits the DAG's file, and waits for Airflow to read it."""

        def versions():
            return {row.dag_hash for row in self.on_call.airflow.db.rows("serialized_dag", dag_id=of_dag.dag_id)}

        before = versions()
        self.on_call.edit(old, new, *file)
        yield Wait(f"{new} to be parsed", lambda: versions() - before)

    def steadily(self, subject, state, ask):
        """Asks until the subject was in this state throughout. A rescheduling sensor leaves it for each poke."""
        table = "task_instance" if subject.task_id else "dag_run"
        while True:
            before = self.on_call.airflow.db.row(table, **subject.ids)
            answer = ask()
            after = self.on_call.airflow.db.row(table, **subject.ids)
            if before.state == after.state == state and before.end_date == after.end_date:
                return answer
            assert state == "up_for_reschedule" and after.state != "success", f"{subject.ids} moved before its fix"
            yield self.state(subject, state)

    def why(self, subject, state, chain, culprits, outlook):
        """Checks the answer, and gives its chain. A wrong one is noted, so that its fix is still tried."""

        def ask():
            return self.on_call.page("why", **subject.ids)

        answer = (yield from self.steadily(subject, state, ask)) if subject.run_id else ask()
        first = answer["reasons"][0]
        self.answers.append(answer)
        self.codes.add(chain[0])
        expected = {
            "subject": subject.ref,
            "code": chain[0],
            "chain": chain,
            "culprits": [each.ref if isinstance(each, Subject) else each for each in culprits],
            "outlook": outlook,
        }
        given = {
            "subject": answer["subject"],
            "code": first["code"],
            "chain": [reason["code"] for reason in answer["chain"]],
            "culprits": first["culprits"],
            "outlook": answer["outlook"],
        }
        self.wrong_answers += [
            f"{chain[0]}: {key} is {given[key]}, not {value}" for key, value in expected.items() if given[key] != value
        ]
        return answer["chain"]

    def succeeds(self, *subjects):
        for subject in subjects:
            yield self.state(subject, "success")
            assert self.on_call.page("why", **subject.ids)["reasons"][0]["code"] == "succeeded"

    def gets_a_run(self, of_dag, beside=()):
        def succeeded():
            return [
                run for run, row in self.on_call.runs(of_dag).items() if run not in beside and row.state == "success"
            ]

        yield Wait(f"a new run of {of_dag.dag_id} to succeed", succeeded)
        assert self.on_call.airflow.db.rows("task_instance", **succeeded()[0].ids, state="success")

    def advance(self, all_staged):
        try:
            if self.wait.is_over() or (self.wait is ALL_STAGED and all_staged):
                self.wait = next(self._steps, None)
                self._deadline = time.monotonic() + (self.wait.patience if self.wait else 0)
            elif self.wait is not ALL_STAGED and time.monotonic() > self._deadline:
                self._steps.throw(TimeoutError(f"Waited {self.wait.patience} s for {self.wait.what}"))
        except Exception as error:
            self.error, self.wait = error, None

    def assert_proved(self):
        print(json.dumps(self.answers, indent=1))
        print(*self.wrong_answers, sep="\n")
        if self.error:
            raise self.error
        assert not self.wrong_answers
        assert self.codes and self._promised <= self.followed

    @property
    def proved_codes(self):
        return set() if self.error or self.wrong_answers else self.codes


def _try(task):
    return task.state, task.try_number, task.start_date


def play(scripts, on_call):
    """The ended scenarios, by script."""
    scenarios = {script: Scenario(script, on_call) for script in scripts}

    def all_ended():
        on_call.look()
        playing = [each for each in scenarios.values() if each.wait]
        all_staged = all(each.wait is ALL_STAGED for each in playing)
        for scenario in playing:
            scenario.advance(all_staged)
        on_call.shell.work()
        return not playing

    on_call.airflow.wait_for(all_ended, "the scenarios to end", timeout=4 * PATIENCE_SECONDS)
    return scenarios
