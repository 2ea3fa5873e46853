"""Situations staged in the database through Airflow's own code, with one API on every version."""

import contextlib
import json
import os
from datetime import datetime, timedelta, timezone
from unittest import mock

from airflow import settings
from airflow.models.connection import Connection
from airflow.models.dagcode import DagCode
from airflow.models.serialized_dag import SerializedDagModel
from airflow.models.taskinstance import TaskInstance
from airflow.models.variable import Variable
from airflow.timetables.base import DataInterval
from airflow.utils import types
from airflow.utils.state import DagRunState
from pendulum import instance

from tests.support.environment import AIRFLOW_3, AIRFLOW_VERSION
from tests.support.tables import Tables

BUNDLE = "dags-folder"
FIRST_LOGICAL_DATE = datetime(2024, 1, 1, tzinfo=timezone.utc)
NEXT_DAY = object()


def utcnow():
    return datetime.now(timezone.utc)


def _key(dag_id, run_id, task_id, map_index):
    return {"dag_id": dag_id, "run_id": run_id, "task_id": task_id, "map_index": map_index}


class Stage(Tables):
    def __init__(self, fresh_database):
        super().__init__(settings.engine, fresh_database.tables)
        self.reset = fresh_database.restore

    @contextlib.contextmanager
    def session(self):
        """An ORM session of its own, committed at the end."""
        with settings.Session.session_factory() as session:
            yield session
            session.commit()

    def dag(self, dag, paused=False, fileloc=None, source="# A DAG file\n", bundle_version=None, **columns):
        """Write a DAG as the DAG processor does. The file need not exist; a relative one is in the DAG folder."""
        dag.fileloc = os.path.join(settings.DAGS_FOLDER, fileloc or f"{dag.dag_id}.py")
        reader = "get_code_from_file" if AIRFLOW_3 else "_get_code_from_file"
        with mock.patch.object(DagCode, reader, return_value=source):
            if AIRFLOW_3:
                self._write_dag_3(dag, bundle_version)
            else:
                self._write_dag_2(dag)
        self.update("dag", {"dag_id": dag.dag_id}, is_paused=paused, **columns)
        return dag

    def _write_dag_2(self, dag):
        # With a row in place, Airflow would ask the file for its age.
        self.delete("dag_code", fileloc=dag.fileloc)
        with self.session() as session:
            type(dag).bulk_write_to_db([dag], session=session)
            SerializedDagModel.write_dag(dag, session=session)

    def _write_dag_3(self, dag, bundle_version):
        from airflow.models.dagbundle import DagBundleModel
        from airflow.serialization.serialized_objects import LazyDeserializedDAG, SerializedDAG

        dag.relative_fileloc = os.path.relpath(dag.fileloc, settings.DAGS_FOLDER)
        parsed = LazyDeserializedDAG.from_dag(dag)
        with self.session() as session:
            session.merge(DagBundleModel(name=BUNDLE, version=bundle_version))
            session.flush()
            SerializedDAG.bulk_write_to_db(BUNDLE, bundle_version, [parsed], session=session)
            SerializedDagModel.write_dag(parsed, BUNDLE, bundle_version, session=session)

    def scheduler_dag(self, dag_id):
        """The DAG as the scheduler sees it: its newest serialized form, deserialized."""
        with self.session() as session:
            serialized = SerializedDagModel.get(dag_id, session=session)
            if serialized is None:
                raise LookupError(f"Stage the DAG {dag_id} first")
            return serialized.dag

    def run(self, dag_id, run_id, state="running", logical_date=NEXT_DAY, run_type=None, **columns):
        """Create a run and its task instances. Without a date, a DAG's runs fall on successive days."""
        if logical_date is NEXT_DAY:
            dates = [run.logical_date for run in self.rows("dag_run", dag_id=dag_id) if run.logical_date]
            logical_date = max(dates) + timedelta(days=1) if dates else FIRST_LOGICAL_DATE
        if run_type == "asset_triggered" and not AIRFLOW_3:
            run_type = "dataset_triggered"
        run_type = types.DagRunType(run_type) if run_type else types.DagRunType.from_run_id(run_id)
        manual = run_type == types.DagRunType.MANUAL
        dag = self.scheduler_dag(dag_id)
        interval = logical_date and _data_interval(dag, instance(logical_date), manual)
        if AIRFLOW_3:
            by_version = {
                "logical_date": logical_date,
                "run_after": (logical_date or utcnow()) if manual or not interval else interval.end,
                "triggered_by": types.DagRunTriggeredByType("ui" if manual else "timetable"),
            }
        else:
            dag_hash = self.row("serialized_dag", dag_id=dag_id).dag_hash
            by_version = {"execution_date": logical_date, "external_trigger": manual, "dag_hash": dag_hash}
        with self.session() as session:
            dag.create_dagrun(
                run_id=run_id,
                run_type=run_type,
                state=DagRunState(state),
                start_date=None if state == "queued" else utcnow(),
                data_interval=interval,
                session=session,
                **by_version,
            )
        if state in ("success", "failed"):
            columns.setdefault("end_date", utcnow())
        if columns:
            self.update("dag_run", {"dag_id": dag_id, "run_id": run_id}, **columns)
        return self.row("dag_run", dag_id=dag_id, run_id=run_id)

    def task(self, dag_id, run_id, task_id, map_index=-1, **columns):
        """Set columns of a task instance. A new map index is added, and replaces the unexpanded row."""
        key = _key(dag_id, run_id, task_id, map_index)
        if map_index >= 0 and not self.rows("task_instance", **key):
            self._add_map_index(**key)
        if columns:
            self.update("task_instance", key, **columns)
        return self.row("task_instance", **key)

    def _add_map_index(self, dag_id, run_id, task_id, map_index):
        task = self.scheduler_dag(dag_id).get_task(task_id)
        run = self.row("dag_run", dag_id=dag_id, run_id=run_id)
        version = {"dag_version_id": run.created_dag_version_id} if AIRFLOW_3 else {}
        self.delete("task_instance", **_key(dag_id, run_id, task_id, -1))
        with self.session() as session:
            session.add(TaskInstance(task, run_id=run_id, map_index=map_index, **version))

    def failed_try(self, dag_id, run_id, task_id, map_index=-1, start=None, end=None, retry=True, **columns):
        """Run the next try (or end the running one) and fail it: `up_for_retry`, or `failed` without `retry`."""
        key = _key(dag_id, run_id, task_id, map_index)
        start = start or (end or utcnow()) - timedelta(seconds=10)
        end = end or start + timedelta(seconds=10)
        span = {"start_date": start, "end_date": end, "duration": (end - start).total_seconds()}
        before = self.task(**key)
        number = columns.setdefault("try_number", before.try_number + (before.state != "running"))
        self.task(**key, state="failed", **span, **columns)
        self.event("running", **key, try_number=number, dttm=start)
        self.event("up_for_retry" if retry and AIRFLOW_3 else "failed", **key, try_number=number, dttm=end)
        if self.has("task_fail"):
            self.insert("task_fail", **key, **{**span, "duration": int(span["duration"])})
        if retry and self.has("task_instance_history"):
            self._archive_try(key)
        return self.task(**key, state="up_for_retry" if retry else "failed")

    def _archive_try(self, key):
        from airflow.models.taskinstancehistory import TaskInstanceHistory

        with self.session() as session:
            task_instance = session.query(TaskInstance).filter_by(**key).one()
            if AIRFLOW_3:
                task_instance.prepare_db_for_next_try(session)
            else:
                TaskInstanceHistory.record_ti(task_instance, session=session)

    def reschedule(self, dag_id, run_id, task_id, map_index=-1, start=None, end=None, until=None, try_number=None):
        """Record one poke of the current try. The task's state is left as it is."""
        key = _key(dag_id, run_id, task_id, map_index)
        task = self.task(**key)
        start = start or (end or utcnow()) - timedelta(seconds=1)
        end = end or start + timedelta(seconds=1)
        # Before 2.10, the stored number is lowered while a sensor sleeps.
        lowered = AIRFLOW_VERSION < (2, 10) and task.state == "up_for_reschedule"
        owner = {"ti_id": task.id} if AIRFLOW_3 else {**key, "try_number": try_number or task.try_number + lowered or 1}
        span = {"start_date": start, "end_date": end, "duration": int((end - start).total_seconds())}
        # A poke renders the task's templates first.
        if AIRFLOW_3 and not self.rows("rendered_task_instance_fields", **key):
            self.insert("rendered_task_instance_fields", **key, rendered_fields={})
        return self.insert("task_reschedule", **owner, **span, reschedule_date=until or end + timedelta(minutes=1))

    def xcom(self, dag_id, run_id, task_id, key="return_value", value=None, map_index=-1, **columns):
        run = self.row("dag_run", dag_id=dag_id, run_id=run_id)
        stored = value if AIRFLOW_3 else json.dumps(value).encode()
        task = _key(dag_id, run_id, task_id, map_index)
        self.insert("xcom", **task, dag_run_id=run.id, key=key, value=stored, **{"timestamp": utcnow(), **columns})

    def event(self, event, dag_id=None, run_id=None, task_id=None, **columns):
        """Add to the event log, naming the run and the try as far as this version can."""
        row = {"dttm": utcnow(), "owner": "airflow", "map_index": -1 if task_id else None, "run_id": run_id}
        for run in self.rows("dag_run", dag_id=dag_id, run_id=run_id):
            row["logical_date"] = run.logical_date
        row = self._without_absent("log", {**row, **columns}, "run_id", "try_number", "owner_display_name")
        return self.insert("log", event=event, dag_id=dag_id, task_id=task_id, **row)

    def job(self, job_type="SchedulerJob", state="running", **columns):
        """A process that has just sent a heartbeat. Returns its id."""
        defaults = {"start_date": utcnow(), "latest_heartbeat": utcnow(), "hostname": "host-1", "unixname": "airflow"}
        return self.insert("job", job_type=job_type, state=state, **{**defaults, **columns})

    def pool(self, name, slots, **columns):
        """Create the pool, or change it."""
        row = self._without_absent("slot_pool", {"include_deferred": False, **columns}, "include_deferred")
        if self.rows("slot_pool", pool=name):
            self.update("slot_pool", {"pool": name}, slots=slots, **row)
        else:
            self.insert("slot_pool", pool=name, slots=slots, **row)

    def connection(self, conn_id, conn_type="http", **fields):
        """Takes the arguments of Airflow's Connection, which encrypts the password and the extra."""
        with self.session() as session:
            session.add(Connection(conn_id=conn_id, conn_type=conn_type, **fields))

    def variable(self, key, value, **fields):
        with self.session() as session:
            session.add(Variable(key=key, val=value, **fields))

    def import_error(self, filename, stacktrace="ModuleNotFoundError: No module named 'missing'", **columns):
        """`filename` is read as `fileloc` is in `dag`. Airflow 3 stores it relative to the bundle."""
        path = os.path.join(settings.DAGS_FOLDER, filename)
        row = {"filename": path, "timestamp": utcnow()}
        if AIRFLOW_3:
            row.update(filename=os.path.relpath(path, settings.DAGS_FOLDER), bundle_name=BUNDLE)
        return self.insert("import_error", stacktrace=stacktrace, **{**row, **columns})

    def _without_absent(self, table, row, *newer_columns):
        return {name: value for name, value in row.items() if name not in newer_columns or self.has(table, name)}


def _data_interval(dag, logical_date, manual):
    if manual:
        return dag.timetable.infer_manual_data_interval(run_after=logical_date)
    try:
        if AIRFLOW_3:
            from airflow.models.dag import infer_automated_data_interval

            return infer_automated_data_interval(dag.timetable, logical_date)
        return dag.infer_automated_data_interval(logical_date)
    except ValueError:  # The timetable fires at instants and has no intervals.
        return DataInterval.exact(logical_date)
