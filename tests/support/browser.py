"""Chromium for page tests: the `page` fixture, and the checks that every page must pass."""

import asyncio
import shutil
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from django.db import connections
from playwright.sync_api import Error, expect, sync_playwright

LOCAL_HOSTS = ("localhost", "127.0.0.1")
# The first is the same engine with no window around each tab, which costs more than most of our pages.
PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--process-per-site",
    "--host-resolver-rules=MAP * ~NOTFOUND, " + ", ".join(f"EXCLUDE {host}" for host in LOCAL_HOSTS),
]
DESKTOP = {"width": 1280, "height": 900}
PHONE = {"width": 390, "height": 844}
PATIENCE_MS = 60_000  # only a failing test waits this long, and a busy machine must not fail one
# Lesser rules would not fail a test, and a chart is one labelled image. axe is slow on both.
SERIOUS_FAULTS = """async () => {
    const lesser = axe._audit.rules.filter(rule => ["minor", "moderate"].includes(rule.impact));
    const rules = Object.fromEntries(lesser.map(rule => [rule.id, {enabled: false}]));
    const {violations} = await axe.run({exclude: [[".plot"]]}, {rules, resultTypes: ["violations"]});
    return violations.flatMap(({id, nodes}) => nodes.map(node => `${id}: ${node.html}`));
}"""


@contextmanager
def _running(loop):
    """Playwright leaves its event loop marked as running, which would break other tests' asyncio and ORM."""
    asyncio._set_running_loop(loop)
    try:
        yield
    finally:
        asyncio._set_running_loop(None)


def _keep_a_renderer(context):
    """Later tabs of `live_server` share this one's process, in which Plotly is compiled only once."""
    tab = context.new_page()
    tab.route("**", lambda route: route.fulfill(content_type="text/html", body="<link rel=icon href=data:,>"))
    tab.goto("http://localhost/")  # answered above, so nothing is sent


def close_tab(tab):
    """Chromium drops a close that meets a navigation's commit, and a plain `close` then waits for good."""
    while not tab.is_closed():
        with suppress(Error), tab.expect_event("close", timeout=1000):
            tab.close(run_before_unload=True)  # this one does not wait


@pytest.fixture(scope="session")
def _chromium():
    path = next(filter(None, map(shutil.which, PROGRAMS)), None)
    assert path, "page tests need chromium on PATH"
    expect.set_options(timeout=PATIENCE_MS)
    playwright = sync_playwright().start()
    loop = asyncio.get_running_loop()
    with _running(loop):
        browser = playwright.chromium.launch(executable_path=path, args=FLAGS)
        shared = browser.new_context(viewport=DESKTOP)
        _keep_a_renderer(shared)
    yield browser, shared, loop
    with _running(loop):
        browser.close()
        playwright.stop()


@pytest.fixture
def browser(_chromium, monkeypatch):
    browser, shared, loop = _chromium
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    with _running(loop):
        yield browser
        for tab in shared.pages[1:]:
            close_tab(tab)
        for context in set(browser.contexts) - {shared}:
            context.close()
        shared.clear_cookies()
        shared.set_offline(False)
        # Django opens separate connections under an event loop, and nothing else would close them.
        connections.close_all()


@pytest.fixture
def page(browser, _chromium):
    """A tab that fails its test on a console error or a request to another host."""
    _, shared, _ = _chromium
    page = shared.new_page()
    page.set_default_timeout(PATIENCE_MS)
    faults, visited = [], set()

    def on_request(request):
        if request.is_navigation_request():
            visited.add(request.url)
        if urlsplit(request.url).hostname not in (None, *LOCAL_HOSTS):
            faults.append(f"asked another host for {request.url}")

    def on_console(message):
        # Chromium also logs the status of the page itself, which a test of a refusal expects.
        is_own_status = "status of 4" in message.text and message.location["url"] in visited
        is_plotly_complaint = message.text.startswith("WARN:")
        if is_plotly_complaint or (message.type == "error" and not is_own_status):
            faults.append(f"{message.text} at {message.location['url']}")

    page.on("request", on_request)
    page.on("console", on_console)
    page.on("pageerror", lambda error: faults.append(str(error)))
    yield page
    assert not faults, faults


def wait_for_charts(page):
    """Returns once every chart in view is drawn."""
    page.wait_for_function(
        """() => [...document.querySelectorAll('.chart:not([data-drawn])')]
            .every(chart => chart.closest('details:not([open])'))"""
    )


def assert_fits_a_phone(page):
    """Leaves the window at a phone's size."""
    wait_for_charts(page)
    page.set_viewport_size(PHONE)
    width = page.evaluate("document.documentElement.scrollWidth")
    assert width <= PHONE["width"], f"the page is {width} px wide on a phone"


def assert_usable(page):
    """axe finds nothing serious or critical in light or dark, and the page does not overflow at 390 px."""
    wait_for_charts(page)
    _assert_accessible(page, "light")
    assert_fits_a_phone(page)
    _assert_accessible(page, "dark")
    assert page.locator("link[rel=icon]").count(), "a browser would ask for /favicon.ico, and get a 404"
    page.emulate_media(color_scheme="light")
    page.set_viewport_size(DESKTOP)


def _assert_accessible(page, scheme):
    page.emulate_media(color_scheme=scheme)
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE_SCRIPT)
    faults = page.evaluate(SERIOUS_FAULTS)
    assert not faults, f"in {scheme}: {faults}"
