"""Plays many scenarios at once. Each is a generator that yields whatever it has to wait for."""

import json
import time
from typing import Callable, NamedTuple

from tests.live.why.on_call import Subject, command_in

PATIENCE_SECONDS = 240


class Wait(NamedTuple):
    what: str
    is_over: Callable


# Over once every scenario has reached it, so that questions meet a quiet Airflow and the commands share a process.
ALL_STAGED = Wait("the other scenarios", lambda: False)


class Scenario:
    def __init__(self, script, on_call):
        self.on_call = on_call
        self.codes = set()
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

    def command(self, fix, start):
        """Runs the very command that the fix gives."""
        command, errors = command_in(fix, start), self.on_call.command_errors
        self.on_call.type(command)
        yield Wait(command, lambda: command in errors)
        assert errors[command] is None, f"{command} failed:\n{errors[command]}"

    def edit(self, of_dag, old, new):
        """Edits the DAG's file, and waits for Airflow to read it."""

        def versions():
            return {row.dag_hash for row in self.on_call.airflow.db.rows("serialized_dag", dag_id=of_dag.dag_id)}

        before = versions()
        self.on_call.edit(old, new)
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
                self._deadline = time.monotonic() + PATIENCE_SECONDS
            elif self.wait is not ALL_STAGED and time.monotonic() > self._deadline:
                self._steps.throw(TimeoutError(f"Waited {PATIENCE_SECONDS} s for {self.wait.what}"))
        except Exception as error:
            self.error, self.wait = error, None

    def assert_proved(self):
        print(json.dumps(self.answers, indent=1))
        print(*self.wrong_answers, sep="\n")
        if self.error:
            raise self.error
        assert not self.wrong_answers
        assert self.codes

    @property
    def proved_codes(self):
        return set() if self.error or self.wrong_answers else self.codes


def play(scripts, on_call):
    """The ended scenarios, by script."""
    scenarios = {script: Scenario(script, on_call) for script in scripts}

    def all_ended():
        on_call.look()
        playing = [each for each in scenarios.values() if each.wait]
        all_staged = all(each.wait is ALL_STAGED for each in playing)
        for scenario in playing:
            scenario.advance(all_staged)
        on_call.run_typed_commands()
        return not playing

    on_call.airflow.wait_for(all_ended, "the scenarios to end", timeout=4 * PATIENCE_SECONDS)
    return scenarios
