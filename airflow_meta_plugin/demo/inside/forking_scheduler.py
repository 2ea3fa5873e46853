"""`airflow scheduler` for Airflow 2, starting each task by a fork.

SQLite allows only SequentialExecutor there, which starts a new interpreter for each task and so imports Airflow
some twenty times for the example runs. LocalExecutor forks instead, and this does the same, one task at a time.
"""

from __future__ import annotations

import importlib
import multiprocessing
import signal
import sys

from airflow.executors.sequential_executor import SequentialExecutor

from airflow_meta_plugin.demo.inside.airflow_cli import airflow

# Imported once here, so that no fork has to.
NEEDED_BY_TASKS = ("airflow.cli.commands.task_command", "airflow.decorators", "airflow.sensors.external_task")


def run_queued_tasks(executor: SequentialExecutor) -> None:
    while executor.commands_to_run:
        key, command = executor.commands_to_run.pop(0)
        task = multiprocessing.get_context("fork").Process(target=_run_task, args=(command,))
        task.start()
        task.join()
        if task.exitcode == 0:
            executor.success(key)
        else:
            executor.fail(key)


def _run_task(command: list[str]) -> None:
    for schedulers_signal in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR2):
        signal.signal(schedulers_signal, signal.SIG_DFL)
    airflow(*command[1:])


def main() -> None:
    for module in NEEDED_BY_TASKS:
        importlib.import_module(module)
    SequentialExecutor.sync = run_queued_tasks
    airflow("scheduler", *sys.argv[1:])


if __name__ == "__main__":
    main()
