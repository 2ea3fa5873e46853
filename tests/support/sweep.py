"""Every page in every format, taken from the list of operations so that a new page cannot be missed."""

import json
import re
from dataclasses import dataclass
from datetime import timedelta

from airflow_meta_plugin.api.operations import OPERATIONS, route
from airflow_meta_plugin.render.formats import formats_of
from airflow_meta_plugin.render.html import static_files
from tests.support.environment import AIRFLOW_3
from tests.support.samples import ago

SECRET = "s3cr3t"
# All tables share one page; these are the ones that hold secrets.
SWEPT_TABLES = {"connection", "variable", "xcom", "log", "dag_run", "trigger", "session", "ab_user", "serialized_dag"}


@dataclass(frozen=True)
class Request:
    path: str
    parameters: dict

    def __str__(self):
        return f"{self.path} {self.parameters}"


def every_path(list_as_json):
    """(path, formats). `list_as_json(path)` fetches a listing page, to learn the names below it."""
    for page in OPERATIONS:
        formats = formats_of(page, "html")
        if not page.takes_name:
            yield page.path, formats
            continue
        names = [each["name"] for each in list_as_json(page.section)[page.section]]
        assert names, page.path
        for name in names:
            if page.section != "tables" or name in SWEPT_TABLES:
                yield f"{page.section}/{name}", formats


def subjects_of(operation, dag_id, run_id, task_id):
    """Each set of ids that the operation declares that it takes, starting with none."""
    ids = [("dag_id", dag_id), ("run_id", run_id), ("task_id", task_id)]
    declared = {each.name for each in operation.parameters}
    for subject in (dict(ids[:depth]) for depth in range(4)):
        if set(subject) <= declared and all(operation.needs.get(name, name) in subject for name in subject):
            yield subject


def every_request(list_as_json, dag_id, run_id, task_id):
    """Each path bare and, where the page takes ids, with a DAG, a run and a task."""
    for path, formats in every_path(list_as_json):
        subjects = subjects_of(route(path)[0], dag_id, run_id, task_id)
        yield from (Request(path, {**ids, "format": each}) for ids in subjects for each in formats)


def known_parameters(ask):
    """The parameters of each path, as it lists them itself when it refuses one that it does not know."""
    known = {}
    for path, _ in every_path(ask):
        status, message = ask.error(path, no_such_parameter=1)
        assert status == 400 and "Accepted here" in message, (path, message)
        known[path] = re.findall(r"`(\w+)`", message.partition("Accepted here")[2])
    return known


def static_requests():
    return [Request(f"static/{name}", {}) for name in static_files()]


def plant_secrets(db, dag_id, run_id, task_id):
    """A marker in each place that can hold a secret, under harmless names. The task instance must exist."""

    def secret(place):
        return f"{SECRET}-{place}"

    run = db.row("dag_run", dag_id=dag_id, run_id=run_id)
    task = {"dag_id": dag_id, "run_id": run_id, "task_id": task_id, "map_index": -1}
    db.update("dag_run", {"id": run.id}, conf={"colour": secret("conf")})
    db.update("task_instance", task, executor_config={"colour": secret("executor")})
    value = {"colour": secret("xcom")}
    stored = value if AIRFLOW_3 else json.dumps(value).encode()
    db.insert("xcom", **task, dag_run_id=run.id, key="colour", value=stored, timestamp=ago(minutes=1))
    db.delete("rendered_task_instance_fields", **task)
    db.insert("rendered_task_instance_fields", **task, rendered_fields={"bash_command": secret("rendered")})
    for event in ("cli_variables_set", "clear", "post_clear_task_instances"):
        extra = json.dumps({"confirmed": "true", "dry_run": False, "task_ids": [secret("task")], "v": secret("log")})
        db.insert("log", dttm=ago(minutes=1), event=event, dag_id=dag_id, logical_date=run.logical_date, extra=extra)
    db.insert(
        "connection",
        conn_id=f"plain_{dag_id}",
        conn_type="http",
        host=f"postgresql://user:{secret('uri')}@db.example:5432/x?token={secret('query')}",
        login=f"user:{secret('login')}",
        password=secret("password"),
        extra=json.dumps({"colour": secret("extra")}),
        description=secret("description"),
        is_encrypted=False,
        is_extra_encrypted=False,
    )
    db.insert(
        "variable", key=f"colour_{dag_id}", val=secret("variable"), description=secret("about"), is_encrypted=False
    )
    written = {"content": secret("note"), "created_at": ago(minutes=1), "updated_at": ago(minutes=1)}
    if db.has("dag_run_note"):
        db.insert("dag_run_note", dag_run_id=run.id, **written)
        owner = {"ti_id": db.row("task_instance", **task).id} if AIRFLOW_3 else task
        db.insert("task_instance_note", **owner, **written)
    if db.has("session"):
        data = secret("session").encode()
        db.insert("session", session_id=secret(f"id-{dag_id}"), data=data, expiry=ago(days=-1).replace(tzinfo=None))


def plant_trigger(db, dag_id, run_id, task_id):
    """Apart from the other secrets, since a real triggerer would try to run it."""
    # Of a class whose arguments the plugin reads.
    classpath = "airflow.triggers.external_task.WorkflowTrigger"
    secret = f"{SECRET}-trigger"
    kwargs = {"colour": secret, "allowed_states": [secret], "execution_dates": [ago(days=1).timestamp()]}
    stored = kwargs if type(db.tables["trigger"].c.kwargs.type).__name__ == "ExtendedJSON" else json.dumps(kwargs)
    trigger = db.insert("trigger", classpath=classpath, kwargs=stored, created_date=ago(minutes=5))
    task = {"dag_id": dag_id, "run_id": run_id, "task_id": task_id}
    timeout = ago(seconds=0) + timedelta(days=1)
    db.update("task_instance", task, state="deferred", trigger_id=trigger, trigger_timeout=timeout, next_kwargs=kwargs)
