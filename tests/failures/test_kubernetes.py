"""The reports that tools/record_pod_reports.py recorded from the provider, passed through the real scheduler."""

import json
from pathlib import Path

import pytest

from tests.support.samples import ago

REPORTS = json.loads(Path(__file__).with_name("pod_reports.json").read_text())["reports"]
# Airflow 2 ignores a report about a running task, and waits for its heartbeat to time out.
WHILE_RUNNING = pytest.mark.airflow(min="3")


def report_to_the_scheduler(stage, report):
    # Airflow 2's task notes refer to its users.
    import airflow.providers.fab.auth_manager.models  # noqa: F401
    from airflow.executors.local_executor import LocalExecutor
    from airflow.jobs.job import Job
    from airflow.jobs.scheduler_job_runner import SchedulerJobRunner
    from airflow.models.taskinstancekey import TaskInstanceKey
    from airflow.utils.state import TaskInstanceState

    job, executor = Job(), LocalExecutor()
    job.id = stage.job()
    stage.task("etl", "r", "load", queued_by_job_id=job.id)
    executor.event_buffer[TaskInstanceKey("etl", "load", "r", 1, -1)] = TaskInstanceState.FAILED, report
    scheduler = SchedulerJobRunner(job)
    # Or Airflow 2 wants a DAG processor of its own.
    scheduler._standalone_dag_processor = True
    with stage.session() as session:
        scheduler._process_executor_events(executor, session)


@pytest.mark.airflow(min="2.10")
@pytest.mark.parametrize(
    ("pod", "state", "kind", "reason"),
    [
        pytest.param("evicted", "running", "killed", "Evicted", marks=WHILE_RUNNING),
        ("evicted", "queued", "never_started", "Evicted"),
        ("past_its_deadline", "queued", "never_started", "DeadlineExceeded"),
        # The provider passes on the pod's reason only, and this one is its container's.
        pytest.param("container_out_of_memory", "running", "unknown", "without reporting", marks=WHILE_RUNNING),
    ],
)
def test_the_pod_s_reason_is_named_where_the_event_holds_one(fail, stage, pod, state, kind, reason):
    fail.dag()
    stage.run("etl", "r")
    started = {"start_date": ago(minutes=1), "hostname": "pod"} if state == "running" else {}
    stage.task("etl", "r", "load", state=state, try_number=1, queued_dttm=ago(minutes=2), **started)
    report_to_the_scheduler(stage, REPORTS[pod])
    failure = fail.failure()
    assert failure["kind"] == kind and reason in failure["summary"]
