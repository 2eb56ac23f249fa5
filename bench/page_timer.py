"""Usage: page_timer.py REPORT REPEATS. Prints the least seconds until the page is interactive."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright


def seconds_until_ready(browser: Browser, report: Path) -> float:
    """From the start of navigation to the first drawn frame, in a new context with no cache."""
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    page.goto(report.resolve().as_uri())
    page.wait_for_selector("body[data-ready]")
    milliseconds = page.evaluate("performance.getEntriesByName('ready')[0].startTime")
    page.close()
    return float(milliseconds) / 1e3


def main() -> None:
    report, repeats = sys.argv[1:]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        print(min(seconds_until_ready(browser, Path(report)) for _ in range(int(repeats))))


if __name__ == "__main__":
    main()
