"""The rows that Airflow writes for a run, a try and a poke. Times are seconds since 1970."""

import functools
import itertools
from datetime import datetime, timedelta

import sqlalchemy as sa

from benchmarks.data.bulk import NULL
from tests.support.environment import AIRFLOW_3

DAY = 86_400
SCHEDULER_JOB = 1
_EPOCH = datetime(1970, 1, 1)
_ENDED = ("success", "failed")
# A pickle of {} that needs no escaping.
_EMPTY_CONFIG = "}."


@functools.lru_cache(maxsize=100_000)
def stamp(seconds):
    return NULL if seconds is None else (_EPOCH + timedelta(seconds=seconds)).isoformat(" ")


class Records:
    def __init__(self, loader):
        self._add, self._stage = loader.add, loader.stage
        self._versions = {}
        last_run_id, last_job_id = self._last_id("dag_run"), self._last_id("job")
        self._run_ids = itertools.count(last_run_id + 1)
        self._job_ids = itertools.count(last_job_id + 1)
        self._serials = itertools.count(last_run_id << 20)

    def _last_id(self, table):
        with self._stage.engine.connect() as connection:
            return connection.scalar(sa.select(sa.func.max(self._stage.tables[table].c.id))) or 0

    def _version(self, dag_id):
        if AIRFLOW_3 and dag_id not in self._versions:
            self._versions = {row.dag_id: row.id for row in self._stage.rows("dag_version")}
        return self._versions.get(dag_id)

    def run(self, dag_id, run_id, state, start, end=None, decided=None):
        kind = run_id.partition("__")[0]
        logical_date = stamp(start - DAY if kind == "scheduled" else start)
        row = {
            "id": next(self._run_ids),
            "dag_id": dag_id,
            "run_id": run_id,
            "state": state,
            "run_type": kind,
            "external_trigger": int(kind == "manual"),
            "triggered_by": "UI" if kind == "manual" else "TIMETABLE",
            **dict.fromkeys(("logical_date", "execution_date", "data_interval_start"), logical_date),
            **dict.fromkeys(("queued_at", "start_date", "run_after", "data_interval_end", "created_at"), stamp(start)),
            **dict.fromkeys(("last_scheduling_decision", "updated_at"), stamp(end or decided or start)),
            "end_date": stamp(end),
            "creating_job_id": SCHEDULER_JOB,
            "log_template_id": 1,
            "created_dag_version_id": self._version(dag_id),
        }
        self._add("dag_run", start, row)
        return {**row, "start": start}

    def task(self, run, task_id, state, start=None, end=None, try_number=1, map_index=-1, pool="default_pool"):
        """`start` is when it entered its state, if it is not one that runs."""
        row = self._try(run, task_id, state, start, end, try_number, map_index, pool)
        self._add("task_instance", start or run["start"], row)
        return row

    def retried_try(self, run, task_id, start, end, pool):
        row = self._try(run, task_id, "failed", start, end, 1, -1, pool)
        row["task_instance_id"] = row.pop("id")
        self._add("task_instance_history", end, row)

    def poke(self, task, start, interval=60):
        times = {
            "start_date": stamp(start),
            "end_date": stamp(start + 1),
            "reschedule_date": stamp(start + 1 + interval),
        }
        key = {name: task[name] for name in ("dag_id", "run_id", "task_id", "map_index", "try_number")}
        self._add("task_reschedule", start, {**key, **times, "ti_id": task["id"], "duration": 1})

    def xcom(self, run, task, at):
        key = {name: task[name] for name in ("dag_id", "run_id", "task_id", "map_index")}
        value = '{"rows": 1234, "path": "s3://bucket/part-0.parquet"}'
        row = {**key, "dag_run_id": run["id"], "key": "return_value", "value": value, "timestamp": stamp(at)}
        self._add("xcom", at, row)

    def event(self, run, task, event, at):
        row = {
            "dttm": stamp(at),
            "event": event,
            "dag_id": task["dag_id"],
            "run_id": task["run_id"],
            "task_id": task["task_id"],
            "map_index": task["map_index"],
            "try_number": task["try_number"],
            "logical_date": run["logical_date"],
            "execution_date": run["logical_date"],
            "owner": "airflow",
        }
        self._add("log", at, row)

    def _try(self, run, task_id, state, start, end, try_number, map_index, pool):
        ran = state in (*_ENDED, "running")
        sent = ran or state in ("queued", "up_for_reschedule", "up_for_retry")
        row = {
            "id": f"{run['start'] * 1000:012x}7000{8 << 60 | next(self._serials):016x}",
            "dag_id": run["dag_id"],
            "run_id": run["run_id"],
            "task_id": task_id,
            "task_display_name": task_id,
            "map_index": map_index,
            "state": state or NULL,
            "try_number": try_number if state not in (None, "upstream_failed") else 0,
            "max_tries": 1,
            "scheduled_dttm": stamp(start and start - 2),
            "queued_dttm": stamp(start - 1 if sent else None),
            "start_date": stamp(None if state in ("queued", "scheduled") else start),
            "end_date": stamp(end),
            "updated_at": stamp(end or start or run["start"]),
            "last_heartbeat_at": stamp((end or start) if ran else None),
            "duration": end - start if end else NULL,
            "hostname": "worker-1.airflow.internal" if ran else "",
            "unixname": "airflow",
            "pid": 4242 if ran else NULL,
            "job_id": next(self._job_ids) if ran else NULL,
            "queued_by_job_id": SCHEDULER_JOB if sent else NULL,
            "pool": pool,
            "pool_slots": 1,
            "queue": "default",
            "priority_weight": 10,
            "operator": "BashOperator",
            "executor_config": _EMPTY_CONFIG,
            "dag_version_id": run["created_dag_version_id"],
        }
        if ran:
            self._witness(run, row, start, end)
        return row

    def _witness(self, run, row, start, end):
        """What a try leaves in the other tables."""
        self.event(run, row, "running", start)
        if end:
            self.event(run, row, row["state"], end)
        if row["state"] == "failed":
            names = ("dag_id", "run_id", "task_id", "map_index", "start_date", "end_date", "duration")
            self._add("task_fail", end, {name: row[name] for name in names})
        if not AIRFLOW_3:
            job = {name: row[name] for name in ("dag_id", "state", "start_date", "end_date", "hostname", "unixname")}
            job.update(id=row["job_id"], job_type="LocalTaskJob", latest_heartbeat=row["last_heartbeat_at"])
            self._add("job", start, job)
