"""Everyday jobs, done as a user does them."""

import re
from datetime import timedelta

import pytest

from tests.support.browser import STUCK_DAG, STUCK_RUN, follow
from tests.support.samples import ago

pytestmark = [pytest.mark.browser, pytest.mark.airflow(min="2.11")]

HOUR = timedelta(hours=1)


def link(frame, name, within=".diag"):
    return frame.locator(within).get_by_role("link", name=name, exact=True)


@pytest.mark.once
def test_six_tabs_lead_to_every_section_and_each_page_says_when_it_was_computed(visit):
    page = visit().open("")
    tabs = ["Overview", "Why?", "Lineage", "Checks", "Queries", "Guide"]
    assert page.locator(".diag-tabs a").all_inner_texts() == tabs
    for name, tab in (("Failures", "Overview"), ("Guide", "Guide"), ("Tables", "Guide"), ("Schema", "Guide")):
        follow(page, link(page, name, ".diag nav"))
        assert page.inner_text(".diag-tabs [aria-current]") == tab
        assert re.search(r"\d\d:\d\d:\d\d UTC", page.inner_text("[data-computed]"))


@pytest.mark.once
def test_the_overview_counts_and_can_be_narrowed(visit):
    page = visit().open("")
    assert int(page.inner_text("[data-count=failed] strong")) >= 2 and page.locator("#check-pool_pressure").count() == 0
    page.get_by_label("DAG", exact=True).fill(STUCK_DAG)
    follow(page, page.get_by_role("button", name="Filter"))
    assert page.locator("[data-count] strong").all_inner_texts() == ["2", "0", "0"]
    assert "browser_pool" in page.inner_text("[data-problem=stuck]") and "broken_report" not in page.inner_text(".diag")


@pytest.mark.once
def test_a_task_has_one_header_on_all_its_pages_which_leads_to_its_runs_report(visit):
    page = visit().open(f"why?dag_id={STUCK_DAG}&run_id=stuck%2Bone&task_id=load")
    for name in ("Lineage", "Diagnosis"):
        follow(page, link(page, name, "[data-subject]"))
        assert page.inner_text(".diag h1").split() == [STUCK_DAG, "/", STUCK_RUN, "/", "load"]
        assert page.inner_text("[data-subject] [aria-current]") == name
    follow(page, link(page, "Report"))
    assert STUCK_RUN in page.locator("h2", has_text="Lineage").inner_text()
    assert page.locator("a").count() == 0


@pytest.mark.once
def test_the_search_box_takes_what_people_have_at_hand(airflow, visit, request):
    page = visit().open("why")
    in_chinese = page.request.get(f"{airflow.url}/diagnostics/queries/queued_tasks?format=json&lang=zh-CN").json()
    run = {"dag_id": "order_etl", "run_id": "with/slash"}
    airflow.db.insert("dag_run", **run, logical_date=ago(days=900), state="success", run_type="manual")
    request.addfinalizer(lambda: airflow.db.delete("dag_run", **run))
    for text, selector, expected in (
        ("load_region", ".matches", "regional_sales"),
        ("broken_import.py", ".matches", "broken_import.py"),
        ("<TaskInstance: regional_sales.load_region example map_index=2 [failed]>", ".diag h1", "load_region[2]"),
        (f"{STUCK_DAG} / {STUCK_RUN} / load", ".diag", "browser_pool"),
        ("/logs/dag_id=flaky_api/run_id=example/task_id=fetch/attempt=1.log", ".diag h1", "fetch"),
        (in_chinese["question"], ".matches", "queued_tasks"),
        ("with/slash", ".matches", "order_etl"),
    ):
        page.get_by_role("combobox").fill(text)
        with page.expect_navigation():
            page.keyboard.press("Enter")
        assert expected in page.inner_text(selector), text


def test_a_diagnosis_is_copied_as_markdown_with_its_link(visit):
    admin = visit(permissions=["clipboard-read"])
    frame = admin.open_framed()
    frame.get_by_role("button", name="Copy as Markdown").press("Enter")
    frame.get_by_role("button", name="Copied").wait_for()
    copied = admin.page.evaluate("navigator.clipboard.readText()")
    assert copied.startswith("## ") and "`browser_pool`" in copied and copied.endswith(f"<{admin.page.url}>\n")


