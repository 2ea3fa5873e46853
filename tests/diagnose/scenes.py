"""Small situations on a healthy Airflow, and short ways to ask why."""

import json
import uuid
from datetime import timedelta

from tests.support.airflow_api import DAG, BashOperator, ExternalTaskSensor, TriggerDagRunOperator
from tests.support.environment import AIRFLOW_3, AIRFLOW_VERSION
from tests.support.stage import FIRST_LOGICAL_DATE, utcnow

DAY_1, DAY_2, DAY_3 = (FIRST_LOGICAL_DATE + timedelta(days=days) for days in range(3))
JOB_TYPES = ("SchedulerJob", "TriggererJob", *["DagProcessorJob"] * AIRFLOW_3)
SENSOR_IMPORT = "from airflow.sensors.external_task import ExternalTaskSensor\n"


def ago(**length):
    return utcnow() - timedelta(**length)


def ahead(**length):
    return utcnow() + timedelta(**length)


def bash(task_id, **arguments):
    return BashOperator(task_id=task_id, bash_command="true", **arguments)


def with_intervals(schedule):
    """As Airflow 2 reads a plain schedule."""
    from airflow.timetables.interval import CronDataIntervalTimetable, DeltaDataIntervalTimetable

    if not AIRFLOW_3:
        return schedule
    return (
        CronDataIntervalTimetable(schedule, "UTC")
        if isinstance(schedule, str)
        else DeltaDataIntervalTimetable(schedule)
    )


def sensor_source(task_id="t", **arguments):
    """A DAG file with one sensor, as far as its offset goes."""
    offset = f"execution_delta={arguments['execution_delta']!r}" if "execution_delta" in arguments else ""
    return f"{SENSOR_IMPORT}ExternalTaskSensor(task_id={task_id!r}, {offset})\n"


def poke_log(dates, target="tasks ['t'] in dag other"):
    message = f"Poking for {target} on {','.join(date.isoformat() for date in dates)} ... "
    if AIRFLOW_3:
        return json.dumps({"timestamp": "2024-01-02T00:00:01Z", "level": "info", "event": message}).encode() + b"\n"
    return f"[2024-01-02T00:00:01.000+0000] {{external_task.py:274}} INFO - {message}\n".encode()


def codes(reasons):
    return [reason["code"] for reason in reasons]


def names(refs):
    return [
        ref.get("task_id") or ref.get("run_id") or ref.get("dag_id") or ref.get("name") or ref["count"] for ref in refs
    ]


