"""Random schedules across changes of daylight saving time, against the dates that Airflow's scheduler walks through."""

import random
from datetime import timedelta

import pendulum
import pytest
from dateutil.relativedelta import relativedelta

from tests.diagnose.scenes import bash
from tests.support.airflow_api import DAG
from tests.support.environment import AIRFLOW_3, AIRFLOW_VERSION

CHANGES = [
    ("Europe/Paris", "2024-03-31"),
    ("Europe/Paris", "2024-10-27"),
    ("America/New_York", "2024-03-10"),
    ("America/New_York", "2024-11-03"),
    ("Australia/Lord_Howe", "2024-04-07"),
    ("America/Santiago", "2024-09-08"),
    ("Asia/Kolkata", "2024-03-31"),
]
DATES = 12


def random_schedule(rng, zone):
    """Also about how far apart its dates are."""
    from airflow.timetables.interval import CronDataIntervalTimetable, DeltaDataIntervalTimetable

    if rng.random() < 0.25:
        step = rng.choice([timedelta(minutes=50), timedelta(hours=7), timedelta(days=1), relativedelta(months=1)])
        return DeltaDataIntervalTimetable(step) if AIRFLOW_3 else step, step
    hours, apart = rng.choice([("*", 1), ("*/3", 3), ("0", 24), ("1", 24), ("2", 24), ("3", 24), ("1,2,3", 8)])
    cron = f"{rng.choice([0, 15, 30])} {hours} * * {rng.choice(['*', '*', '*', '0,3,6'])}"
    if AIRFLOW_VERSION >= (2, 4) and rng.random() < 0.4:
        from airflow.timetables.trigger import CronTriggerTimetable

        interval = timedelta(hours=rng.choice([0, 0, 30]))
        return CronTriggerTimetable(cron, timezone=zone, interval=interval), timedelta(hours=apart)
    return CronDataIntervalTimetable(cron, zone) if AIRFLOW_3 else cron, timedelta(hours=apart)


def as_the_scheduler_goes(dag):
    from airflow.timetables.base import TimeRestriction

    info, restriction = None, TimeRestriction(pendulum.instance(dag.start_date), None, catchup=True)
    for _ in range(DATES):
        last = info and info.data_interval
        info = dag.timetable.next_dagrun_info(last_automated_data_interval=last, restriction=restriction)
        yield info


def compare(scene, seed):
    rng, dag_id = random.Random(seed), f"d{seed}"
    zone, change = rng.choice(CHANGES)
    schedule, apart = random_schedule(rng, zone)
    start = pendulum.parse(change, tz=zone) - apart * rng.randint(1, 5)
    with DAG(dag_id, schedule=schedule, start_date=start) as dag:
        bash("t")
    scene.dag(dag)
    try:
        *past, planned = as_the_scheduler_goes(scene.scheduler_dag(dag_id))
    except ValueError:
        # Airflow's own timetable gets stuck at some changes of the clocks.
        return False
    if len({info.logical_date for info in (*past, planned)}) < DATES:
        return False
    scene.update(
        "dag", {"dag_id": dag_id}, next_dagrun=planned.logical_date, next_dagrun_create_after=planned.run_after
    )
    ran = [past[0], *(info for info in past[1:] if rng.random() < 0.5)]
    for info in ran:
        interval = dict(zip(("data_interval_start", "data_interval_end"), info.data_interval))
        scene.run(dag_id, f"scheduled__{info.logical_date.isoformat()}", "success", info.logical_date, **interval)
    case = seed, zone, schedule if isinstance(schedule, str) else vars(schedule) if AIRFLOW_3 else schedule

    def about(date):
        answer = scene.ask("why", dag_id=dag_id, date=date.isoformat())
        found = answer["logical_date"] and pendulum.parse(answer["logical_date"])
        return "run" if answer["subject"]["kind"] == "run" else answer["chain"][0]["code"], found

    dates = {info.logical_date for info in past}
    for info in past:
        assert about(info.logical_date) == ("run" if info in ran else "catchup_off", info.logical_date), case
        near = info.logical_date + timedelta(minutes=rng.choice([1, 30, 60]))
        if near not in dates and start <= near < planned.logical_date:
            assert about(near) == ("off_schedule", None), (near, case)
    skipped = [info.logical_date for info in reversed(past) if info not in ran]
    shown = scene.ask("why", dag_id=dag_id)["schedule"]["skipped"]
    assert list(map(pendulum.parse, shown)) == skipped[:10], case
    return True


def test_a_few_schedules(scene):
    assert sum(compare(scene, seed) for seed in (0, 1, 3, 123)) >= 3


@pytest.mark.slow
@pytest.mark.parametrize("first", range(100, 400, 50))
def test_many_schedules(scene, first):
    assert sum(compare(scene, seed) for seed in range(first, first + 50)) >= 45
