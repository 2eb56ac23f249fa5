"""Drives Debian's Chromium with Playwright, which then needs no browser of its own."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright


@contextmanager
def chromium(*arguments):
    """A headless browser. Playwright allows one at a time in a thread, so a fixture that holds it
    should have module scope."""
    path = shutil.which("chromium")
    assert path, "chromium is not installed; run ./dev setup"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=list(arguments))
        try:
            yield browser
        finally:
            browser.close()
