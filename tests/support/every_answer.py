"""A deployment with something wrong in every table, and every operation's answer about it in every format."""

import io
import json
from datetime import timedelta
from unittest import mock

from airflow_meta_plugin.api.operation import Operation
from airflow_meta_plugin.api.operations import route
from airflow_meta_plugin.core.errors import DiagnosticsError
from airflow_meta_plugin.db.database import RequestContext, airflow_database
from airflow_meta_plugin.render.formats import view_of
from airflow_meta_plugin.render.formatter import Formatter
from airflow_meta_plugin.render.terminal import Terminal
from tests.support.airflow_api import DAG, BashOperator
from tests.support.environment import AIRFLOW_3
from tests.support.samples import chain, ran
from tests.support.sweep import every_path, plant_trigger

TASK_IDS = ("retried", "failed", "retrying", "lost", "requeued", "poking", "deferred", "pooled", "slow", "waiting")
RUN = {"dag_id": "dag_marker", "run_id": "run_marker"}
# These read only the database's catalogue, and take most of the time.
_WITHOUT_ROWS = ("checks/schema_drift", "schema", "triage")


def stage_incident(stage, now):
    """Returns, by table, texts and times that only that table holds."""
    markers = {}

    def text(table):
        markers.setdefault(table, []).append(f"{table}_marker_{len(markers.get(table, ()))}")
        return markers[table][-1]

    def time(table, minutes):
        # Seconds make each marker's time, and its age, unlike any other.
        seconds = 1 + sum(map(len, markers.values())) % 59
        markers.setdefault(table, []).append(now - timedelta(minutes=minutes, seconds=seconds))
        return markers[table][-1]

    def ago(minutes):
        return now - timedelta(minutes=minutes)

    with DAG(RUN["dag_id"], default_args={"retries": 3}) as dag:
        tasks = [BashOperator(task_id=task_id, bash_command="true") for task_id in TASK_IDS]
        tasks[:-1] >> tasks[-1]
    stage.dag(dag, owners=text("dag"), last_parsed_time=time("dag", 41))
    for day in (4, 3, 2):
        stage.run(RUN["dag_id"], f"day{day}", "success", start_date=ago(day * 1440), end_date=ago(day * 1440 - 5))
        stage.task(RUN["dag_id"], f"day{day}", "slow", **ran(ago(day * 1440), 10))
    stage.run(*RUN.values(), queued_at=time("dag_run", 58), start_date=time("dag_run", 57))
    key = {task_id: (*RUN.values(), task_id) for task_id in TASK_IDS}

    for task_id in ("retried", "failed", "retrying"):
        stage.failed_try(
            *key[task_id], start=ago(50), end=ago(49), hostname=text("task_instance"), retry=task_id != "failed"
        )
    stage.task(*key["retried"], **ran(time("task_instance", 45), 5, try_number=2))
    stage.task(*key["slow"], **ran(ago(40), 600), queued_dttm=ago(41))
    heartbeat = (
        {"last_heartbeat_at": time("task_instance", 23)}
        if AIRFLOW_3
        else {"job_id": stage.job("LocalTaskJob", latest_heartbeat=time("job", 23), hostname=text("job"))}
    )
    stage.task(*key["lost"], state="running", try_number=1, start_date=ago(300), hostname="worker", **heartbeat)
    stage.task(*key["requeued"], state="queued", try_number=1, queued_dttm=ago(2), queue=text("task_instance"))
    stage.event("stuck in queued reschedule", *key["requeued"], try_number=1, dttm=time("log", 3), owner=text("log"))
    stage.task(*key["poking"], **ran(ago(5), 1, "up_for_reschedule"))
    poke = {"start": time("task_reschedule", 37), "end": time("task_reschedule", 36)}
    stage.reschedule(*key["poking"], **poke, until=time("task_reschedule", -9))
    stage.task(*key["deferred"], try_number=1, start_date=ago(30))
    plant_trigger(stage, *key["deferred"])
    stage.update("trigger", {}, classpath=f"triggers.{text('trigger')}", created_date=time("trigger", 29))
    stage.pool("closed", 0)
    stage.pool(text("slot_pool"), 7)
    stage.task(*key["pooled"], state="scheduled", pool="closed")
    stage.xcom(*key["retried"], text("xcom"), "x" * 60_000, timestamp=time("xcom", 44))
    request = json.dumps({"confirmed": "true", "dry_run": False, "dag_run_id": RUN["run_id"], "task_id": "retried"})
    stage.event("clear", *key["retried"], dttm=time("log", 47), owner=text("log"), extra=request)

    stage.job(latest_heartbeat=now, hostname=text("job"))
    for job_type in ("TriggererJob", "DagProcessorJob"):
        stage.job(job_type, latest_heartbeat=time("job", 17), hostname=text("job"))
    stage.dag(chain("broken", "a"), has_import_errors=True)
    stage.import_error("broken.py", text("import_error"), timestamp=time("import_error", 13))
    stage.dag(chain("paused", "a"), paused=True)
    stage.run("paused", "held", "queued")
    stage.event("paused", "paused", dttm=time("log", 19), owner=text("log"), extra='{"is_paused": true}')
    stage.connection(text("connection"), host=text("connection"))
    stage.variable(text("variable"), "1")
    if stage.has("sla_miss"):
        # Without tasks, so that only `dag_run` has its id.
        late = stage.run("paused", text("dag_run"), "success")
        stage.delete("task_instance", run_id=late.run_id)
        miss = {"task_id": "a", "logical_date": late.logical_date, "timestamp": time("sla_miss", 11)}
        stage.insert("sla_miss", dag_id="paused", **miss)
    stage.insert("ab_user", id=1000, username=text("ab_user"), first_name="", last_name="", email="a")
    stage.insert("ab_role", id=1000, name=text("ab_role"))
    stage.insert("ab_user_role", id=1000, user_id=1000, role_id=1000)
    return markers


def requests(ask):
    """(path, parameters, formats) of every operation, and of every subject for those that take ids."""
    for path, formats in every_path(ask):
        subjects = [{}]
        if path in ("run", "why"):
            subjects += [{"dag_id": each} for each in (RUN["dag_id"], "broken", "paused")]
            subjects += [RUN, *({**RUN, "task_id": task_id} for task_id in TASK_IDS)]
        elif path == "timing":
            subjects += [
                {"dag_id": RUN["dag_id"]},
                RUN,
                {**RUN, "run_id": "day2"},
                {"dag_id": "paused", "run_id": "held"},
            ]
        elif path == "report":
            subjects = [RUN]
        elif path == "search":
            subjects = [{"q": "marker"}]
        if path not in _WITHOUT_ROWS and not path.startswith("tables/"):
            yield from ((path, parameters, formats) for parameters in subjects)


def answer_in_every_format(ask, who, now, path, parameters, formats):
    """The texts by format, from one reading of the database. A refusal gives its message alone."""
    operation, in_path = route(path)
    try:
        result = operation.answer(RequestContext(airflow_database(), who, now), {**parameters, **dict(in_path)})
    except DiagnosticsError as error:
        return {error.code: Formatter().plain(error.message)}
    terminal = io.StringIO()
    Terminal(terminal, Formatter()).show(view_of(result).blocks(result))
    with mock.patch.object(Operation, "answer", return_value=result):
        responses = {each: ask.get(path, who=who, format=each, **parameters) for each in formats}
    assert {response.status for response in responses.values()} == {200}, "A renderer failed"
    return {"terminal": terminal.getvalue(), **{name: response.body for name, response in responses.items()}}
