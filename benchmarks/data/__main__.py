"""`history DAYS` fills an empty database; `more-live-work` then makes its live work ten times as large.

`outage` adds failed tries with logs.
"""

import gc
import sys
import time
from datetime import datetime, timezone

from benchmarks.data import work
from benchmarks.data.bulk import Loader
from benchmarks.data.dags import write_dags
from benchmarks.data.database import analyze, open_stage, start_components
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
from tests.support.traps import large_xcom, set_traps

_SLOTS_OF_A_BATCH = (LIVE_RUNS["running"] + LIVE_RUNS["queued"]) * len(BRANCHES)


def history(stage, now, days):
    moment = datetime.fromtimestamp(now, timezone.utc)
    start_components(stage)
    stage.pool(FULL_POOL, _SLOTS_OF_A_BATCH)
    stage.pool("default_pool", 10_000)
    write_dags(stage, moment)
    loader = Loader(stage)
    records = Records(loader)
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
    records = Records(loader)
    for batch in range(1, 10):
        work.live_work(records, now, batch)
    loader.flush()


def outage(stage, now):
    loader = Loader(stage)
    work.outage(Records(loader), now)
    loader.flush()


def main(step, *arguments):
    # The rows hold no cycles, and looking for some would take longer than making them.
    gc.disable()
    stage = open_stage()
    steps = {"history": history, "more-live-work": more_live_work, "outage": outage}
    steps[step](stage, int(time.time()), *map(int, arguments))
    analyze(stage)


main(*sys.argv[1:])
