"""A browser on the server at SMARTVIEWS_URL, which starts with no tables."""

import os
from collections.abc import Iterator

import pytest
from playwright.sync_api import Browser, ConsoleMessage, Page, expect, sync_playwright
from steps import launch

URL = os.environ["SMARTVIEWS_URL"]

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def browser() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    """Fails the test for a script error, a breach of the policy or a request to elsewhere."""
    context = browser.new_context(base_url=URL, reduced_motion="reduce")
    page, faults = context.new_page(), []

    def on_console(message: ConsoleMessage) -> None:
        # Chromium also logs each request that the API refuses, which some tests ask for.
        is_refusal = "status of 4" in message.text and "/assets/" not in message.location["url"]
        if message.type in ("error", "warning") and not is_refusal:
            faults.append(message.text)

    page.on("console", on_console)
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    context.on("request", lambda each: each.url.startswith(f"{URL}/") or faults.append(each.url))
    yield page
    context.close()
    assert faults == []
