"""Lineage and queries over what a real scheduler did, and what a person did through Airflow's own UI."""

import html
import json
import re

import pytest

from tests.support.environment import AIRFLOW_3, AIRFLOW_VERSION
from tests.support.samples import ago, column


@pytest.fixture(scope="module")
def admin(airflow):
    return airflow.login("admin")


def page(admin, path, **parameters):
    response = admin.get(f"/diagnostics/{path}", params={**parameters, "format": "json"})
    assert response.status_code == 200, response.text
    return response.json()


def tasks_of(admin, dag_id, run_id="example"):
    return page(admin, "run", dag_id=dag_id, run_id=run_id)["tasks"]


def outcomes(task):
    return [(attempt["try_number"], attempt["state"]) for attempt in task["attempts"]]


def test_the_etl_is_in_order_with_its_xcoms(admin, example_runs):
    tasks = tasks_of(admin, "order_etl")
    assert column(tasks, "task_id") == ["extract", "clean", "load", "aggregate", "sync", "notify"]
    assert all(outcomes(task) == [(1, "success")] and not task["gaps"] for task in tasks)
    assert tasks[0]["xcoms"][0]["bytes"] > 0 and "op_args" in tasks[1]["rendered_fields"]


def test_a_task_that_succeeds_on_its_third_try_has_three(admin, example_runs):
    fetch = tasks_of(admin, "flaky_api")[0]
    assert outcomes(fetch) == [(1, "failed"), (2, "failed"), (3, "success")]
    assert all(each["duration"] > 0 for each in fetch["attempts"]) and fetch["gaps"] == []
    assert [row["failures"] for row in page(admin, "queries/failure_ranking", dag_id="flaky_api")["rows"]] == [2]


def test_a_task_that_fails_for_good_blocks_its_downstream(admin, example_runs):
    render, publish = tasks_of(admin, "broken_report")
    assert outcomes(render) == [(1, "failed"), (2, "failed")]
    assert (publish["state"], publish["attempts"]) == ("upstream_failed", [])
    assert [row["failures"] for row in page(admin, "queries/failure_ranking", dag_id="broken_report")["rows"]] == [2]


def test_a_sensors_pokes_are_reschedules_and_not_attempts(admin, example_runs):
    wait = tasks_of(admin, "wait_for_file")[0]
    assert outcomes(wait) == [(1, "success")]
    assert wait["reschedules"]["count"] == len(wait["reschedules"]["items"]) == 2


def test_the_failing_index_of_a_mapped_task_comes_first(admin, example_runs):
    producer, failing, *_ = tasks_of(admin, "regional_sales")
    assert (failing["task_id"], failing["map_index"], failing["state"]) == ("load_region", 2, "failed")
    assert failing["mapping_length"] == producer["produces_length"] == 4


def test_the_scheduler_and_the_broken_file_show(admin):
    assert "SchedulerJob" in column(page(admin, "queries/job_heartbeats")["rows"], "job_type")
    assert any(row["filename"].endswith("broken_import.py") for row in page(admin, "queries/import_errors")["rows"])


class AirflowUi:
    """Sends what the buttons of Airflow's grid send."""

    def __init__(self, airflow, client, dag_id, run_id):
        self.airflow, self.client, self.dag_id, self.run_id = airflow, client, dag_id, run_id

    def clear(self, task_id, confirmed):
        if AIRFLOW_3:
            body = {"dag_run_id": self.run_id, "task_ids": [task_id], "only_failed": False, "include_downstream": True}
            return self.airflow.api(
                "POST", f"/dags/{self.dag_id}/clearTaskInstances", {**body, "dry_run": not confirmed}
            )
        date = self.airflow.db.row("dag_run", dag_id=self.dag_id, run_id=self.run_id).logical_date.isoformat()
        return self._post(
            "/clear", task_id=task_id, execution_date=date, downstream="true", confirmed=json.dumps(confirmed)
        )

    def mark_failed(self, task_id):
        if AIRFLOW_3:
            path = f"/dags/{self.dag_id}/dagRuns/{self.run_id}/taskInstances/{task_id}"
            return self.airflow.api("PATCH", path, {"new_state": "failed"})
        return self._post("/failed", task_id=task_id, confirmed="true")

    def mark_run_failed(self):
        if AIRFLOW_3:
            return self.airflow.api("PATCH", f"/dags/{self.dag_id}/dagRuns/{self.run_id}", {"state": "failed"})
        return self._post("/dagrun_failed", confirmed="true")

    def under_browse(self, action, task_id):
        listing = self.client.get(
            "/taskinstance/list/", params={"_flt_3_run_id": self.run_id, "_flt_3_task_id": task_id}
        )
        row = html.unescape(re.search(r'name="rowid"\s+value="([^"]+)"', listing.text)[1])
        self._send("/taskinstance/action_post", action=action, rowid=row)

    def _post(self, path, **form):
        self._send(path, dag_id=self.dag_id, dag_run_id=self.run_id, **form)

    def _send(self, path, **form):
        token = re.search(r"csrfToken = '([^']+)'", self.client.get("/home").text)[1]
        data = {"csrf_token": token, **form}
        assert self.client.post(path, data=data, headers={"Accept": "application/json"}).status_code in (200, 302)


