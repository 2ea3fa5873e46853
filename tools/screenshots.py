"""Takes the README's screenshots from the demo: uv run --group browser python tools/screenshots.py"""

from __future__ import annotations

import re
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def wait_for_the_examples(demo: subprocess.Popen[str]) -> tuple[str, str]:
    """The demo's URL and admin's password."""
    printed = ""
    for line in demo.stdout or ():
        printed += line
        found = re.search(r"Open (\S+).*?user admin +password (\S+).*runs have finished", printed, re.DOTALL)
        if found:
            return found[1], found[2]
    raise SystemExit(f"The demo stopped:\n{printed}")


def take_screenshots(page: Page, url: str, password: str) -> None:
    page.goto(url)
    page.fill("[name=username]", "admin")
    page.fill("[name=password]", password)
    page.press("[name=password]", "Enter")
    page.wait_for_selector(".diag [data-failure]")
    # Folded, so that an error and its group fit into the picture too.
    page.locator(".diag details[open]").evaluate_all("all => all.forEach((each) => (each.open = false))")
    page.screenshot(path=IMAGES / "overview.png", full_page=True, clip={"x": 0, "y": 0, "width": 1280, "height": 860})
    page.goto(f"{url}run?dag_id=flaky_api")
    page.locator(".data a[href*='run_id=']").first.click()
    page.wait_for_selector("[data-diagram][data-drawn]")
    page.screenshot(path=IMAGES / "lineage.png")
    page.goto(f"{url}timing?dag_id=sales_mart")
    page.locator("[data-run-ends] a").last.click()
    page.wait_for_selector("[data-waterfall]")
    page.screenshot(path=IMAGES / "timing.png")


def main() -> None:
    with subprocess.Popen(
        [Path(sys.executable).with_name("airflow-meta"), "demo"], stdout=subprocess.PIPE, text=True
    ) as demo:
        try:
            url, password = wait_for_the_examples(demo)
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                take_screenshots(browser.new_page(viewport={"width": 1280, "height": 720}), url, password)
        finally:
            demo.terminate()
            demo.communicate()


if __name__ == "__main__":
    main()
