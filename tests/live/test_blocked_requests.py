"""Our requests wait for a locked table, inside a real web process. No other part of Airflow reads that table here."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from airflow_meta_plugin.core.settings import CONCURRENT_REQUESTS
from airflow_meta_plugin.db.concurrency import MOST_WAITING
from tests.support.faults import end_session, locked, sessions_waiting_for

pytestmark = pytest.mark.database("postgres", "mysql")

VARIABLES = "/diagnostics/queries/variables?format=json"
# More than the 40 threads on which Airflow 3 runs its own routes.
FLOOD = 45


@pytest.fixture
def admin(airflow):
    client = airflow.login("admin")
    assert client.get(VARIABLES).status_code == 200
    return client


def test_after_a_connection_is_killed_mid_request_the_next_request_works(airflow, admin):
    with ThreadPoolExecutor() as threads, locked(airflow.engine, "variable"):
        answer = threads.submit(admin.get, VARIABLES)
        (session,) = airflow.wait_for(lambda: sessions_waiting_for(airflow.engine, "variable"), "the request to wait")
        end_session(airflow.engine, session)
        assert (answer.result().status_code, answer.result().json()["error"]["code"]) == (503, "connection_lost")
    assert admin.get(VARIABLES).status_code == 200


@pytest.mark.airflow(min="3")
def test_airflow_3_serves_tasks_and_its_own_api_while_a_flood_of_our_requests_is_blocked(airflow, admin):
    airflow.api("GET", "/pools")
    with ThreadPoolExecutor(FLOOD) as threads, locked(airflow.engine, "variable"):
        answers = [threads.submit(admin.get, VARIABLES) for _ in range(FLOOD)]
        airflow.wait_for(lambda: any(each.done() for each in answers), "a request past the bound")
        first = next(each.result() for each in answers if each.done())
        assert (first.status_code, first.headers["Retry-After"]) == (503, "5")
        assert airflow.anonymous().get("/execution/health").status_code == 200
        assert airflow.api("GET", "/pools").json()["pools"]
        assert sum(not each.done() for each in answers) > MOST_WAITING / 2
        waiting = airflow.wait_for(lambda: sessions_waiting_for(airflow.engine, "variable"), "a request to wait")
        assert len(waiting) <= CONCURRENT_REQUESTS.default
    assert {each.result().status_code for each in answers} == {200, 503}
    assert admin.get(VARIABLES).status_code == 200