def test_it_says_who_cleared_and_marked_and_ignores_a_preview(airflow, admin):
    dag_id, run_id = "edited_by_hand", "by_hand"
    airflow.trigger(dag_id, run_id)
    airflow.wait_for_run(dag_id, run_id)
    ui = AirflowUi(airflow, admin, dag_id, run_id)
    ui.clear("apart", confirmed=False)
    ui.clear("first", confirmed=True)
    airflow.wait_for(
        lambda: airflow.db.rows("task_instance", dag_id=dag_id, task_id="first", try_number=2), "the second try"
    )
    airflow.wait_for_run(dag_id, run_id)
    ui.mark_failed("second")
    ui.mark_run_failed()
    tasks = {task["task_id"]: task for task in tasks_of(admin, dag_id, run_id)}
    actions = {name: [each["action"] for each in task["events"] if each["action"]] for name, task in tasks.items()}
    # Two versions log the full name.
    user = {(2, 6): "admin (admin Test)", (2, 7): "admin Test"}.get(AIRFLOW_VERSION[:2], "admin")
    assert all(user in text for texts in actions.values() for text in texts)
    # A mark names its state. A clear names a task only where it came through that task.
    assert {name: [re.findall(r"`(\w+)`", text) for text in texts] for name, texts in actions.items()} == {
        "apart": [["failed"]],
        "first": [[], ["failed"]],
        "second": [["first"], ["failed"], ["failed"]],
    }
    assert actions["apart"][-1] == actions["first"][-1] == actions["second"][-1] != actions["second"][-2]
    assert outcomes(tasks["first"]) == [(1, "success"), (2, "success")]


@pytest.mark.airflow(below="3")
def test_a_clear_under_browse_is_told_and_the_event_log_has_no_preview(airflow, admin):
    dag_id, run_id = "edited_by_hand", "under_browse"
    airflow.trigger(dag_id, run_id)
    airflow.wait_for_run(dag_id, run_id)
    ui = AirflowUi(airflow, admin, dag_id, run_id)
    for confirmed in (False, True):
        ui.clear("second", confirmed)
    airflow.wait_for_run(dag_id, run_id)
    assert len(page(admin, "queries/event_log", dag_id=dag_id, task_id="second", event="clear")["rows"]) == 1
    ui.under_browse("clear", "apart")
    airflow.wait_for_run(dag_id, run_id)
    cleared = {
        task["task_id"]: column(task["events"], "event").count("action_clear")
        for task in tasks_of(admin, dag_id, run_id)
    }
    assert cleared == {"apart": 1, "first": 0, "second": 0}

    run = {"dag_id": dag_id, "run_id": run_id}
    for task_id in cleared:
        airflow.db.update("task_instance", {**run, "task_id": task_id}, start_date=ago(days=3), end_date=ago(days=3))
    ui.mark_failed("second")
    ui.under_browse("set_failed", "apart")
    just_marked = page(admin, "queries/failed_tasks", since="10m", **run)["rows"]
    assert sorted(column(just_marked, "task_id")) == ["apart", "second"]


@pytest.mark.airflow(below="3")
def test_a_failed_tasks_links_open_in_airflow(admin, example_runs):
    rows = admin.get("/diagnostics/queries/failed_tasks", params={"dag_id": "regional_sales"}).text
    (log,) = re.findall(r'href="(/log\?[^"]+)"', rows)
    opened = admin.get(html.unescape(log))
    assert opened.status_code == 200 and "load_region" in opened.text
    buttons = {"dag_id": "regional_sales", "task_id": "load_region", "map_index": 2, "link_name": "Diagnostics"}
    date = page(admin, "run", dag_id="regional_sales", run_id="example")["run"]["logical_date"]
    assert admin.get("/extra_links", params={**buttons, "execution_date": date}).json()["url"] == (
        "/diagnostics/why?dag_id=regional_sales&run_id=example&task_id=load_region&map_index=2"
    )
