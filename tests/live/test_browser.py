"""The pages in Chromium, inside real Airflow."""

import re

import pytest

from tests.support.browser import Visit, launch
from tests.support.environment import AIRFLOW_3, AIRFLOW_VERSION

pytestmark = [pytest.mark.browser, pytest.mark.airflow(min="2.11")]

DAG_ID, RUN_ID = "behind_a_closed_pool", "stuck+one"
PAGES = [
    "",
    f"why?dag_id={DAG_ID}&run_id=stuck%2Bone&task_id=finish",
    "failures",
    "checks",
    "triage",
    "run",
    "run?dag_id=flaky_api&run_id=example",
    "run?dag_id=regional_sales&run_id=example&task_id=load_region",
    "queries",
    "queries/latest_tasks?limit=10",
    "queries/pools",
    "tables?q=pool",
    "tables/xcom",
    "schema",
    "search?q=pool",
]


@pytest.fixture(scope="module")
def chromium(airflow, example_runs):
    from playwright.sync_api import sync_playwright

    airflow.api("POST", "/pools", {"name": "browser_pool", "slots": 1})
    airflow.db.update("slot_pool", {"pool": "browser_pool"}, slots=0)
    airflow.trigger(DAG_ID, RUN_ID)
    airflow.wait_for_task(DAG_ID, RUN_ID, "load", "scheduled")
    with sync_playwright() as playwright:
        yield launch(playwright)
    airflow.db.update("slot_pool", {"pool": "browser_pool"}, slots=1)
    airflow.wait_for_run(DAG_ID, RUN_ID)


@pytest.fixture
def visit(airflow, chromium):
    visits = []

    def start(username="admin", **options):
        visits.append(Visit(chromium, airflow.url, username, **options))
        return visits[-1]

    yield start
    for each in visits:
        each.context.close()


def follow(frame, link):
    with frame.expect_navigation():
        link.first.click()


def test_from_the_menu_to_a_root_cause_to_lineage_to_a_table_and_back_to_airflow(visit):
    admin = visit()
    frame = admin.open_menu()
    assert "browser_pool" in frame.inner_text(".diag")
    admin.inspect(frame)
    follow(frame, frame.locator(f".diag a[href*='why?dag_id={DAG_ID}']:visible"))
    assert "airflow pools set browser_pool" in frame.inner_text(".diag")
    admin.inspect(frame)
    follow(frame, frame.locator(f".diag a[href*='run?dag_id={DAG_ID}&run_id=']:visible"))
    frame.wait_for_selector("[data-diagram][data-drawn] [data-task=load][data-cause]")
    assert RUN_ID in frame.inner_text(".diag h1")
    admin.inspect(frame)
    lineage = frame.url
    follow(frame, frame.locator(".diag a[href$='tables/task_instance']:visible"))
    assert "task_instance" in frame.inner_text(".diag h1")
    frame.goto(lineage)
    frame.locator(".diag a.leaves", has_text="Airflow").first.click()
    admin.page.wait_for_url(re.compile(f"/dags/{DAG_ID}/.*stuck%2Bone"), wait_until="commit")


def test_airflows_task_page_leads_to_why(visit):
    admin = visit()
    if AIRFLOW_3:
        admin.page.goto(f"{admin.url}/dags/{DAG_ID}/runs/stuck%2Bone/tasks/load")
        admin.page.locator("a[href$='plugin/diagnostics_task_instance']").click()
        frame = admin.ours()
    else:
        admin.page.goto(f"{admin.url}/dags/{DAG_ID}/grid?dag_run_id=stuck%2Bone&task_id=load")
        frame = admin.page
        follow(frame, admin.page.locator("a[href*='/diagnostics/why']"))
    assert "browser_pool" in frame.inner_text(".diag")


