"""One real Airflow, shared by all live tests. A test that stops a component starts it again."""

import re

import pytest

from tests.support.processes import tail

EXAMPLE_DAGS = ("order_etl", "flaky_api", "broken_report", "wait_for_file", "regional_sales")
LIVE_HOME = pytest.StashKey()


def booted(live, pytestconfig):
    """The body of an `airflow` fixture."""
    pytestconfig.stash[LIVE_HOME] = live.home
    try:
        live.boot()
        yield live
    finally:
        live.shut_down()


@pytest.fixture(scope="session")
def airflow(database_server, tmp_path_factory, pytestconfig):
    from tests.support.live import LiveAirflow

    yield from booted(LiveAirflow(tmp_path_factory.mktemp("airflow"), database_server), pytestconfig)


@pytest.fixture(scope="session")
def example_runs(airflow):
    """The ended run `example` of each example DAG, by DAG id."""
    for dag_id in EXAMPLE_DAGS:
        airflow.trigger(dag_id, "example")
    return {dag_id: airflow.wait_for_run(dag_id, "example") for dag_id in EXAMPLE_DAGS}


@pytest.fixture(scope="session")
def failed_run(airflow):
    """The ended run `first` of the DAG `failures`, whose task `marked_failed` the admin stopped."""
    airflow.trigger("failures", "first")
    log = airflow.home / "logs/dag_id=failures/run_id=first/task_id=marked_failed/attempt=1.log"
    airflow.wait_for(lambda: log.exists() and "waiting to be stopped" in log.read_text(), "the task to hang")
    airflow.mark_failed("failures", "first", "marked_failed")
    run = airflow.wait_for_run("failures", "first")
    # The worker learns of the new state at its next heartbeat.
    airflow.wait_for(lambda: re.search("terminated with exit code|Task killed", log.read_text()), "it to be stopped")
    return run


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.failed and LIVE_HOME in item.config.stash:
        for log in sorted(item.config.stash[LIVE_HOME].glob("*.log")):
            report.sections.append((f"End of {log}", tail(log)))
