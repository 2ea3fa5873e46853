"""One Chromium for all browser tests, and a run that stays stuck for as long as they last."""

import pytest

from tests.support.browser import STUCK_DAG, STUCK_RUN, Visit, launch


@pytest.fixture(scope="package")
def chromium(airflow, example_runs):
    from playwright.sync_api import sync_playwright

    airflow.api("POST", "/pools", {"name": "browser_pool", "slots": 1})
    airflow.db.update("slot_pool", {"pool": "browser_pool"}, slots=0)
    airflow.trigger(STUCK_DAG, STUCK_RUN)
    airflow.wait_for_task(STUCK_DAG, STUCK_RUN, "load", "scheduled")
    with sync_playwright() as playwright:
        yield launch(playwright)
    airflow.db.update("slot_pool", {"pool": "browser_pool"}, slots=1)
    airflow.wait_for_run(STUCK_DAG, STUCK_RUN)


@pytest.fixture
def visit(airflow, chromium):
    visits = []

    def start(username="admin", **options):
        visits.append(Visit(chromium, airflow.url, username, **options))
        return visits[-1]

    yield start
    for each in visits:
        each.context.close()