@pytest.mark.parametrize("theme", [pytest.param("light", marks=pytest.mark.once), *["dark"] * AIRFLOW_3])
def test_every_kind_of_page_is_accessible_and_quiet(visit, theme):
    admin = visit(color_scheme=theme)
    frame = admin.open_menu()
    for path in PAGES:
        frame.goto(f"{admin.url}/diagnostics/{path}")
        assert frame.evaluate("document.documentElement.classList.contains('dark')") == (theme == "dark")
        admin.inspect(frame)


@pytest.mark.once
def test_the_watch_for_problems_can_fail(visit):
    admin = visit()
    page = admin.open("triage")
    page.evaluate("document.querySelector('.diag').append(document.createElement('input'))")
    with pytest.raises(AssertionError, match="label"):
        admin.inspect(page)
    admin.open("tables/no_such_table")
    assert any("404" in problem for problem in admin.problems)


def test_without_the_permission_there_is_403_and_on_airflow_2_no_menu(visit):
    op = visit("op")
    assert op.page.goto(f"{op.url}/diagnostics/").status == 403
    assert "can_read" in op.page.inner_text(".diag")
    assert op.page.get_by_role("link", name="Diagnostics").count() == 0


def test_a_shared_url_survives_the_login(visit):
    # The FAB provider of Airflow 3.1 drops the page to return to.
    returns = not (3,) <= AIRFLOW_VERSION < (3, 2)
    assert visit().landed_on.endswith("/diagnostics/triage") == returns


@pytest.mark.once
def test_search_sorting_and_copying_work_by_keyboard(visit):
    admin = visit(permissions=["clipboard-read"])
    page = admin.open("triage")
    page.get_by_role("combobox").press_sequentially("latest_tas")
    page.get_by_role("option").first.wait_for()
    with page.expect_navigation():
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
    header = page.get_by_role("button", name="try_number")
    header.press("Enter")
    header.press("Enter")
    tries = page.locator(f".data td:nth-child({header.evaluate('b => b.parentNode.cellIndex') + 1})").all_inner_texts()
    assert tries == sorted(tries, reverse=True) and tries[0] == "3"
    page.get_by_role("button", name="Copy", exact=True).press("Enter")
    assert re.fullmatch(r"SELECT .*LIMIT 100;", page.evaluate("navigator.clipboard.readText()"), re.DOTALL)
    admin.inspect(page)


def test_times_are_ages_with_the_exact_time_in_airflows_zone(visit):
    page = visit().open("run")
    stored = ("timezone", '"Asia/Shanghai"') if AIRFLOW_3 else ("selected-timezone", "Asia/Shanghai")
    page.evaluate("([name, value]) => localStorage.setItem(name, value)", stored)
    page.reload()
    started = page.locator(".time[data-alone]").first
    assert started.inner_text().endswith("ago") and started.get_attribute("title").endswith("UTC+8")


def test_csv_downloads_from_inside_airflow(visit):
    admin = visit()
    frame = admin.open_menu()
    frame.goto(f"{admin.url}/diagnostics/queries/pools")
    with admin.page.expect_download() as download:
        frame.get_by_role("link", name="CSV").click()
    assert "browser_pool,0,0" in download.value.path().read_text()


@pytest.mark.once
def test_the_data_is_readable_without_javascript(visit):
    admin = visit(java_script_enabled=False)
    assert "browser_pool" in admin.open("").inner_text(".diag")
    tries = admin.open("run?dag_id=flaky_api&run_id=example&task_id=fetch")
    assert [tries.locator(f".diag tr[data-state={state}]:visible").count() for state in ("failed", "success")] == [2, 1]


def test_a_chinese_browser_gets_chinese_until_it_switches(visit):
    admin = visit(locale="zh-CN")
    page = admin.open("")
    assert re.search("[\u4e00-\u9fff]", page.inner_text(".diag h1"))
    admin.inspect(page)
    follow(page, page.get_by_role("link", name="English"))
    page = admin.open("triage")
    assert page.get_attribute(".diag", "lang") == "en" and page.inner_text(".diag h1").isascii()
