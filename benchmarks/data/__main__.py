"""`history DAYS` fills an empty database; `more-live-work` then makes its live work ten times as large."""

import sys
import time
from datetime import datetime, timezone
from types import SimpleNamespace

import sqlalchemy as sa
from airflow import settings

from benchmarks.data import work
from benchmarks.data.bulk import Loader
from benchmarks.data.dags import write_dags
from benchmarks.data.records import Records
from benchmarks.shape import (
    BRANCHES,
    FULL_POOL,
    HUGE_XCOM_BYTES,
    LIVE_RUNS,
    TASK_IDS,
    TRAPPED_DAGS,
    dag_name,
    daily_run,
)
from tests.support.environment import AIRFLOW_3
from tests.support.stage import Stage
from tests.support.tables import live_tables
from tests.support.traps import large_xcom, set_traps

_SLOTS_OF_A_BATCH = (LIVE_RUNS["running"] + LIVE_RUNS["queued"]) * len(BRANCHES)


def history(stage, now, days):
    moment = datetime.fromtimestamp(now, timezone.utc)
    for job_type in ("SchedulerJob", "TriggererJob", *["DagProcessorJob"] * AIRFLOW_3):
        stage.job(job_type)
    stage.pool(FULL_POOL, _SLOTS_OF_A_BATCH)
    stage.pool("default_pool", 10_000)
    write_dags(stage, moment)
    loader = Loader(stage)
    records = _records(stage, loader)
    for days_ago in reversed(range(days)):
        if days_ago == 13:
            work.sensor_run(records, now)
        work.one_day(records, now, days_ago)
        loader.flush(before=work.day_start(now, days_ago - 1) if days_ago else 0)
    work.mapped_run(records, now)
    work.live_work(records, now, batch=0)
    loader.flush()
    set_traps(stage, moment, TRAPPED_DAGS, daily_run(days - 1), TASK_IDS[1])
    large_xcom(stage, dag_name(999), daily_run(14), "start", HUGE_XCOM_BYTES)


def more_live_work(stage, now):
    stage.pool(FULL_POOL, 10 * _SLOTS_OF_A_BATCH)
    loader = Loader(stage)
    records = _records(stage, loader)
    for batch in range(1, 10):
        work.live_work(records, now, batch)
    loader.flush()


def _records(stage, loader):
    versions = {row.dag_id: row.id for row in stage.rows("dag_version")} if AIRFLOW_3 else {}
    with stage.engine.connect() as connection:
        last_ids = [connection.scalar(sa.select(sa.func.max(stage.tables[name].c.id))) for name in ("dag_run", "job")]
    return Records(loader, versions, *(last or 0 for last in last_ids))


def _analyze(stage):
    with stage.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        if stage.engine.dialect.name == "postgresql":
            connection.exec_driver_sql("VACUUM ANALYZE")
        else:
            connection.exec_driver_sql(f"ANALYZE TABLE {', '.join(f'`{name}`' for name in stage.tables)}").all()


def main(step, *arguments):
    stage = Stage(SimpleNamespace(tables=live_tables(settings.engine), restore=None))
    {"history": history, "more-live-work": more_live_work}[step](stage, int(time.time()), *map(int, arguments))
    _analyze(stage)


main(*sys.argv[1:])
