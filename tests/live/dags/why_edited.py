"""Airflow DAGs whose fix is an edit to this file."""

from datetime import datetime, timedelta, timezone

from tests.support.airflow_api import DAG, EmptyOperator


def day(year, number=1):
    return datetime(year, 1, number, tzinfo=timezone.utc)


not_started = DAG("why_not_started", "@once", start_date=day(2037))
ended = DAG("why_ended", "@daily", catchup=True, end_date=day(2020, 1))
empty_run = DAG("why_empty_run", start_date=day(2025))
timed_out = DAG("why_timed_out", dagrun_timeout=timedelta(microseconds=1))

for each in (not_started, ended, empty_run, timed_out):
    EmptyOperator(task_id="task", dag=each)
