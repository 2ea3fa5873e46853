"""The pages in Chromium, inside real Airflow."""

import re

import pytest

from airflow_meta_plugin.api.operations import OPERATIONS, route
from tests.support.browser import STUCK_DAG, STUCK_RUN, follow
from tests.support.environment import AIRFLOW_3, AIRFLOW_VERSION

pytestmark = [pytest.mark.browser, pytest.mark.airflow(min="2.11")]

PAGES = [
    "",
    f"why?dag_id={STUCK_DAG}&run_id=stuck%2Bone&task_id=finish",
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
    "why",
    "timing",
    "timing?dag_id=order_etl",
    "timing?dag_id=wait_for_file&run_id=example",
    "checks/import_errors",
    "queries/event_log",
    "queries/import_errors",
    "run?dag_id=wait_for_file&run_id=example",
    "run?dag_id=regional_sales&run_id=example",
    "why?dag_id=broken_report",
    f"triage?dag_id={STUCK_DAG}",
    "why?dag_id=nightly_backup&date=3+days+ago",
    "failures?dag_id=broken_report&since=7d",
]
REFUSED = {"why?dag_id=order_et": 404, "?tag=absent": 404, "nowhere": 404, "queries/event_log?since=soon": 400}
IS_DARK = "document.documentElement.matches('.dark, [data-color-scheme=dark]')"


def test_from_the_menu_to_a_root_cause_to_lineage_to_a_table_and_back_to_airflow(visit):
    admin = visit()
    frame = admin.open_menu()
    assert "browser_pool" in frame.inner_text(".diag")
    admin.inspect(frame)
    follow(frame, frame.locator(f".diag a[href*='why?dag_id={STUCK_DAG}']:visible"))
    assert "airflow pools set browser_pool" in frame.inner_text(".diag")
    admin.inspect(frame)
    follow(frame, frame.locator(".diag h1").get_by_role("link", name=STUCK_RUN))
    follow(frame, frame.locator("[data-subject]").get_by_role("link", name="Lineage"))
    frame.wait_for_selector("[data-diagram][data-drawn] [data-task=load][data-cause]")
    assert STUCK_RUN in frame.inner_text(".diag h1")
    admin.inspect(frame)
    lineage = frame.url
    follow(frame, frame.locator(".diag a[href$='tables/task_instance']:visible"))
    assert "task_instance" in frame.inner_text(".diag h1")
    frame.goto(lineage)
    frame.locator(".diag a.leaves", has_text="Airflow").first.click()
    admin.page.wait_for_url(re.compile(f"/dags/{STUCK_DAG}/.*stuck%2Bone"), wait_until="commit")


def test_airflows_task_page_leads_to_why(visit):
    admin = visit()
    if AIRFLOW_3:
        admin.page.goto(f"{admin.url}/dags/{STUCK_DAG}/runs/stuck%2Bone/tasks/load")
        admin.page.locator("a[href$='plugin/diagnostics_task_instance']").click()
        frame = admin.ours()
    else:
        admin.page.goto(f"{admin.url}/dags/{STUCK_DAG}/grid?dag_run_id=stuck%2Bone&task_id=load")
        frame = admin.page
        follow(frame, admin.page.locator("a[href*='/diagnostics/why']"))
    assert "browser_pool" in frame.inner_text(".diag")


def test_every_kind_of_page_is_listed():
    assert {route(path.partition("?")[0])[0].path for path in [*PAGES, "report"]} == {each.path for each in OPERATIONS}


@pytest.mark.slow
@pytest.mark.parametrize("theme", ["light", "dark"])
def test_every_page_is_accessible_and_quiet_and_says_when_it_was_computed(visit, theme):
    admin = visit(color_scheme=theme)
    frame = admin.open_framed()
    for path in [*PAGES, *REFUSED]:
        status = frame.goto(f"{admin.url}/diagnostics/{path}").status
        assert (status, frame.evaluate(IS_DARK)) == (REFUSED.get(path, 200), theme == "dark"), path
        assert frame.is_visible("[data-computed]"), path
        frame.wait_for_selector(".check[data-status=pending]", state="detached")
        frame.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
        admin.problems[:] = [each for each in admin.problems if f"status of {status}" not in each]
        admin.inspect(frame)
    admin.inspect(admin.open(f"report?dag_id={STUCK_DAG}&run_id=stuck%2Bone"))


# What cannot be seen without scrolling sideways. A diagram is meant to be panned.
CUT_OFF = """() => [...document.querySelectorAll(".diag :is(h1, td, th, p, pre, a, input, button, .track)")]
    .filter((each) => !each.closest(".diagram-view") && each.getBoundingClientRect().right > innerWidth)
    .map((each) => each.outerHTML.slice(0, 120))"""
BROKEN_WORDS = """(heading) => {
    const walker = document.createTreeWalker(heading, NodeFilter.SHOW_TEXT), range = new Range(), broken = [];
    while (walker.nextNode()) for (const word of walker.currentNode.data.matchAll(/\\w+/g)) {
        range.setStart(walker.currentNode, word.index);
        range.setEnd(walker.currentNode, word.index + word[0].length);
        if (range.getClientRects().length > 1) broken.push(word[0]);
    }
    return broken;
}"""
WIDEST = ["", "run", "run?dag_id=wait_for_file&run_id=example", "queries/latest_tasks?limit=10"]


