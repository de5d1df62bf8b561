"""Fixtures and steps for tests of the inspector in Chromium. A test module gives `url`."""

import os
import shutil
from contextlib import ExitStack, contextmanager

import pytest
from playwright.sync_api import expect

from tests.support.data.inspector_story import chromium

PATIENCE_MS = 30_000


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        assert not os.environ.get("CI_REQUIRE_BROWSER"), "chromium is not on PATH."
        pytest.skip("needs chromium on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser, url):
    """Opens a page. Afterwards: no error but the `refusals` expected, and no foreign request."""

    @contextmanager
    def watched(address, base, refusals, options):
        with browser.new_context(**options) as context:
            page, errors, requests = context.new_page(), [], []
            page.set_default_timeout(PATIENCE_MS)
            page.on("console", lambda line: line.type == "error" and errors.append(line.text))
            page.on("pageerror", lambda error: errors.append(str(error)))
            context.on("request", lambda request: requests.append(request.url))
            page.goto(f"{base}/#{address}")
            yield page
            assert [e for e in errors if not any(f"status of {s}" in e for s in refusals)] == []
            assert requests and [r for r in requests if not r.startswith(f"{base}/")] == []

    with ExitStack() as pages:
        yield lambda address="", base=url, refusals=(), **options: pages.enter_context(
            watched(address, base, refusals, options)
        )


def card(page, text):
    return page.locator("#view button.item", has_text=text)


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()


def search(page, query):
    page.get_by_role("searchbox").fill(query)
    page.get_by_role("searchbox").press("Enter")
