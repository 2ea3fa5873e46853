"""Chromium, logged in to a live Airflow, which remembers every console error and every request to another host."""

import functools
import shutil
from urllib.parse import urlsplit

from tests.support.accounts import PASSWORD
from tests.support.environment import AIRFLOW_3, ROOT

STUCK_DAG, STUCK_RUN = "behind_a_closed_pool", "stuck+one"
AXE = ROOT / ".tools" / "axe-core" / "axe.min.js"
# Airflow 2's dark mode is a CSS filter, which axe-core does not see. So the colours that it passed go through it here.
SERIOUS_FINDINGS = """async () => {
    const { violations, passes } = await axe.run(".diag");
    const canvas = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
    canvas.filter = getComputedStyle(document.documentElement).filter;
    const seen = (colour) => {
        canvas.fillStyle = colour;
        canvas.fillRect(0, 0, 1, 1);
        return new axe.commons.color.Color(...canvas.getImageData(0, 0, 1, 1).data.slice(0, 3), 1);
    };
    const isFaint = ({ data }) => data?.bgColor &&
        axe.commons.color.getContrast(seen(data.bgColor), seen(data.fgColor)) < parseFloat(data.expectedContrastRatio);
    const measured = canvas.filter === "none" ? [] : passes.find((each) => each.id === "color-contrast").nodes;
    return [
        ...violations
            .filter((each) => ["serious", "critical"].includes(each.impact))
            .map((each) => `${each.id}: ${each.nodes[0].html}`),
        ...measured.filter((node) => node.any.some(isFaint)).slice(0, 5).map((node) => `faint: ${node.html}`),
    ];
}"""


def launch(playwright):
    return playwright.chromium.launch(executable_path=shutil.which("chromium"))


def follow(frame, link):
    with frame.expect_navigation():
        link.first.click()


@functools.lru_cache(maxsize=None)
def _log_in(browser, url, username):
    """The cookies, and the page that the login led to. Once for each user, since it takes seconds."""
    with browser.new_context() as anonymous:
        login = anonymous.new_page()
        login.goto(f"{url}/diagnostics/triage")
        login.fill("[name=username]", username)
        login.fill("[name=password]", PASSWORD)
        login.press("[name=password]", "Enter")
        login.wait_for_url(lambda address: "/login" not in address, wait_until="commit")
        return anonymous.storage_state(), login.url


class Visit:
    def __init__(self, browser, url, username, **options):
        self.url, self.problems = url, []
        cookies, self.landed_on = _log_in(browser, url, username)
        self.context = browser.new_context(storage_state=cookies, viewport={"width": 1400, "height": 900}, **options)
        self.context.set_default_timeout(90_000)
        if options.get("color_scheme") == "dark" and not AIRFLOW_3:
            self.context.add_init_script("localStorage.setItem('darkTheme', 'true')")
        self.page = self.context.new_page()
        self.page.on("console", self._note_console)
        self.page.on("pageerror", self._note_exception)
        self.page.on("request", self._note_request)

    def _note_console(self, message):
        if message.type == "error" and "/diagnostics/" in message.location["url"]:
            self.problems.append(message.text)

    def _note_exception(self, error):
        # Airflow 2.11's own script throws on each of its pages.
        if "/static/dist/" not in error.stack:
            self.problems.append(error.stack)

    def _note_request(self, request):
        if "/diagnostics/" in request.frame.url and urlsplit(request.url).netloc not in ("", urlsplit(self.url).netloc):
            self.problems.append(f"A request to {request.url}")

    def open(self, path):
        """One of our pages, by its own URL."""
        self.page.goto(f"{self.url}/diagnostics/{path}")
        return self.page

    def open_menu(self):
        """Our first page, from Airflow's own: on Airflow 3 in its frame."""
        self.page.goto(f"{self.url}/" if AIRFLOW_3 else f"{self.url}/home")
        self.page.get_by_role("link", name="Diagnostics").first.click()
        return self.ours()

    def open_framed(self):
        """As `open_menu`, without Airflow's slow first page."""
        self.page.goto(f"{self.url}/plugin/diagnostics" if AIRFLOW_3 else f"{self.url}/diagnostics/")
        return self.ours()

    def ours(self):
        frame = self.page.wait_for_selector("iframe").content_frame() if AIRFLOW_3 else self.page.main_frame
        frame.wait_for_selector(".diag")
        frame.wait_for_load_state()
        return frame

    def inspect(self, frame):
        """Fails on a serious accessibility finding, or on any problem so far."""
        frame.wait_for_load_state()
        frame.evaluate(AXE.read_text() + ";0")
        found = frame.evaluate(SERIOUS_FINDINGS) + self.problems
        assert not found, f"{frame.url}: {found}"