@pytest.mark.parametrize(
    "paths", [pytest.param(WIDEST, marks=pytest.mark.once), pytest.param(PAGES, marks=pytest.mark.slow)]
)
def test_on_a_phone_nothing_is_cut_off_and_no_title_breaks_inside_a_word(visit, paths):
    admin = visit()
    for path in paths:
        page = admin.open(path)
        for width in (420, 660):
            page.set_viewport_size({"width": width, "height": 800})
            assert (page.evaluate(CUT_OFF), page.locator(".diag h1").evaluate(BROKEN_WORDS)) == ([], []), (path, width)


@pytest.mark.airflow(below="3")
def test_airflows_bar_covers_no_tab_at_any_width(visit):
    page = visit().open("triage")
    for width in (420, 768, 900, 1100, 1400):
        page.set_viewport_size({"width": width, "height": 800})
        bar, tabs = (page.locator(each).bounding_box() for each in (".navbar-fixed-top", ".diag-tabs"))
        assert 0 <= tabs["y"] - bar["y"] - bar["height"] < 60, width


# Native controls, which the keyboard works by itself, are all that may be clicked.
UNREACHABLE = """() => [...document.querySelectorAll(".diag *")]
    .filter((each) => each.checkVisibility() && getComputedStyle(each).cursor === "pointer")
    .filter((each) => !each.closest("a[href], button, summary, label, input"))
    .map((each) => each.outerHTML.slice(0, 120))"""
CONTROLS = ".diag :is(a[href], button, summary, input):visible"


@pytest.mark.slow
@pytest.mark.once
def test_the_tab_key_reaches_every_control_of_every_page(visit):
    admin = visit()
    for path in [*PAGES, *REFUSED]:
        page = admin.open(path)
        page.wait_for_selector(".check[data-status=pending]", state="detached")
        page.evaluate("document.addEventListener('focusin', (event) => (event.target.dataset.reached = ''))")
        page.locator(".diag a").first.focus()
        while page.evaluate("!!document.activeElement.closest('.diag')"):
            page.keyboard.press("Tab")
        missed = page.locator(f"{CONTROLS}:not([data-reached])").evaluate_all(
            "all => all.map((each) => each.outerHTML)"
        )
        assert missed + page.evaluate(UNREACHABLE) == [], path


@pytest.mark.once
def test_the_watch_for_problems_can_fail(visit):
    admin = visit(color_scheme="dark")
    page = admin.open("triage")
    page.evaluate("document.querySelector('.diag').append(document.createElement('input'))")
    # Readable, but not once Airflow 2 has inverted it.
    page.evaluate("document.querySelector('.intro').style.cssText = 'color: black; background: gray'")
    with pytest.raises(AssertionError, match=r"label.*faint"):
        admin.inspect(page)
    admin.open("tables/no_such_table")
    assert any("404" in problem for problem in admin.problems)


def test_without_the_permission_there_is_403_and_on_airflow_2_no_menu(visit):
    op = visit("op")
    assert op.page.goto(f"{op.url}/diagnostics/").status == 403
    assert "can_read" in op.page.inner_text(".diag")
    assert op.page.get_by_role("link", name="Diagnostics").count() == 0
    assert op.page.locator(".notice").evaluate("each => getComputedStyle(each).borderLeftWidth") == "3px"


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


def test_times_are_shown_and_typed_in_airflows_zone(visit):
    page = visit().open("queries/recent_runs?dag_id=order_etl")
    stored = ("timezone", '"Asia/Shanghai"') if AIRFLOW_3 else ("selected-timezone", "Asia/Shanghai")
    page.evaluate("([name, value]) => localStorage.setItem(name, value)", stored)
    page.reload()
    started = page.locator(".time[data-alone]").first
    assert started.inner_text().endswith("ago") and started.get_attribute("title").endswith("UTC+8")
    # Read as UTC, the hour in which it ran would lie eight hours ahead.
    hour = page.locator(".data .time:not([data-alone])").first.inner_text()[:13]
    for typed in (f"{hour}:00", "昨天", "last 24 hours"):
        page.fill("[name=since]", typed)
        follow(page, page.get_by_role("button", name="Apply"))
        assert "example" in page.inner_text(".data"), typed
        assert page.input_value("[name=since]").endswith("Asia/Shanghai") == (typed != "last 24 hours")
    page.goto(page.url.partition("?")[0] + "?since=2026-03-01")
    assert page.input_value("[name=since]") == "2026-03-01 UTC"
    page.goto(page.url.partition("queries")[0] + "why?dag_id=nightly_backup")
    page.fill("[name=date]", "3 days ago")
    follow(page, page.get_by_role("button", name="Ask"))
    assert page.url.endswith("date=3+days+ago+Asia%2FShanghai") and page.is_visible("[role=status]")


def test_csv_downloads_from_inside_airflow_with_the_filters_as_typed(visit):
    admin = visit()
    frame = admin.open_framed()
    frame.goto(f"{admin.url}/diagnostics/queries/pools")

    def download(**typed):
        for name, text in typed.items():
            frame.fill(f".filters [name={name}]", text)
        with admin.page.expect_download() as started:
            frame.get_by_role("button", name="CSV").click()
        return started.value.suggested_filename, started.value.path().read_text().splitlines()[1:]

    name, (row,) = download(q="browser")
    assert name == "pools.csv" and row.startswith("browser_pool,0,0")
    assert download(q="", limit="1")[0] == "pools-only-rows-1-to-1.csv"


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
