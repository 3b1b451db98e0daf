import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
QUIET = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",  # a slip reaches no other host
)
PATIENCE_MS = 30_000  # for a busy machine


# Not for the session: Playwright keeps an event loop running in this thread while it is open.
@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None:
        pytest.skip(f"the dashboard's tests need a browser on PATH: one of {', '.join(BROWSERS)}")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def page(browser):
    """A tab that fails its test on a script error, a breach of policy or an outside request.

    `page.asked` lists the URLs that it has requested.
    """
    faults = []

    def on_console(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    def is_outside(url):
        return urlsplit(url).hostname != "127.0.0.1"

    screen = {"width": 1280, "height": 900}
    with browser.new_context(viewport=screen, locale="en-US", timezone_id="UTC") as context:
        tab = context.new_page()
        tab.asked = []
        tab.on("request", lambda request: tab.asked.append(request.url))
        tab.on("pageerror", faults.append)
        tab.on("console", on_console)
        yield tab
    assert not faults
    assert not [url for url in tab.asked if is_outside(url)]