@pytest.mark.once
def test_a_limited_role_sees_what_it_may_not_open_in_triage_and_checks(visit):
    limited = visit("limited")
    page = limited.open("triage")
    page.fill("[name=dag_id]", "MINE")
    follow(page, page.get_by_role("button", name="Choose"))
    closed = page.locator("[data-not-permitted]").evaluate_all("all => all.map((each) => each.dataset.notPermitted)")
    assert closed == ["job_heartbeats", "connections", "variables", "pools"]
    assert page.locator(".filters a[href$='?dag_id=mine']").count() == 2
    for step in ("dag_status", "event_log"):
        follow(page, link(page, step))
        assert page.input_value(".filters [name=dag_id]") == "mine"
        follow(page, link(page, "Back to the triage steps"))
    page = limited.open("checks")
    page.wait_for_selector(".check[data-status=pending]", state="detached")
    assert (
        page.is_visible("[data-with-tally=not_permitted]") and page.locator(".check[data-status=unknown]").count() == 0
    )
    limited.inspect(page)


@pytest.mark.once
def test_a_sensor_shows_all_its_pokes_and_a_mapped_task_its_count_and_running_time(airflow, visit):
    admin = visit()
    page = admin.open("run?dag_id=wait_for_file&run_id=example")
    assert page.locator("[data-row=wait] [data-mark=reschedule]").count() == 3
    assert "3 pokes" in page.inner_text(".task summary")
    index = {"dag_id": "regional_sales", "run_id": "example", "task_id": "load_region", "map_index": 0}
    ran = airflow.db.row("task_instance", **index)
    # As if it had been cleared an hour later.
    airflow.db.update("task_instance", index, start_date=ran.start_date + HOUR, end_date=ran.end_date + HOUR)
    try:
        page = admin.open("run?dag_id=regional_sales&run_id=example")
    finally:
        airflow.db.update("task_instance", index, start_date=ran.start_date, end_date=ran.end_date)
    assert float(page.get_attribute("[data-row=load_region] [data-sort]", "data-sort")) < HOUR.total_seconds() / 2
    assert page.inner_text("[data-task=load_region] > a") == "load_region 4 instances"


@pytest.mark.airflow(below="3")
def test_a_cancelled_clear_is_no_event_and_one_under_browse_is_in_the_lineage(airflow, visit):
    dag_id, run_id = "edited_by_hand", "in_a_browser"
    airflow.trigger(dag_id, run_id)
    airflow.wait_for_run(dag_id, run_id)
    admin = visit()
    page = admin.page
    page.goto(f"{admin.url}/dags/{dag_id}/grid?dag_run_id={run_id}&task_id=apart")
    page.get_by_text("Clear task").click()
    airflow.wait_for(lambda: airflow.db.rows("log", dag_id=dag_id, task_id="apart", event="clear"), "the preview")
    page.get_by_role("button", name="Cancel").click()
    admin.open(f"queries/event_log?dag_id={dag_id}&task_id=apart&event=clear")
    assert page.locator(".data, .notice.good").count() == 0
    page.go_back()
    page.get_by_text("Clear task").click()
    with page.expect_response(lambda answer: "confirmed=true" in (answer.request.post_data or "")):
        page.get_by_role("dialog").get_by_role("button", name="Clear", exact=True).click()
    airflow.wait_for_run(dag_id, run_id)
    admin.open(f"queries/event_log?dag_id={dag_id}&task_id=apart&event=clear")
    assert page.locator(".data tbody tr").count() == 1
    page.fill("[name=task_id]", "")
    page.fill("[name=event]", "pause")
    page.get_by_label("Only people's actions").check()
    follow(page, page.get_by_role("button", name="Apply"))
    assert "patch_dag" in page.inner_text(".data")

    page.goto(f"{admin.url}/taskinstance/list/?_flt_3_run_id={run_id}&_flt_3_task_id=apart")
    page.check("[name=rowid]")
    page.get_by_role("button", name="Actions").click()
    page.get_by_role("link", name="Clear", exact=True).click()
    follow(page, page.locator("#modal-confirm-ok"))
    airflow.wait_for_run(dag_id, run_id)
    admin.open(f"run?dag_id={dag_id}&run_id={run_id}&task_id=apart")
    assert "admin" in page.locator(".timeline tr[data-state=action]").nth(1).inner_text()


def test_an_old_task_that_was_just_marked_failed_is_among_the_recent_failures(airflow, visit):
    task = {"dag_id": "edited_by_hand", "run_id": "marked_late", "task_id": "apart"}
    airflow.trigger(task["dag_id"], task["run_id"])
    airflow.wait_for_run(task["dag_id"], task["run_id"])
    airflow.db.update("task_instance", task, start_date=ago(days=3), end_date=ago(days=3), updated_at=ago(days=3))
    airflow.mark_failed(*task.values())
    try:
        assert "marked_late" in visit().open("queries/failed_tasks?since=10m").inner_text(".data")
    finally:
        airflow.db.delete("dag_run", dag_id=task["dag_id"], run_id=task["run_id"])
