"""Airflow DAGs whose tasks each fail in a way of their own. `failed_run` in tests/live/conftest.py runs them."""

import json
import logging
import os
import signal
import sys
import time
import traceback
from datetime import timedelta

from airflow.exceptions import AirflowFailException
from airflow.models import Variable

from tests.live.failing_triggers import RaiseAfter
from tests.support.airflow_api import AIRFLOW_3, DAG, BaseOperator, BashOperator, PythonOperator, PythonSensor

if AIRFLOW_3:
    from airflow.sdk import BaseHook, Variable
else:
    from airflow.hooks.base import BaseHook

log = logging.getLogger(__name__)


class WarehouseDown(Exception):
    def __str__(self):
        return "cannot reach postgresql://etl:hunter2-marker@warehouse:5432/sales with api_key=hunter3-marker"


class Defer(BaseOperator):
    def __init__(self, seconds, limit=None, **arguments):
        super().__init__(**arguments)
        self.seconds, self.limit = seconds, limit

    def execute(self, context):
        self.defer(trigger=RaiseAfter(self.seconds), method_name="execute", timeout=self.limit)


def in_library():
    json.loads("not json")


def chained():
    try:
        try:
            {}["region"]
        except KeyError:
            int("twelve")
    except ValueError as error:
        raise RuntimeError("could not load the orders") from error


def group():
    if sys.version_info < (3, 11):
        raise RuntimeError("this Python has no exception groups")
    raise ExceptionGroup("two uploads failed", [OSError("disk full"), TimeoutError("too slow")])  # noqa: F821


def several_lines():
    raise ValueError("2 rows are bad:\n\n  row 1: <b>no id</b>\nKeyError: \x1b[31mrow 2\x1b[0m")


def secret():
    raise WarehouseDown


def no_connection():
    BaseHook.get_connection("absent_warehouse")


def no_variable():
    Variable.get("absent_region")


def gives_up():
    raise AirflowFailException("the file is for another day")


def exits():
    sys.exit(3)


def print_a_traceback():
    try:
        raise LookupError("handled, and not why it failed")
    except LookupError:
        log.exception("Trying another way")
        print(traceback.format_exc(), flush=True)


def printed_then_raised():
    print_a_traceback()
    raise ValueError("the real error")


def printed_then_killed():
    print_a_traceback()
    os.kill(os.getpid(), signal.SIGKILL)


def broken_callback(context):
    raise ConnectionError("the pager is down")


def hang():
    print("waiting to be stopped", flush=True)
    time.sleep(600)


def python(function, task_id=None, **arguments):
    return PythonOperator(task_id=task_id or function.__name__, python_callable=function, **arguments)


EXPORT = """
trap 'echo "Cleaning up"; echo "Removed 3 temporary files"; echo "Done, 0 errors in cleanup"' EXIT
echo "Exporting orders"
echo 'ERROR: relation "orders" does not exist' >&2
exit 4
"""

with DAG("failures") as failures:
    for each in (in_library, chained, group, several_lines, secret, no_connection, no_variable, gives_up, exits):
        python(each)
    python(printed_then_raised)
    python(printed_then_killed)
    python(in_library, "callback_fails", on_failure_callback=broken_callback)
    python(chained, "retried", retries=1, retry_delay=timedelta(0))
    python(hang, "execution_timeout", execution_timeout=timedelta(seconds=1))
    python(hang, "marked_failed", priority_weight=10)
    BashOperator(task_id="template", bash_command="echo {{ params.absent.name }}")
    BashOperator(task_id="exit_code", bash_command=EXPORT)
    BashOperator(task_id="no_command", bash_command="absent-program --all")
    # After a moment, since Airflow 3 only passes the signal on to a command that it already knows of.
    BashOperator(task_id="terminated", bash_command="sleep 2; kill -TERM $PPID; sleep 30")
    PythonSensor(task_id="sensor_timeout", python_callable=lambda: False, timeout=1, poke_interval=0.5)
    Defer(task_id="trigger_failed", seconds=0, priority_weight=10)
    Defer(task_id="deferral_timeout", seconds=600, limit=timedelta(seconds=1), priority_weight=10)


def lose_the_worker():
    os.kill(os.getppid(), signal.SIGKILL)
    os.kill(os.getpid(), signal.SIGKILL)


with DAG("failures_lost") as lost:
    python(lose_the_worker)

with DAG("failures_timed_out", dagrun_timeout=timedelta(seconds=20)) as timed_out:
    python(hang)