class Scene:
    """The stage, with live components. Unless a test says otherwise, it is about task `t` in run `r` of DAG `d`."""

    def __init__(self, stage, ask):
        self.stage, self.ask = stage, ask
        # Heartbeats in the future stay fresh however slow the test is.
        self.jobs = {kind: stage.job(kind, latest_heartbeat=ahead(hours=1)) for kind in JOB_TYPES}

    def __getattr__(self, name):
        return getattr(self.stage, name)

    def kill(self, job_type):
        self.update("job", {"job_type": job_type}, latest_heartbeat=ago(hours=1))

    def revive(self, job_type):
        self.update("job", {"job_type": job_type}, latest_heartbeat=ahead(hours=1))

    def simple(self, dag_id="d", tasks=("t",), run="r", dag=None, chain=False, **arguments):
        """A DAG of like tasks, with one running run unless `run` is None."""
        with DAG(dag_id, **(dag or {})) as made:
            operators = [bash(task_id, **arguments) for task_id in tasks]
            for one, other in zip(operators, operators[1:]) if chain else ():
                one >> other
        return self.add(made, run)

    def add(self, dag, run="r", **stored):
        self.dag(dag, **stored)
        return run and self.run(dag.dag_id, run)

    def sensor(self, dag_id="d", target="other", task="t", operator=ExternalTaskSensor, source=None, **arguments):
        with DAG(dag_id) as dag:
            operator(task_id="t", external_dag_id=target, external_task_id=task, **arguments)
        self.add(dag, source=source or sensor_source(**arguments))
        self.set("running", dag_id=dag_id)

    def parent(self, child="other"):
        with DAG("d") as dag:
            TriggerDagRunOperator(task_id="t", trigger_dag_id=child, wait_for_completion=True)
        self.add(dag)
        self.set("running")
        self.xcom("d", "r", "t", "trigger_run_id", "r")

    def set(self, state, task_id="t", run_id="r", dag_id="d", map_index=-1, **columns):
        """With the dates and the heartbeat that Airflow gives a task in that state."""
        usual = {}
        if state in ("running", "success", "failed", "up_for_retry", "up_for_reschedule", "deferred", "restarting"):
            usual = {"start_date": ago(minutes=2), "try_number": 1, "hostname": "worker-1"}
        if state in ("success", "failed", "up_for_retry", "skipped", "upstream_failed"):
            usual["end_date"] = ago(minutes=1)
            usual.setdefault("start_date", usual["end_date"])
        if state in ("queued", "running"):
            usual["queued_dttm"] = ago(seconds=5)
        return self.task(dag_id, run_id, task_id, map_index, state=state, **{**usual, **columns})

    def scheduled_since(self, time, task_id="t", run_id="r", dag_id="d", **columns):
        dates = {name: time for name in ("scheduled_dttm", "updated_at") if self.has("task_instance", name)}
        self.update("dag_run", {"dag_id": dag_id, "run_id": run_id}, start_date=time)
        self.set("scheduled", task_id, run_id, dag_id, **dates, **columns)

    def heartbeat(self, time, state="running"):
        if AIRFLOW_3:
            self.set(state, last_heartbeat_at=time)
        else:
            self.set(state, job_id=self.job("LocalTaskJob", latest_heartbeat=time))

    def defer(self, trigger=None, **columns):
        """Stores the trigger as Airflow does, encrypted where it would be."""
        from airflow.models.trigger import Trigger

        classpath, arguments = trigger.serialize() if trigger else ("my.Trigger", {})
        with self.session() as session:
            row = Trigger(classpath=classpath, kwargs=arguments, created_date=ago(hours=2))
            row.triggerer_id = self.jobs["TriggererJob"]
            session.add(row)
            session.flush()
            trigger_id = row.id
        self.set("deferred", trigger_id=trigger_id, **columns)

    def copies(self, table, row, changes):
        """Many rows like this one, at once."""
        new_id = {"task_instance": AIRFLOW_3, "dag_version": True, "serialized_dag": AIRFLOW_3}.get(table)
        base = {name: value for name, value in row.items() if name != "id"}
        make_id = (lambda: {"id": type(row.id)(str(uuid.uuid4()))}) if new_id else dict
        rows = [{**base, **make_id(), **each} for each in changes]
        self.insert_many(table, rows)
        return rows

    def asset_id(self, uri):
        return self.row("asset" if AIRFLOW_3 else "dataset", uri=uri).id

    def queue_update(self, uri, dag_id="d", time=None):
        word = "asset" if AIRFLOW_3 else "dataset"
        row = {f"{word}_id": self.asset_id(uri), "target_dag_id": dag_id, "created_at": time or utcnow()}
        self.insert(f"{word}_dag_run_queue", **row)

    def deactivate(self, dag_id="d", **columns):
        self.update("dag", {"dag_id": dag_id}, **({"is_stale": True} if AIRFLOW_3 else {"is_active": False}), **columns)

    def why(self, *ids, **parameters):
        """Also renders the page, so that every staged reason is shown as HTML too."""
        named = dict(zip(("dag_id", "run_id", "task_id"), ids or ("d", "r", "t")))
        answer = self.ask("why", **named, **parameters)
        assert answer["chain"][0] == answer["reasons"][0]
        assert answer["chain"][-1]["code"] in self.ask.html("why", **named, **parameters)
        return answer

    def chain(self, *ids, **parameters):
        answer = self.why(*ids, **parameters)
        return codes(answer["chain"]), answer["outlook"]

    def groups(self, **parameters):
        return [(group["root"]["code"], group["count"]) for group in self.ask("", **parameters)["groups"]]


def workflow_trigger(dates, task_ids=("t",), states=("success",)):
    if AIRFLOW_3:
        from airflow.providers.standard.triggers.external_task import WorkflowTrigger
    else:
        from airflow.triggers.external_task import WorkflowTrigger
    assert AIRFLOW_VERSION >= (2, 9)
    by_version = {"logical_dates" if AIRFLOW_3 else "execution_dates": list(dates)}
    return WorkflowTrigger("other", external_task_ids=list(task_ids), allowed_states=list(states), **by_version)
