"""Inside Airflow 3's frame, the pages behave as part of Airflow."""

import re

import pytest

from tests.support.browser import STUCK_DAG, follow

pytestmark = [pytest.mark.browser, pytest.mark.airflow(min="3")]

TASK_TAB = f"/dags/{STUCK_DAG}/runs/stuck%2Bone/tasks/load/plugin/diagnostics_task_instance"


def ours(visit):
    """Unlike a frame, this outlasts a reload."""
    return visit.page.frame_locator("iframe")


def wait_for_tab(visit, name):
    ours(visit).locator(".diag-tabs [aria-current]", has_text=name).wait_for()


def open_tab(visit, name):
    frame = visit.ours()
    follow(frame, frame.locator(".diag-tabs").get_by_role("link", name=name))
    wait_for_tab(visit, name)


def test_back_works_after_a_reload_and_after_a_trip_to_airflow_and_the_menu_leads_home(visit):
    admin = visit()
    admin.open_framed()
    for name in ("Queries", "Guide"):
        open_tab(admin, name)
    admin.page.reload()
    wait_for_tab(admin, "Guide")
    admin.page.go_back()
    wait_for_tab(admin, "Queries")
    open_tab(admin, "Lineage")
    follow(admin.ours(), admin.ours().get_by_role("link", name="order_etl", exact=True))
    ours(admin).get_by_role("link", name="Open in Airflow").click()
    admin.page.wait_for_url(re.compile("/dags/order_etl"))
    admin.page.go_back()
    ours(admin).locator("h1", has_text="order_etl").wait_for()
    admin.page.go_back()
    ours(admin).locator("h1", has_text="Pick a run").wait_for()
    admin.ours()
    admin.page.get_by_role("link", name="Diagnostics").first.click()
    wait_for_tab(admin, "Overview")


@pytest.mark.slow
def test_a_copied_link_opens_the_same_page_inside_airflow(visit):
    admin = visit(permissions=["clipboard-read"])
    admin.page.goto(admin.url + TASK_TAB)
    assert "MAP_INDEX" not in admin.ours().inner_html(".diag")
    follow(admin.ours(), admin.ours().locator("[data-subject]").get_by_role("link", name="Lineage"))
    ours(admin).get_by_role("button", name="Copy link").click()
    copied = admin.page.evaluate("navigator.clipboard.readText()")
    assert copied.startswith(admin.url + TASK_TAB) and "MAP_INDEX" not in copied
    admin.page.go_back()
    wait_for_tab(admin, "Why?")
    other = visit()
    other.page.goto(copied)
    wait_for_tab(other, "Lineage")


@pytest.mark.slow
def test_the_language_follows_airflows(visit):
    admin = visit()
    admin.open_framed()
    admin.page.get_by_role("button", name="User").click()
    admin.page.get_by_role("menuitem", name="Select Language").click()
    admin.page.get_by_role("dialog").get_by_role("combobox").fill("简体")
    admin.page.keyboard.press("Enter")
    ours(admin).locator(".diag[lang=zh-CN]").wait_for()
    admin.page.reload()
    ours(admin).get_by_role("link", name="English").click()
    ours(admin).locator(".diag[lang=en]").wait_for()
    open_tab(admin, "Guide")


def test_the_tab_follows_what_the_buttons_above_it_do(airflow, visit):
    task = {"dag_id": "edited_by_hand", "run_id": "fixed_above", "task_id": "apart"}
    airflow.trigger(task["dag_id"], task["run_id"])
    airflow.wait_for_run(task["dag_id"], task["run_id"])
    airflow.mark_failed(*task.values())
    admin = visit()
    admin.page.goto(f"{admin.url}/dags/edited_by_hand/runs/fixed_above/tasks/apart/plugin/diagnostics_task_instance")
    ours(admin).locator("[role=status] [data-state=failed]").wait_for()
    admin.page.get_by_role("button", name=re.compile("^Mark Task Instance as")).click()
    admin.page.get_by_role("menuitem", name="Success").click()
    admin.page.get_by_role("button", name="Confirm").click()
    ours(admin).locator("[role=status] [data-state=success]").wait_for()


@pytest.mark.parametrize("theme", ["light", pytest.param("dark", marks=pytest.mark.slow)])
def test_a_refusal_inside_airflow_is_readable(visit, theme):
    op = visit("op", color_scheme=theme)
    frame = op.open_framed()
    assert "can_read" in frame.inner_text(".notice")
    assert frame.evaluate("getComputedStyle(document.documentElement).colorScheme == 'dark'") == (theme == "dark")
    assert all("403" in problem for problem in op.problems)
    op.problems.clear()
    op.inspect(frame)


@pytest.mark.slow
@pytest.mark.airflow(min="3.3")
def test_a_clear_from_the_list_of_runs_is_listed_once_and_is_in_the_lineage(airflow, visit):
    dag_id, run_id = "edited_by_hand", "from_the_list"
    airflow.trigger(dag_id, run_id)
    airflow.wait_for_run(dag_id, run_id)
    admin = visit()
    page = admin.page
    page.goto(f"{admin.url}/dags/{dag_id}/runs")
    page.locator("tr", has_text=run_id).locator("[data-scope=checkbox][data-part=root]").click()
    page.get_by_role("dialog").get_by_role("button", name="Clear").click()
    airflow.wait_for(lambda: airflow.db.rows("log", event="clear_dag_runs"), "the preview")
    page.get_by_role("button", name="Confirm").click()
    airflow.wait_for(lambda: airflow.db.rows("task_instance_history", run_id=run_id), "the clear")
    airflow.wait_for_run(dag_id, run_id)
    assert admin.open("queries/event_log?event=clear_dag_runs").locator(".data tbody tr").count() == 1
    assert "admin asked to clear" in admin.open(f"run?dag_id={dag_id}&run_id={run_id}").inner_text(".diag")
